"""Stops a workflow from putting a `spwn secret` value where it would leak.

That is on a command line, inside a confined session, or in anything that leaves the server unless the workflow has
declared that secret.
"""

from collections.abc import Iterator

from spwn.api.operation import Operation
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.sessions.session import Session

_ON_A_COMMAND_LINE = {"cmd", "args", "script", "command", "commands", "run"}
_GIVEN_TO_A_COMMAND = {"env", "input"}
_WITH_FREE_FORM_DATA = ("http", "github", "inbox", "children", "durable", "state")
_LEAVING_THE_SERVER = ("http", "github", "commands")


def require_no_leak(operation: Operation, arguments: object, env: Environment, session: Session | None) -> None:
    subject, call = operation.function.__module__.rpartition(".")[2], operation.workflow
    is_confined = session is not None and session.row.confine is not None
    for keys, text in _strings_in(arguments, frozenset()):
        is_a_command_line = bool(keys & _ON_A_COMMAND_LINE) and subject not in _WITH_FREE_FORM_DATA
        goes_inside = is_confined and (subject == "fs" or (subject == "commands" and bool(keys & _GIVEN_TO_A_COMMAND)))
        for name in env.secrets_in(text) if is_a_command_line or goes_inside or subject in _LEAVING_THE_SERVER else ():
            if is_a_command_line:
                advice = f'pass it as `env: {{ {name}: spwn.secrets.{name} }}`, and write "${name}" in a script'
                why = f"would be on a command line, which every user of the machine can read: {advice}"
            elif goes_inside:
                why = "would be in a confined session, whose agent could read it: use it from the workflow or a tool"
            elif not env.may_use_secret(name):
                why = "is in its arguments, and the workflow does not name it: if that is meant, add it to meta.secrets"
            else:
                continue
            raise SpwnError("denied", f"{call}: the secret {name} {why}", reason="secret")


def _strings_in(value: object, keys: frozenset[str]) -> Iterator[tuple[frozenset[str], str]]:
    """Gives each string with the keys that lead to it. The names of variables and headers are not among those."""
    pending = [(keys, value)]
    while pending:
        keys, value = pending.pop()
        if isinstance(value, str):
            yield keys, value
        elif isinstance(value, list):
            pending += [(keys, each) for each in value]
        elif isinstance(value, dict):
            pending += [(keys if keys & {"env", "headers"} else keys | {key}, each) for key, each in value.items()]
