"""A run while it is live: its attempts, the waits between them, and how it ends or parks."""

import asyncio
import contextlib
from typing import TYPE_CHECKING

from spwn.core import limits
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.project import Project
from spwn.core.waiting import now_ms, unless
from spwn.engine.sandbox import Outcome
from spwn.engine.sources import Source
from spwn.github.client import GitHub
from spwn.hooks.runner import HookContext
from spwn.host.journal import Topic
from spwn.runs import views
from spwn.runs.attempt import Attempt, Cause
from spwn.runs.catalog import entry_of
from spwn.runs.equipment import Equipment
from spwn.runs.log import RunLog
from spwn.runs.meta import Meta
from spwn.sessions.principal import Principal
from spwn.store.attempts import AttemptRow
from spwn.store.runs import RunRow, RunStatus, Wait

if TYPE_CHECKING:
    from spwn.packets.attempt import PacketAttempt

STORE_RETRY_SECONDS = 1

_FIRST_DELAY, _LONGEST_DELAY, _HEALTHY_SECONDS = 5, 300, 600
_FAILURES_TO_STICK = 3


def next_delay(last_delay: float | None, attempt_seconds: float) -> float:
    """The seconds before a run's next attempt."""
    if last_delay is None or attempt_seconds >= _HEALTHY_SECONDS:
        return _FIRST_DELAY
    return min(last_delay * 2, _LONGEST_DELAY)


