"""Explains a command line that does not parse, and suggests what the user may have meant.

It is imported only after parsing has failed, so it costs a correct command nothing.
"""

import argparse
import difflib
import shlex
from pathlib import Path

from spwn.cli.grammar import COMMANDS, arguments_of, path_in
from spwn.client.names import names
from spwn.core.home import Home

_NEAR = 0.65
_SYNONYMS = {
    "new": ("init", "create"),
    "list": ("ls", "workflows"),
    "run": ("start", "exec"),
    "runs": ("ps", "list runs"),
    "stop": ("kill", "cancel"),
    "resume": ("retry", "restart", "continue"),
    "reply": ("answer",),
    "gc": ("clean", "prune"),
    "usage": ("cost", "costs"),
    "sessions": ("session list", "session ls", "sessions list", "list sessions"),
    "session new": ("session create", "session start"),
    "session show": ("session logs", "session log", "session status"),
    "session merge": ("session land",),
    "session interrupt": ("session stop", "session cancel"),
    "session delete": ("session rm", "session remove"),
    "secret set": ("secret add",),
    "secret list": ("secret ls", "secret get", "secret show", "secrets", "secrets list"),
    "secret remove": ("secret rm", "secret delete", "secret unset"),
    "service install": ("service start",),
    "service remove": ("service stop", "service uninstall"),
    "--version": ("version",),
}
"""What other tools call each command. Matching these by spelling would suggest some unrelated command."""
_TEXTS = ("PROMPT", "TEXT", "ANSWER", "TITLE", "JSON")
_READ_FROM_INPUT = ("token set", "secret set")


def about_unknown_command(words: list[str]) -> str:
    group = words[0] if any(path.startswith(f"{words[0]} ") for path in COMMANDS) else None
    typed = words[1] if group else words[0]
    if typed.startswith("-"):
        return f"{typed} is not an option here: options come after the command. See --help"
    if words[:2] == ["packet", "workspace"]:
        return "a workspace needs no preparing: `spwn packet run --workspace NAME` makes one"
    return f"there is no command '{' '.join(filter(None, (group, typed)))}': {_guess(words, group, typed)}"


def about_stray_argument(words: list[str], stray: str) -> str:
    path = path_in(words)
    assert path
    # The stray argument may be a secret, so do not repeat it.
    if path in _READ_FROM_INPUT and not _nearest_flag(path, stray):
        return "a value on the command line stays in the shell's history: leave it out, and then type it or pipe it in"
    return f"unexpected argument '{stray}'; {_advice(words, path, stray)}. See --help."


def _guess(words: list[str], group: str | None, typed: str) -> str:
    if meant := _meant_by(words):
        return f"did you mean 'spwn {meant}'?"
    if not group and typed in names("workflow", typed, Home(), Path.cwd()):
        return f"did you mean 'spwn run {shlex.quote(typed)}'?"
    if not group and (paths := [f"'spwn {path}'" for path in COMMANDS if path.endswith(f" {typed}")]):
        return f"did you mean {' or '.join(paths)}?"
    known = [path.split()[bool(group)] for path in COMMANDS if not group or path.startswith(f"{group} ")]
    if near := difflib.get_close_matches(typed[:100].casefold(), known, 1, _NEAR):
        return f"did you mean '{near[0]}'?"
    return f"choose from {', '.join(known)}" if group else "`spwn --help` lists them"


def _meant_by(words: list[str]) -> str | None:
    if words[0] == "sessions" and (path := path_in(["session", *words[1:]])):
        return path
    meant = {other: path for path, others in _SYNONYMS.items() for other in others}
    return meant.get(" ".join(words[:2])) or meant.get(words[0])


def _advice(words: list[str], path: str, stray: str) -> str:
    declared = arguments_of(path)
    positionals = [str(settings["metavar"]) for flags, settings in declared if not flags[0].startswith("-")]
    if flag := _nearest_flag(path, stray):
        return f"the nearest is {flag}"
    if meant := _meant_by(words):
        return f"the command for that is 'spwn {meant}'"
    if any("--input" in flags for flags, _ in declared) and ("=" in stray or len(stray) > 2 or stray[:1] != "-"):
        return f"an input is given as -i {stray.lstrip('-') if '=' in stray else 'KEY=VALUE'}"
    if stray.startswith("-") and " " not in stray:
        return f"the options of `spwn {path}` are {', '.join(_flags(path))}"
    if positionals and positionals[-1] in _TEXTS:
        return f"put quotes around the whole {positionals[-1]}"
    if positionals == ["RUN"]:
        return "a run is one word: WORKFLOW/ID"
    return f"`spwn {path}` takes {' '.join(positionals) or 'no argument'}, and the options {', '.join(_flags(path))}"


def _flags(path: str) -> list[str]:
    shown = (flags for flags, settings in arguments_of(path) if settings["help"] != argparse.SUPPRESS)
    return [flags[-1] for flags in shown if flags[0].startswith("-")]


def _nearest_flag(path: str, stray: str) -> str | None:
    known = [flag.removeprefix("--") for flag in _flags(path)]
    near = difflib.get_close_matches(stray[:100].partition("=")[0].lstrip("-"), known, 1, 0.8)
    return f"--{near[0]}" if near and (stray.startswith("-") or "=" not in stray) else None
