"""`spwn.Client`, which drives a project's runs and sessions from a Python program.

A run that fails or an event that is refused is reported in the returned value. Only a failed call raises.
"""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from spwn.client.calls import ClientError, Server, call, from_json, translated_errors
from spwn.client.sessions import Sessions
from spwn.client.transport import Transport, segment
from spwn.core.home import Home


@dataclass(frozen=True)
class Emitted:
    ok: bool
    """True if the run has the event and is not waiting for a person."""
    outcome: Literal["accepted", "duplicate", "refused"]
    did: Literal["started", "nudged", "continued", "none"]
    why: Literal["returned", "not-a-start", "nothing-due", "stuck", "stopped"] | None
    ref: str
    event_id: str


@dataclass(frozen=True)
class RunStatus:
    ref: str
    status: Literal[
        "running", "stopping", "restarting", "parked", "finished", "failed", "stopped", "interrupted", "stuck"
    ]
    final: bool
    """True if the run has ended, so that only a person can continue it."""
    result: Any
    error: str | None
    waiting_for: str | None
    parent: str | None = None
    """The `ref` of the run that called it."""


@dataclass(frozen=True)
class InboxItem:
    id: str
    kind: Literal["question", "post", "blocked", "stuck"]
    run: str | None
    text: str
    options: list[str]
    cursor: str
    schema: dict[str, Any] | None = None


@dataclass(frozen=True)
class PacketEvent:
    type: Literal[
        "run_started", "prompt_started", "attempt_started", "prompt_completed", "prompt_failed", "run_completed"
    ]
    prompt: str | None
    at: int
    data: dict[str, Any]


class Run:
    def __init__(self, server: Server, ref: str) -> None:
        self.ref = ref
        self.workflow, _, self.id = ref.partition("/")
        self._server = server

    def status(self) -> RunStatus:
        return from_json(RunStatus, call(self._server, "GET", f"/runs/{segment(self.ref)}/status"))

    def wait(self, *, final: bool = False, timeout: float | None = None) -> RunStatus:
        """Waits until the run ends, parks or waits to be tried again; with `final`, until it ends."""
        give_up = None if timeout is None else time.monotonic() + timeout
        while True:
            left_ms = None if give_up is None else max(give_up - time.monotonic(), 0) * 1000
            until = "final" if final else "rest"
            try:
                found = from_json(
                    RunStatus,
                    call(self._server, "GET", f"/runs/{segment(self.ref)}/status", until=until, timeoutMs=left_ms),
                )
            except ClientError as error:
                if error.code != "unreachable":
                    raise
                # This call starts a new server, or raises why it cannot.
                found = self.status()
            if found.final or (not final and found.status in ("parked", "restarting")):
                return found
            if give_up is not None and time.monotonic() >= give_up:
                raise TimeoutError(f"{self.ref} is still {found.status} after {timeout:g} s")

    def stop(self) -> RunStatus:
        return from_json(RunStatus, call(self._server, "POST", f"/runs/{segment(self.ref)}/stop"))


@dataclass(frozen=True)
class Started:
    did: Literal["started", "exists"]
    run: Run


class Client:
    """A client is for the project that `project`, or else the current folder, is in. Threads can share one."""

    def __init__(
        self, project: str | os.PathLike[str] | None = None, *, home: str | os.PathLike[str] | None = None
    ) -> None:
        if not (folder := Path(project or ".").absolute()).is_dir():
            raise ClientError("not-found", f"there is no folder {folder}")
        self._server: Server = Transport(Home(home), str(folder))

    @property
    def sessions(self) -> Sessions:
        return Sessions(self._server)

    def emit(
        self,
        workflow: str,
        id: str,
        event: str,
        data: object = None,
        *,
        event_id: str | None = None,
        source: str | None = None,
    ) -> Emitted:
        """Returns once the event is on disk. With an `event_id`, it is safe to send again."""
        given = {"workflow": workflow, "id": id, "event": event, "data": data, "eventId": event_id, "source": source}
        return from_json(Emitted, call(self._server, "POST", "/events", **given))

    def start(self, workflow: str, inputs: Mapping[str, object] | None = None, *, id: str | None = None) -> Started:
        run = call(self._server, "POST", "/runs", workflow=workflow, inputs=dict(inputs or {}), id=id)
        return Started(run["did"], Run(self._server, run["ref"]))

    def run_packet(
        self,
        path: str | os.PathLike[str],
        *,
        on_event: Callable[[PacketEvent], object] | None = None,
        **options: object,
    ) -> RunStatus:
        """Runs a packet to its end. `options` are the flags of `spwn packet run`, as in `keep_going=True`."""
        given = {name.rstrip("_"): value for name, value in options.items()}
        lines = self._server.stream("POST", "/packets/run", folder=os.path.abspath(path), follow="final", **given)  # noqa: PTH100
        while True:
            with translated_errors():
                line = next(lines, None)
            if line is None:
                raise ClientError("unreachable", "the server went away while the packet was running")
            if "ended" in line:
                return from_json(RunStatus, line["ended"])
            if "event" in line and on_event:
                on_event(from_json(PacketEvent, line["event"]))

    def get(self, workflow: str, id: str) -> Run:
        return Run(self._server, Run(self._server, f"{workflow}/{id}").status().ref)

    def inbox(self, *, after: str | None = None) -> list[InboxItem]:
        """Gives what waits for a person, oldest first. `after` is the `cursor` of the last item that was read."""
        return [from_json(InboxItem, item) for item in call(self._server, "GET", "/inbox", after=after)]

    def reply(self, item: InboxItem | str, answer: object) -> None:
        name = item.id if isinstance(item, InboxItem) else item
        call(self._server, "POST", f"/inbox/{segment(name or '?')}/reply", answer=answer)