class Run:
    def __init__(
        self,
        row: RunRow,
        project: Project,
        env: Environment,
        sources: dict[str, Source],
        log: RunLog,
        equipment: Equipment,
    ) -> None:
        self.row = row
        self.log = log
        self.meta = Meta.model_validate(row.meta)
        self.over = False
        self.is_saved = True
        self._stop: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._principal = Principal(
            project, env, self._say, row.workflow, row.key, row.id, self.meta.budget, self._stop
        )
        self._github = GitHub(equipment.github, env, lambda text: self._say("warn", text))
        self._sources = sources
        self._equipment = equipment
        self._store = equipment.store
        self._attempt: Attempt | PacketAttempt | None = None
        self._by_shutdown = False
        self._hook_launcher = equipment.launcher.scope()

    @property
    def waiting_for(self) -> str | None:
        return self._attempt.waiting_for if self._attempt else None

    def poke(self, topic: Topic) -> None:
        """Between attempts nothing need be told: the next one looks in the store."""
        if isinstance(self._attempt, Attempt):
            self._attempt.journal.poke(topic)

    async def open_steps(self) -> list[tuple[str, int]]:
        found = await self._attempt.open_steps() if isinstance(self._attempt, Attempt) else None
        return [(str(name), int(at)) for name, at in found] if isinstance(found, list) else []

    async def live(self, cause: Cause) -> None:
        try:
            if cause == "start":
                await unless(self._stop, self._run_hooks("workflow-started"))
            status = await self._make_attempts(cause)
        except Exception as error:
            failure, status = SpwnError.of(error), "failed"
            self._record(Outcome(error=failure.message, code=failure.code))
        if status != "parked":  # after which the row belongs to whoever wakes it
            self.row.ended_at, self.row.wake_at = None if status == "restarting" else now_ms(), None
            await self._become(status)
        if self.row.ended_at:
            self._note_events_not_taken()
            ended: dict[str, object] = {"workflow": self.row.workflow, "runId": self.row.id, "status": status}
            self._equipment.happenings.emit(self.row.project, "run-ended", ended)
            how = {"finished": "ok", "failed": "error", "stuck": "error"}.get(status, "stopped")
            await self._run_hooks("workflow-stopped", how)
            await self._save_log()
        await self._hook_launcher.end()

    async def begin_to_stop(self, *, by_shutdown: bool = False) -> None:
        """A shutdown leaves a run that can be carried on for the next server."""
        if not self._stop.done():
            self._by_shutdown = by_shutdown
            self._stop.set_result(None)
            if not by_shutdown and self.row.ended_at is None and self.row.status != "parked":
                await self._become("stopping")

    async def save(self) -> None:
        self.is_saved, status = False, self.row.status
        await asyncio.gather(self._save_log(), self._store.runs.save(self.row))
        self.is_saved = status == self.row.status

    async def until_over(self) -> None:
        await self.log.changed.until(lambda: self.over)

    async def _make_attempts(self, cause: Cause) -> RunStatus:
        delay = None
        while not self._stop.done():
            started = asyncio.get_running_loop().time()
            record = AttemptRow(run=self.row.key, attempt=self.row.attempt, cause=cause, started_at=now_ms())
            self._note_attempt(record)
            outcome = await self._make_attempt(cause)
            self._note_attempt(record.model_copy(update={"ended_at": now_ms(), "outcome": _in_a_word(outcome)}))
            cause = "wake" if isinstance(outcome, list) else "recovery"
            if isinstance(outcome, list):
                if await self._park(outcome):
                    return "parked"
            elif outcome is not None:
                self._record(outcome)
                if ending := await self._ending():
                    return ending
                delay = next_delay(delay, asyncio.get_running_loop().time() - started)
                await self._wait_to_restart(delay)
        if not self._by_shutdown:
            for name in [each.row.id[:8] for each in self._equipment.sessions.busy if each.works_for(self._principal)]:
                self._say("info", f"session {name} goes on: `spwn session interrupt {name}` ends its turn")
            self._say("info", "stopped")
            return "stopped"
        self._say("warn", "the server was shut down")
        return "restarting" if self.row.carries_on else "interrupted"

    async def _make_attempt(self, cause: Cause) -> Outcome | list[Wait] | None:
        row, sessions = self.row, self._equipment.sessions
        if row.is_packet:
            from spwn.packets.attempt import PacketAttempt

            self._attempt = PacketAttempt(row, self._principal, sessions, self.log.publish)
            return await self._attempt.run(self._stop)
        context = self._equipment.context_for(row, self.meta, self._sources, self._principal, self._github)
        self._attempt = Attempt(context, self.log.changed)
        try:
            return await self._attempt.run(entry_of(row.file, self._sources), self._stop, cause)
        finally:
            self._attempt = None

    async def _park(self, waits: list[Wait]) -> bool:
        """False if it has to go on after all: for something that has just come, or to stop."""
        if self._stop.done():
            return False
        self.row.waits = [wait.model_dump() for wait in waits]
        self._say("debug", f"parked until {views.awaited(waits)}")
        parked = None
        while parked is None and not self._stop.done():
            try:
                parked, _ = await asyncio.gather(self._store.journal.park(self.row, waits), self._save_log())
            except SpwnError:  # a full disk is no fault of the run's, which has only to wait anyway
                await asyncio.wait([self._stop], timeout=STORE_RETRY_SECONDS)
        if parked and (not self._stop.done() or self._by_shutdown):
            self.row.status, self.is_saved = "parked", True
            return True
        self.row.attempt, self.row.failures = self.row.attempt + 1, 0
        await self._become(self.row.status)
        return False

    async def _ending(self) -> RunStatus | None:
        """How the run ends now that `main` has settled, or None if it is to be tried again."""
        if self.meta.keep_alive:
            if not self.row.error:
                await self._store.journal.clear(self.row.key)
            return None
        if not (self.row.error and self.meta.has_events):
            return "failed" if self.row.error else "finished"
        self.row.failures += 1
        if self.row.failures < _FAILURES_TO_STICK:
            return None
        self._say("info", f"stuck: `spwn resume {self.row.ref}` tries again, and with --from STEP redoes that step too")
        return "stuck"

    async def _wait_to_restart(self, delay: float) -> None:
        if not self._stop.done():
            self._say("info", f"main {'threw' if self.row.error else 'returned'}; restarting in {delay:g} s")
            await self._become("restarting")
            await asyncio.wait([self._stop], timeout=delay)
        if not self._stop.done():
            self.row.attempt, self.row.restarts = self.row.attempt + 1, self.row.restarts + 1
            await self._become("running")

    def _note_attempt(self, record: AttemptRow) -> None:
        """Nothing waits for this write, nor minds if it fails."""
        asyncio.ensure_future(self._store.attempts.save(record)).add_done_callback(asyncio.Future.exception)

    def _record(self, outcome: Outcome) -> None:
        try:
            limits.require_storable(outcome.value, "what main returned")
        except SpwnError as error:
            outcome = Outcome(error=error.message, code=error.code)
        self.row.result, self.row.error_code, self.row.error = outcome.value, outcome.code, None
        if outcome.error is not None:
            self.row.error = self._principal.env.mask(outcome.error)[: limits.LOG_LINE] or "main threw an empty string"
            self._say("error", self.row.error)

    async def _become(self, status: RunStatus) -> None:
        """A store that cannot be written to must not keep a run from stopping or restarting."""
        self.row.status = status
        try:
            await self.save()
        except SpwnError as error:
            self._say("error", error.message)
        self.log.changed.notify()

    async def _save_log(self) -> None:
        with contextlib.suppress(SpwnError):
            await self.log.save()

    def _note_events_not_taken(self) -> None:
        if self.row.status == "finished" and (left := self._store.journal.not_taken(self.row.key)):
            self._say("warn", f"main returned without taking these events: {', '.join(left)}")

    async def _run_hooks(self, event: str, status: str | None = None) -> None:
        principal, project = self._principal, self._principal.project
        variables = {
            "SPWN_WORKFLOW": self.row.workflow,
            "SPWN_WORKFLOW_RUN_ID": self.row.id,
            "SPWN_WORKFLOW_STATUS": status,
            "SPWN_TERMINAL_ID": None,
        }
        context = HookContext(project, principal.env, principal.log, self._hook_launcher, project.dir, variables)
        await self._equipment.hooks.run(event, context)

    def _say(self, level: str, text: str) -> None:
        self.log.add(level, self._principal.env.mask(text))


def _in_a_word(outcome: Outcome | list[Wait] | None) -> str:
    if isinstance(outcome, Outcome):
        return "done" if outcome.error is None else "failed"
    return "stopped" if outcome is None else "parked"
