"""`Client.sessions`: a project's sessions from Python, with the methods that a workflow's sessions have."""

import builtins
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from spwn.client import results
from spwn.client.calls import ClientError, Server, call, camel_case, from_json, to_json, translated_errors
from spwn.client.transport import segment

_ALL_MESSAGES = 2**31


class SessionFiles:
    """The text files in a session's worktree. No link is followed out of it, and `.git` is never written."""

    def __init__(self, server: Server, session_path: str) -> None:
        self._server = server
        self._path = session_path

    def read(self, path: str) -> str:
        return str(call(self._server, "GET", f"{self._path}/file", path=path))

    def write(self, path: str, text: str) -> None:
        call(self._server, "PUT", f"{self._path}/file", path=path, text=text)

    def exists(self, path: str) -> bool:
        return bool(call(self._server, "GET", f"{self._path}/file-exists", path=path))

    def glob(self, pattern: str) -> list[str]:
        return list(call(self._server, "GET", f"{self._path}/files", pattern=pattern))

    def remove(self, path: str) -> None:
        call(self._server, "DELETE", f"{self._path}/file", path=path)


class Session(results.SessionFields):
    """A handle on one session. Its fields are refreshed after each call."""

    def __init__(self, server: Server, fields: dict[str, Any]) -> None:
        self._server = server
        self._path = f"/sessions/{segment(fields['id'])}"
        self._take(fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Session) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def fs(self) -> SessionFiles:
        return SessionFiles(self._server, self._path)

    def send(self, text: str, *, submit: bool = True, **options: object) -> None:
        """Answers an open question, or else queues a prompt. With `submit=False`, the text starts the next one.

        The options are `command`, `files`, `model`, `permission_mode` and `commit_message`.
        """
        self._call_for_lines("/prompts", text=text, submit=submit, **_as_json_options(options))

    def prompt(
        self,
        text: str,
        *,
        key: str | None = None,
        schema: Mapping[str, Any] | None = None,
        verify: Mapping[str, Any] | None = None,
        recovery: Mapping[str, Any] | None = None,
        timeout_ms: float | None = None,
        **options: object,
    ) -> results.TurnResult:
        """Like `send`, and waits until the turn is committed or its agent is blocked. A failed turn raises."""
        checks = {"schema": schema, "verify": verify, "recovery": recovery}
        given = {"text": text, "key": key, "timeoutMs": timeout_ms, **checks, **_as_json_options(options)}
        found: results.TurnResult = from_json(results.TurnResult, self._call("POST", "/turns", **given))
        return found

    def wait_for_turn(self, *, timeout_ms: float | None = None) -> results.TurnResult:
        found: results.TurnResult = from_json(
            results.TurnResult, self._call("POST", "/wait-for-turn", timeoutMs=timeout_ms)
        )
        return found

    def answer(self, answer: str) -> None:
        """Answers a blocked agent with "allow", "deny", an option's id or, for a question, any text."""
        self._call_for_lines("/answer", text=answer)

    def interrupt(self) -> None:
        self._call("POST", "/interrupt")

    def steer(self, text: str) -> None:
        """Gives a message to the turn under way."""
        self._call("POST", "/steer", text=text)

    def fork(self, *, title: str | None = None, key: str | None = None, branch: str | None = None) -> "Session":
        return Session(self._server, self._call("POST", "/forks", title=title, key=key, branch=branch))

    def screen(self) -> str:
        return str(self._call("GET", "/screen"))

    def press(self, key: str) -> None:
        self._call("POST", "/press", key=key)

    def exec(self, cmd: str, args: Sequence[str] = (), **options: object) -> results.ExecResult:
        """Runs a program in the worktree. The options are `cwd`, `env`, `input` and `timeout_ms`."""
        return from_json(
            results.ExecResult, self._call("POST", "/exec", cmd=cmd, args=args, **_as_json_options(options))
        )

    def sh(self, script: str, **options: object) -> results.ExecResult:
        return from_json(results.ExecResult, self._call("POST", "/sh", script=script, **_as_json_options(options)))

    def status(self) -> results.SessionStatus:
        self._take(found := call(self._server, "GET", f"{self._path}/status"))
        status: results.SessionStatus = found["status"]
        return status

    def wait_for_status(
        self, status: results.SessionStatus | Sequence[results.SessionStatus], *, timeout_ms: float | None = None
    ) -> results.SessionStatus:
        statuses = [status] if isinstance(status, str) else list(status)
        found: results.SessionStatus = self._call("POST", "/wait-for-status", statuses=statuses, timeoutMs=timeout_ms)
        return found

    def last_message(self) -> str | None:
        found: str | None = self._call("GET", "/last-message")
        return found

    def transcript(self) -> list[results.TranscriptTurn]:
        page = self._call("GET", "/transcript", start=0, count=_ALL_MESSAGES)
        return [from_json(results.TranscriptTurn, message) for message in page["messages"]]

    def refresh(self) -> "Session":
        self.status()
        return self

    def delete(self) -> None:
        """Removes the worktree and branch, having saved unmerged work. A session that is gone already is no error."""
        _unless_not_found(self._server, "DELETE", self._path)

    def merge_status(self) -> results.SessionMergeStatus:
        return from_json(results.SessionMergeStatus, self._call("GET", "/merge-status"))

    def diff(self) -> str:
        return str(self._call("GET", "/diff", mergeStatus=False)["diff"])

    def sync(self, *, remote: str | None = None, branch: str | None = None) -> results.SyncOutcome:
        """Merges the base. With `remote` or `branch`, it fetches that branch and merges it instead."""
        found: results.SyncOutcome = from_json(
            results.SyncOutcome, self._call("POST", "/sync", remote=remote, branch=branch)
        )
        return found

    def abort_sync(self) -> None:
        self._call("POST", "/abort-sync")

    def verify_merge(
        self, *, with_: "Sequence[Session | str] | None" = None, commit_first: bool = False, exclusive: bool = False
    ) -> results.VerifyOutcome:
        """With `with_`, those sessions are merged first, and `merge` lands them all."""
        others = None if with_ is None else [each if isinstance(each, str) else each.id for each in with_]
        given = {"with": others, "commitFirst": commit_first, "exclusive": exclusive}
        return from_json(results.VerifyOutcome, self._call("POST", "/verify-merge", **given))

    def pull_base(self, *, remote: str = "origin") -> bool:
        return bool(self._call("POST", "/pull-base", remote=remote))

    def merge(
        self,
        *,
        commit_first: bool = True,
        verified: results.VerifyOutcome | None = None,
        verify: bool | None = None,
        squash: bool = False,
        message: str | None = None,
        remote: str | None = None,
    ) -> str:
        """Lands the session. Unless given `verified` or `verify=False`, it first runs any `session-integrate` hooks."""
        manner = {"commitFirst": commit_first, "squash": squash, "message": message, "remote": remote}
        landed = self._call("POST", "/merge", verified=to_json(verified), verify=verify, **manner)
        return str(landed["summary"])

    def mark_ready(self) -> None:
        self._call("POST", "/ready")

    def push(self, *, remote: str | None = None, branch: str | None = None, verify: bool = True) -> results.Pushed:
        """Pushes, never by force. To a branch of somebody else's, the commits are checked as for `merge`."""
        return from_json(results.Pushed, self._call("POST", "/push", remote=remote, branch=branch, verify=verify))

    def _call(self, method: str, path: str, /, **given: object) -> Any:
        with self._refreshing():
            return call(self._server, method, self._path + path, **given)

    def _call_for_lines(self, path: str, /, **given: object) -> None:
        with self._refreshing():
            _last_line(self._server, self._path + path, given)

    @contextlib.contextmanager
    def _refreshing(self) -> Iterator[None]:
        yield
        # The call has succeeded, so do not fail it if the session has been deleted since.
        with contextlib.suppress(ClientError):
            self.refresh()

    def _take(self, fields: dict[str, Any]) -> None:
        vars(self).update(vars(from_json(results.SessionFields, fields)))


