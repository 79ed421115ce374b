"""A live run: its attempts, the waits between them, and how it ends."""

import asyncio
import contextlib
import time

from spwn import limits
from spwn.engine.modules import Modules
from spwn.engine.sandbox import Outcome, Sandbox
from spwn.engine.sources import Source
from spwn.environment import Environment
from spwn.errors import SpwnError
from spwn.github.client import GitHub
from spwn.hooks import Occasion
from spwn.project import Project
from spwn.runs.attempt import Attempt, Equipment
from spwn.runs.catalog import entry_of
from spwn.runs.log import RunLog
from spwn.runs.meta import Meta
from spwn.sessions.sponsor import Sponsor
from spwn.store.runs import RunRow, RunStatus
from spwn.waiting import Signal, Tasks, now_ms, unless

_FIRST_DELAY, _LONGEST_DELAY, _HEALTHY_SECONDS = 5, 300, 600


def next_delay(last_delay: float | None, attempt_seconds: float) -> float:
    """The seconds before a keep-alive run's next attempt."""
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
        equipment: Equipment,
        tasks: Tasks,
    ) -> None:
        assert row.number
        self.row = row
        self.changed = Signal()
        self.log = RunLog(row.number, equipment.store.runs, env.mask, self.changed, tasks)
        self.over = False
        self._meta = Meta.model_validate(row.meta)
        self._sponsor = Sponsor(project, env, self.log.add, row.workflow, row.number, row.id, self._meta.budget)
        self._github = GitHub(equipment.github, env, lambda text: self.log.add("warn", text))
        self._sources = sources
        self._equipment = equipment
        self._attempt: Attempt | None = None
        self._stop: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._by_shutdown = False
        self._hook_processes = equipment.processes.scope()

    @property
    def waiting_for(self) -> str | None:
        if self.row.status == "restarting":
            return "its next attempt"
        return self._attempt.calls.waiting_for if self._attempt else None

    async def live(self) -> None:
        try:
            if self.row.attempt == 1:
                await unless(self._stop, self._run_hooks("workflow-started"))
            status = await self._make_attempts()
        except Exception as error:
            failure, status = SpwnError.of(error), "failed"
            self._record(Outcome(error=failure.message, code=failure.code))
        self.row.ended_at = None if status == "restarting" else now_ms()
        await self._become(status)
        if self.row.ended_at:
            ended: dict[str, object] = {"workflow": self.row.workflow, "runId": self.row.id, "status": status}
            self._equipment.sessions.shared.events.emit(self.row.project, "run-ended", ended)
            await self._run_hooks("workflow-stopped", {"finished": "ok", "failed": "error"}.get(status, "stopped"))
        await self._hook_processes.end()
        with contextlib.suppress(SpwnError):
            await self.log.save()

    async def stop(self, *, by_shutdown: bool = False) -> None:
        """Returns once it has stopped. A shutdown leaves a keep-alive run for the next server to carry on."""
        if not self._stop.done():
            self._by_shutdown = by_shutdown
            self._stop.set_result(None)
            if not by_shutdown and self.row.ended_at is None:
                await self._become("stopping")
        await self.changed.until(lambda: self.over)

    async def _run_hooks(self, event: str, status: str | None = None) -> None:
        sponsor = self._sponsor
        variables = {
            "SPWN_WORKFLOW": self.row.workflow,
            "SPWN_WORKFLOW_RUN_ID": self.row.id,
            "SPWN_WORKFLOW_STATUS": status,
            "SPWN_TERMINAL_ID": None,
        }
        occasion = Occasion(
            sponsor.project, sponsor.env, sponsor.log, self._hook_processes, sponsor.project.dir, variables
        )
        await self._equipment.sessions.shared.hooks.run(event, occasion)

    async def _make_attempts(self) -> RunStatus:
        delay = None
        while not self._stop.done():
            started = time.monotonic()
            sandbox = Sandbox(Modules(self._sources, self._equipment.typescript), self._meta.memory_mb)
            self._attempt = Attempt(self.row, self._sponsor, self._github, sandbox, self._equipment, self.changed)
            outcome = await self._attempt.run(entry_of(self.row.file, self._sources), self._stop)
            self._attempt = None
            if outcome is None:
                break
            self._record(outcome)
            if not self._meta.keep_alive:
                return "failed" if self.row.error else "finished"
            delay = next_delay(delay, time.monotonic() - started)
            await self._wait_to_restart(delay)
        if not self._by_shutdown:
            self.log.add("info", "stopped")
            return "stopped"
        self.log.add("warn", "the server was shut down")
        return "restarting" if self._meta.keep_alive else "interrupted"

    async def _wait_to_restart(self, delay: float) -> None:
        if not self._stop.done():
            self.log.add("info", f"main {'threw' if self.row.error else 'returned'}; restarting in {delay:g} s")
            await self._become("restarting")
            await asyncio.wait([self._stop], timeout=delay)
        if not self._stop.done():
            self.row.attempt += 1
            await self._become("running")

    def _record(self, outcome: Outcome) -> None:
        try:
            limits.require_storable(outcome.value, "what main returned")
        except SpwnError as error:
            outcome = Outcome(error=error.message, code=error.code)
        self.row.result, self.row.error_code = outcome.value, outcome.code
        self.row.error = None
        if outcome.error is not None:
            self.row.error = self._sponsor.env.mask(outcome.error)[: limits.LOG_LINE] or "main threw an empty string"
            self.log.add("error", self.row.error)

    async def _become(self, status: RunStatus) -> None:
        """A store that cannot be written to must not keep a run from stopping or restarting."""
        self.row.status = status
        try:
            await asyncio.gather(self.log.save(), self._equipment.store.runs.save(self.row))
        except SpwnError as error:
            self.log.add("error", error.message)
        self.changed.notify()
