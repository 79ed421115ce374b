"""Runs one call of a workflow's `main`, in a sandbox of its own, until it ends, is stopped or can park.

After a wake, the attempt may be given the last one's warm sandbox. It then continues that, and replays nothing.
"""

import asyncio
import contextlib
import json
from collections import deque
from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol, get_args

from spwn.core.errors import SpwnError
from spwn.core.masking import mask_json
from spwn.core.waiting import Signal, now_ms, unless
from spwn.engine.sandbox import Host, Outcome, Sandbox, Suspended
from spwn.processes import Launcher
from spwn.runs import crashes
from spwn.runs.journal import Journal
from spwn.runs.meta import Meta
from spwn.runs.permissions import Grant
from spwn.runs.views import project_json
from spwn.sessions.events import EventName
from spwn.sessions.principal import Principal
from spwn.store.runs import RunRow, TimelineEntry, Wait

Cause = Literal["start", "wake", "recovery"]
"""Why an attempt is made. A resume is a start, on new code. A recovery follows a throw or the end of a server."""


_STALL_SECONDS = 0.25
_STALLED = Outcome(
    error="main is waiting for a promise that nothing can settle: no call, timer or listener is pending."
    " To wait until Stop, use `await spwn.untilStopped()`",
    code="invalid",
)

_UNSAVED_RETRY_SECONDS = 1
_FAILED_STEPS_KEPT = 20
_LONGEST_STEP_ERROR = 2000


class AttemptHost(Host, Protocol):
    """Serves the sandbox's calls. The implementation is in `spwn.api.bridge`, which runs them as operations."""

    @property
    def waiting_for(self) -> str | None:
        """Says what the calls under way are waiting for."""

    @property
    def unfinished_effects(self) -> list[str]:
        """The names of the calls with effects that are under way."""


class _Parking(NamedTuple):
    """The state of a sandbox at the moment when it had only blocked waits left."""

    waits: list[Wait]
    matches_replay: bool
    """True if a replay would bring a new sandbox to where this one is."""
    sandbox_changed: asyncio.Future[None]
    """Resolves if the sandbox does anything after that moment."""