class Sessions:
    def __init__(self, server: Server) -> None:
        self._server = server

    def create(self, **options: object) -> Session:
        """Starts an agent in a new worktree. The options are a workflow's, as in `permission_mode=` and `from_=`."""
        return Session(self._server, _last_line(self._server, "/sessions", _as_json_options(options))["session"])

    def ensure(self, key: str, **options: object) -> Session:
        """Finds the session with that key, or creates it. `prompt` is sent only on creating."""
        return Session(self._server, call(self._server, "PUT", "/keyed-session", key=key, **_as_json_options(options)))

    def find(self, key: str) -> Session | None:
        found = call(self._server, "GET", "/keyed-session", key=key)
        return Session(self._server, found) if found else None

    def get(self, id: str) -> Session | None:
        """Finds any of the project's sessions by its id, or the start of it."""
        found = _unless_not_found(self._server, "GET", f"/sessions/{segment(id or '?')}/status")
        return Session(self._server, found) if found else None

    def list(self) -> builtins.list[Session]:
        """Gives all of the project's sessions, oldest first."""
        return [Session(self._server, found) for found in call(self._server, "GET", "/sessions")]


def _as_json_options(options: Mapping[str, object]) -> dict[str, object]:
    return {camel_case(name): value.id if isinstance(value, Session) else value for name, value in options.items()}


def _last_line(server: Server, path: str, given: Mapping[str, object]) -> dict[str, Any]:
    with translated_errors():
        lines = list(server.stream("POST", path, **given))
    if not lines or "session" not in lines[-1]:
        raise ClientError("unreachable", "the server went away during the call")
    return lines[-1]


def _unless_not_found(server: Server, method: str, path: str) -> Any:
    try:
        return call(server, method, path)
    except ClientError as error:
        if error.code != "not-found":
            raise
        return None