class Attempt:
    """An attempt owns its sandbox, the processes that it starts and the listeners that it adds. All end with it."""

    def __init__(
        self,
        row: RunRow,
        meta: Meta,
        principal: Principal,
        *,
        grants: list[Grant],
        entry: str,
        sandbox: Sandbox,
        journal: Journal,
        launcher: Launcher,
        changed: Signal,
        new_host: Callable[["Attempt"], AttemptHost],
        keep_warm: Callable[[Suspended], None] | None,
    ) -> None:
        self.row = row
        self.number = row.attempt
        self.meta = meta
        self.principal = principal
        self.grants = grants
        """The permissions of the run and of its ancestors. If there are none, the attempt may do everything."""
        self.sandbox = sandbox
        self.journal = journal
        self.changed = changed
        """Notified when what the attempt is waiting for changes."""
        self.cleanups: dict[object, Callable[[], None]] = {}
        """What the attempt has registered elsewhere, each with the function that undoes that when it ends."""
        self.thrown: str | None = None
        """For a child whose `main` has thrown, that error in full, as JSON text."""
        self.failed_steps: deque[TimelineEntry] = deque(maxlen=_FAILED_STEPS_KEPT)
        """For the timeline, since the journal has only an event run's failures, and drops one that ends an attempt."""
        self.before_parking: Callable[[], None] = lambda: None
        """Called when only waits are left. A run that was replayed just to be stopped stops here."""
        self.is_shutting_down = False
        """True if the attempt is ending only because the server is, and the next server will continue the run."""
        self._keyed_prompts: dict[tuple[str | None, str], int] = {}
        self._entry = entry
        self._keep_warm = keep_warm
        self._scopes: dict[Launcher, Launcher] = {}
        self.launcher = self.scope_of(launcher)
        self._host = new_host(self)

    @property
    def parks(self) -> bool:
        """True for an event workflow, whose `main` is run again from the top at every wake."""
        return self.meta.has_events

    @property
    def waiting_for(self) -> str | None:
        return self._host.waiting_for

    def scope_of(self, launcher: Launcher) -> Launcher:
        """Gives a scope of `launcher` whose processes end with this attempt."""
        if launcher not in self._scopes:
            self._scopes[launcher] = launcher.scope()
        return self._scopes[launcher]

    def claim_key(self, session: str | None, key: str, prompt: str, *, is_free: bool = False) -> None:
        """Refuses a key that this attempt has used for a different prompt, as it would silently get the wrong result.

        `session` is None for `agents.run`. With `is_free`, the key's turn has failed, so any prompt may retry it.
        """
        if not is_free and self._keyed_prompts.get((session, key), hash(prompt)) != hash(prompt):
            raise SpwnError("duplicate-key", f"the key '{key}' has been given to another prompt: give each its own")
        self._keyed_prompts[session, key] = hash(prompt)

    async def open_steps(self) -> list[tuple[str, int]]:
        """Gives the name and start of each step that is open. A sandbox that is too busy to say is not waited for."""
        found = None
        with contextlib.suppress(TimeoutError):
            found = await asyncio.wait_for(self.sandbox.ask("openSteps"), 0.05)
        return [(str(name), int(at)) for name, at in found] if isinstance(found, list) else []

    async def run(self, stop: asyncio.Future[None], cause: Cause) -> Outcome | list[Wait] | None:
        """Gives how `main` ended, or the waits to park on, or None if `stop` came first."""
        ending = await self._run_main(stop, cause)
        if self.parks and isinstance(ending, Outcome) and ending.error is not None:
            await unless(stop, self.journal.drop_unfinished())
        return ending

    async def _run_main(self, stop: asyncio.Future[None], cause: Cause) -> Outcome | list[Wait] | None:
        sandbox = self.sandbox
        self._start(cause)
        parking = asyncio.ensure_future(self._until_only_waits_are_left() if self.parks else asyncio.Future())
        stalling = asyncio.ensure_future(self._fail_once_stalled())
        try:
            await asyncio.wait([sandbox.outcome, stop, parking], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
            if sandbox.outcome.done():
                if sandbox.outcome.result().error is None and (cut_off := ", ".join(self._host.unfinished_effects)):
                    self.principal.log("warn", f"main returned, which cut {cut_off} short. Is an await missing?")
                return sandbox.outcome.result()
            return None if stop.done() else parking.result().waits
        finally:
            stalling.cancel()
            if parking.done() and not stop.done():
                await self._suspend_or_abandon(parking.result())
            else:
                parking.cancel()
                is_to_be_replayed = self.parks and self.is_shutting_down
                await sandbox.close(by_stop=not sandbox.outcome.done(), is_to_be_replayed=is_to_be_replayed)
            self.journal.is_closed = True
            for undo in self.cleanups.values():
                undo()
            for scope in self._scopes.values():
                await scope.end()

    def _start(self, cause: Cause) -> None:
        row, sandbox = self.row, self.sandbox
        about = {
            "project": project_json(self.principal.project),
            "workflow": {"name": row.workflow, "runId": row.id},
            "isChild": row.parent is not None,
            "secrets": self.meta.secrets,
        }
        if self.meta.secrets:
            self.principal.env.note_reader(row.workflow, self.meta.secrets)
            sandbox.expose("secret", self._secret)
        sandbox.expose("record", self.journal.record)
        sandbox.expose("keepThrown", self._keep_thrown)
        sandbox.expose("noteFailedStep", self._note_failed_step)
        sandbox.blame_crash_on(crashes.suspect_of_run(row))
        if sandbox.is_resumed:
            sandbox.resume(self._host)
        else:
            sandbox.use_region(self.principal.env.for_child())
            sandbox.start(self._host, "run", self._entry, about, row.inputs, self._journal_for_replay(cause))

    async def _suspend_or_abandon(self, parking: _Parking) -> None:
        """Keeps a parking sandbox warm if that cannot change what the run does, and otherwise discards it.

        Neither runs a `catch` or a `finally`, since to the workflow's code the waits are still pending.
        """
        is_unchanged = not (parking.sandbox_changed.done() or self.sandbox.outcome.done())
        matches_replay = parking.matches_replay and not (self.cleanups or self.journal.has_replaced_secret)
        if self._keep_warm and is_unchanged and matches_replay:
            self._keep_warm(await self.sandbox.suspend())
        else:
            await self.sandbox.abandon()

    def _secret(self, name: str) -> str | None:
        return self.principal.env.secret(name) if name in self.meta.secrets else None

    def _keep_thrown(self, text: str) -> None:
        """Keeps only the first error. Any later one was thrown during cleanup, and is not why the attempt ended."""
        self.thrown = self.thrown or text

    def _note_failed_step(self, name: str, started_at: int, error_json: str) -> None:
        said = json.loads(mask_json(error_json, self.principal.env.mask))
        error = (said if isinstance(said, str) else json.dumps(said))[:_LONGEST_STEP_ERROR]
        self.failed_steps.append(
            TimelineEntry(kind="step", name=name, startedAt=started_at, endedAt=now_ms(), outcome="failed", error=error)
        )

    def _journal_for_replay(self, cause: Cause) -> dict[str, object]:
        """Gives the argument of `prepare` in `runtime/durable.js`."""
        row, table, is_first = self.row, self.journal.table, self.row.attempt == 1
        entries = [] if is_first else table.recorded(row.key)
        if not self.parks:
            return {"entries": entries, "catchesUpAt": []}
        catches_up_at = {
            "wake": [wait["name"] for wait in row.waits],
            "recovery": [name for name, _, _ in entries[-1:]],
        }
        return {
            "entries": entries,
            "catchesUpAt": catches_up_at.get(cause, []),
            "readings": [] if is_first else table.readings(row.key),
            "startedAt": row.started_at,
        }

    async def _fail_once_stalled(self) -> None:
        """Fails the attempt once nothing is left that could resume `main`. It checks seldom, to keep calls cheap."""
        sandbox = self.sandbox
        while True:
            await asyncio.sleep(_STALL_SECONDS)
            changed = sandbox.activity.changed()
            may_be_stalled = not sandbox.pending and not self._has_session_handlers
            if may_be_stalled and await sandbox.ask("isStalled") and not sandbox.outcome.done():
                return sandbox.outcome.set_result(_STALLED)
            await changed

    @property
    def _has_session_handlers(self) -> bool:
        """True if a session can still call back into the workflow, through a tool, `onPermission` or `onHookPrompt`.

        Those are in `cleanups` under the session's id, and everything else there is under an event's name.
        """
        return any(key not in get_args(EventName) for key in self.cleanups)

    async def _until_only_waits_are_left(self) -> _Parking:
        sandbox, blocked = self.sandbox, self.journal.blocked
        while True:
            await sandbox.activity.until(lambda: blocked and len(blocked) == sandbox.pending)
            changed = sandbox.activity.changed()
            if self._keep_warm:
                sandbox.collect_garbage()
            answer = await sandbox.ask("readyToPark")
            pending, matches_replay, has_cleanup = answer if isinstance(answer, list) else (answer, False, False)
            if not changed.done() and pending == len(blocked) == sandbox.pending:
                self.before_parking()
                waits = [wait.model_copy(update={"has_cleanup": has_cleanup}) for wait in blocked.values()]
                return _Parking(waits, matches_replay, changed)
            await (asyncio.sleep(_UNSAVED_RETRY_SECONDS) if pending == "unsaved" else changed)
