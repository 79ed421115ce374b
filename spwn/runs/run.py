"""Takes a run that is in memory through its attempts, until it ends or parks.

`Run` decides what follows each attempt: a restart after a delay, parking, or a final status. Around the attempts it
runs the workflow's hooks, and at the end it stops the run's children.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from spwn.core import limits
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.masking import mask_json
from spwn.core.project import Project
from spwn.core.waiting import now_ms, unless
from spwn.engine.sandbox import Outcome
from spwn.hooks.runner import HookContext, Hooks
from spwn.processes import Launcher
from spwn.runs import views
from spwn.runs.attempt import Attempt, Cause
from spwn.runs.environments import Environments
from spwn.runs.factory import AttemptFactory
from spwn.runs.journal import Topic
from spwn.runs.log import RunLog
from spwn.runs.meta import Meta
from spwn.runs.principals import grants_of, principal_of
from spwn.runs.projects import Projects
from spwn.runs.streak import FailureStreak
from spwn.sessions.events import EventBus, RunEndedEvent
from spwn.sessions.manager import Sessions
from spwn.sessions.pinned import PinnedFiles
from spwn.store import Store
from spwn.store.attempts import AttemptRow
from spwn.store.runs import RunRow, RunStatus, TimelineEntry, Wait

if TYPE_CHECKING:
    from spwn.packets.attempt import PacketAttempt

STORE_RETRY_SECONDS = 1

_FIRST_DELAY, _LONGEST_DELAY, _HEALTHY_SECONDS = 5, 300, 600
_FAILURES_UNTIL_STUCK = 3
_BRIEF_SECONDS = 0.02  # an attempt that ends within this is stored once, with its end
_TURNS_END_SECONDS = _REPLAY_SECONDS = 10
_LARGEST_ERROR = 4 * limits.MB


def next_delay(last_delay: float | None, attempt_seconds: float) -> float:
    """Gives the seconds to wait before a run's next attempt."""
    if last_delay is None or attempt_seconds >= _HEALTHY_SECONDS:
        return _FIRST_DELAY
    return min(last_delay * 2, _LONGEST_DELAY)


class Abort(NamedTuple):
    """A stop with an error, for a run that has broken `--timeout` or `--no-input`. It ends the agents' turns too."""

    status: RunStatus
    code: str
    message: str


class Run:
    def __init__(
        self,
        row: RunRow,
        project: Project,
        env: Environment,
        log: RunLog,
        *,
        store: Store,
        attempts: AttemptFactory,
        hooks: Hooks,
        pinned: PinnedFiles,
        launcher: Launcher,
        bus: EventBus,
        sessions: Sessions,
        projects: Projects,
        environments: Environments,
    ) -> None:
        self.row = row
        self.project = project
        self.log = log
        self.meta = Meta.model_validate(row.meta)
        self.variables: Mapping[str, str] = env.own
        """The variables that the next attempt gets."""
        self.is_over = False
        """`LiveRuns` sets this once `execute` has returned."""
        self.is_saved = True
        """False while the store may lack the row's latest status, as on a full disk."""
        self._stop: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._ancestors = store.runs.ancestors(row)
        self._principal = principal_of(row, self._ancestors, project, env, log, self._stop)
        self._projects = projects
        self._environments = environments
        self._streak = FailureStreak(row, store.inbox)
        self._store = store
        self._attempts = attempts
        self._hooks = hooks
        self._pinned = pinned
        self._hook_launcher = launcher.scope()
        self._bus = bus
        self._sessions = sessions
        self._attempt: Attempt | PacketAttempt | None = None
        self._thrown: str | None = None
        self._failed_steps: list[TimelineEntry] = []
        self._by_shutdown = self._stops_after_replay = False
        self._abort: Abort | None = None

    @property
    def waiting_for(self) -> str | None:
        return self._attempt.waiting_for if self._attempt else None

    @property
    def packet_attempt(self) -> "PacketAttempt | None":
        return None if isinstance(self._attempt, Attempt) else self._attempt

    def notify(self, topic: Topic) -> None:
        """Tells the attempt that something which it may wait for has been stored. A later attempt finds it there."""
        if isinstance(self._attempt, Attempt):
            self._attempt.journal.notify(topic)

    async def unrecorded_steps(self) -> list[TimelineEntry]:
        """Gives the current attempt's steps that are under way, and those that have failed."""
        if not isinstance(attempt := self._attempt, Attempt):
            return []
        begun = [
            TimelineEntry(kind="step", name=name, startedAt=at, endedAt=None, outcome="open")
            for name, at in await attempt.open_steps()
        ]
        return [*attempt.failed_steps.copy(), *begun]

    async def execute(self, cause: Cause, stop_children: Callable[[RunRow], Awaitable[None]]) -> None:
        """Makes attempts until the run ends, parks or is left for the next server."""
        timer = self._start_timeout()
        try:
            await self._wait_for_settings()
            await self._pinned.refresh_agents(self._principal)
            if cause == "start" and self._may_have_hooks:
                await unless(self._stop, self._run_hooks("workflow-started"))
            status = await self._make_attempts(cause)
        except Exception as error:
            failure, status = SpwnError.of(error), "failed"
            self._set_outcome(Outcome(error=failure.message, code=failure.code))
        if timer:
            timer.cancel()
        if status != "parked":  # a parked run's row belongs to whoever wakes it
            self._attempts.warm.drop(self.row.key)
            self.row.ended_at, self.row.wake_at = None if status == "restarting" else now_ms(), None
            await self._set_status(status)
        if self.row.ended_at:
            await stop_children(self.row)
            await self._finish(status)
        await self._hook_launcher.end()

    async def begin_to_stop(self, *, by_shutdown: bool = False) -> None:
        """Asks the run to stop, and does not wait. With `by_shutdown`, one that survives restarts is left unended."""
        if not self._stop.done():
            self._by_shutdown = by_shutdown and not self._stops_after_replay
            if isinstance(self._attempt, Attempt):
                self._attempt.is_shutting_down = self._by_shutdown and self.row.survives_restart
            self._stop.set_result(None)
            if not by_shutdown and self.row.ended_at is None and self.row.status != "parked":
                await self._set_status("stopping")

    async def stop_after_replay(self) -> None:
        """Stops a run that was parked, once a replay has given it back its `onStop` handlers."""
        self._stops_after_replay = True
        asyncio.get_running_loop().call_later(_REPLAY_SECONDS, self._stop_now)
        await self._set_status("stopping")

    def _stop_now(self) -> None:
        if not self._stop.done():
            self._stop.set_result(None)

    def abort(self, abort: Abort) -> None:
        if not self._stop.done() and self.row.ended_at is None:
            self._abort = abort
            self._stop.set_result(None)

    async def save(self) -> None:
        self.is_saved, status = False, self.row.status
        await asyncio.gather(self._save_log(), self._store.runs.save(self.row))
        self.is_saved = status == self.row.status

    async def until_over(self) -> None:
        await self.log.changed.until(lambda: self.is_over)

    async def _finish(self, status: RunStatus) -> None:
        """Does what follows the end of a run, and tells its listeners and hooks."""
        if self._ends_its_turns:
            await self._end_turns()
        self._warn_of_unread_events()
        ended: RunEndedEvent = {"workflow": self.row.workflow, "runId": self.row.id, "status": status}
        self._bus.emit(self.row.project, "run-ended", ended)
        how = {"finished": "ok", "failed": "error", "stuck": "error"}.get(status, "stopped")
        if self._may_have_hooks:
            await self._run_hooks("workflow-stopped", how)
        await self._save_log()

    async def _make_attempts(self, cause: Cause) -> RunStatus:
        delay = None
        while not self._stop.done():
            started = asyncio.get_running_loop().time()
            record = AttemptRow(run=self.row.key, attempt=self.row.attempt, cause=cause, started_at=now_ms())
            noting = asyncio.get_running_loop().call_later(_BRIEF_SECONDS, self._note_attempt, record)
            try:
                outcome = await self._make_attempt(cause)
            finally:
                noting.cancel()
            ended = {"ended_at": now_ms(), "outcome": _outcome_name(outcome), "failed_steps": self._failed_steps}
            self._note_attempt(record.model_copy(update=ended))
            cause = "wake" if isinstance(outcome, list) else "recovery"
            if isinstance(outcome, list):
                if await self._park(outcome):
                    return "parked"
            elif outcome is not None and not self._abort:
                self._set_outcome(outcome)
                seconds = asyncio.get_running_loop().time() - started
                if ending := await self._final_status(seconds):
                    return ending
                delay = next_delay(delay, seconds)
                await self._wait_to_restart(delay)
            await self._wait_until_saved()
        return self._status_after_stop()

    async def _wait_until_saved(self) -> None:
        """Waits out a full disk, since the store refuses the writes of an attempt whose number it does not have."""
        while not (self.is_saved or self._stop.done()):
            await asyncio.wait([self._stop], timeout=STORE_RETRY_SECONDS)
            with contextlib.suppress(SpwnError):
                await self.save()

    def _status_after_stop(self) -> RunStatus:
        """Logs why the run was told to stop, and returns the status that this leaves it in."""
        if self._abort:
            self._set_outcome(Outcome(error=self._abort.message, code=self._abort.code))
            return self._abort.status
        if not self._by_shutdown:
            going_on = [] if self._ends_its_turns else self._sessions.busy
            for name in [each.row.short_id for each in going_on if each.is_working_for(self.row.key)]:
                self._add_to_log("info", f"session {name} goes on: `spwn session interrupt {name}` ends its turn")
            self._add_to_log("info", "stopped")
            return "stopped"
        self._add_to_log("warn", "the server was shut down")
        return "restarting" if self.row.survives_restart else "interrupted"

    async def _make_attempt(self, cause: Cause) -> Outcome | list[Wait] | None:
        grants = grants_of(self.row, self._ancestors, self._projects)
        attempt = self._attempt = self._attempts.build(self.row, self.meta, self._principal, grants, self.log)
        if self._stops_after_replay and isinstance(attempt, Attempt):
            attempt.before_parking = self._stop_now
        try:
            with self._streak.attempting():
                stop = self._stop
                return await (attempt.run(stop, cause) if isinstance(attempt, Attempt) else attempt.run(stop))
        finally:
            self._attempt, self._thrown = None, attempt.thrown if isinstance(attempt, Attempt) else None
            self._failed_steps = list(attempt.failed_steps.copy()) if isinstance(attempt, Attempt) else []

    async def _park(self, waits: list[Wait]) -> bool:
        """Parks the run. Returns False if it must stay in memory, as a wait has come due or it is being stopped."""
        if self._stop.done():
            return False
        await self._streak.end()
        if self.row.deadline is not None:
            waits = [*waits, Wait(name="--timeout", events=[], deadline=self.row.deadline)]
        self.row.waits = [wait.model_dump() for wait in waits]
        self._add_to_log("debug", f"parked until {views.awaited(waits)}")
        parked = None
        while parked is None and not self._stop.done():
            try:
                parked, _ = await asyncio.gather(self._store.journal.park(self.row, waits), self._save_log())
            except SpwnError:  # a full disk must not fail a run that was only going to wait
                await asyncio.wait([self._stop], timeout=STORE_RETRY_SECONDS)
        if parked and (not self._stop.done() or self._by_shutdown):
            self.row.status, self.is_saved = "parked", True
            return True
        self.row.attempt, self.row.failures = self.row.attempt + 1, 0
        await self._set_status(self.row.status)
        return False

    async def _final_status(self, attempt_seconds: float) -> RunStatus | None:
        """Gives how the run ends now that `main` has settled, or None if it is to be tried again."""
        if self.row.keeps_alive:
            if self.row.error:
                await self._streak.add(attempt_seconds)
            else:
                await self._streak.end()
                await self._clear_journal()
            return None
        if not (self.row.error and self.meta.has_events):
            return "failed" if self.row.error else "finished"
        self.row.failures += 1
        if self.row.failures < _FAILURES_UNTIL_STUCK:
            return None
        if self.row.parent:  # a child is never stuck: its parent gets the error, and decides what to do
            return "failed"
        self._add_to_log(
            "info", f"stuck: `spwn resume {self.row.ref}` tries again, and with --from STEP redoes that step too"
        )
        return "stuck"

    def _start_timeout(self) -> asyncio.TimerHandle | None:
        if (deadline := self.row.deadline) is None:
            return None
        said = f"it had not ended after {(deadline - self.row.started_at) / 1000:g} s, which --timeout allowed"

        def time_out() -> None:
            waiting = f"; it was waiting for {self.waiting_for}" if self.waiting_for else ""
            self.abort(Abort("stopped", "timeout", said + waiting))

        return asyncio.get_running_loop().call_later((deadline - now_ms()) / 1000, time_out)

    @property
    def _ends_its_turns(self) -> bool:
        """True if the agents' turns end with the run. A shutdown leaves them in the store, for a resume to continue."""
        return (self.row.is_once or self._abort is not None) and not self._by_shutdown

    async def _end_turns(self) -> None:
        """Interrupts the agents that work for this run or one below it. What they have written is committed."""
        family = self._store.runs.with_descendants(self.row.key) if self._sessions.busy else []
        sessions = [each for each in self._sessions.busy if any(map(each.is_working_for, family))]
        for session in sessions:
            self._add_to_log(
                "warn", f"the turn of session {session.row.short_id} ends with the run, and its work is kept"
            )
        ending = (each.interrupt(self._principal, at_once=True) for each in sessions)
        try:
            await asyncio.wait_for(asyncio.gather(*ending, return_exceptions=True), _TURNS_END_SECONDS)
        except TimeoutError:
            self._add_to_log("warn", "the commit or the hooks of such a turn are still at work, and are left to finish")

    async def _clear_journal(self) -> None:
        """Waits out a full disk, since a keep-alive run's next round must not be given this one's steps."""
        while not self._stop.done():
            with contextlib.suppress(SpwnError):
                return await self._store.journal.clear(self.row.key)
            await asyncio.wait([self._stop], timeout=STORE_RETRY_SECONDS)
        return None

    async def _wait_to_restart(self, delay: float) -> None:
        if self._stops_after_replay:
            self._stop_now()
        if not self._stop.done():
            self._add_to_log("info", f"main {'threw' if self.row.error else 'returned'}; restarting in {delay:g} s")
            await self._set_status("restarting")
            await asyncio.wait([self._stop], timeout=delay)
        if not self._stop.done():
            self.row.attempt, self.row.restarts = self.row.attempt + 1, self.row.restarts + 1
            self._refresh_principal()
            await self._set_status("running")

    async def _wait_for_settings(self) -> None:
        """Waits until the settings have loaded and the run's secrets can be read. Meanwhile the inbox says why."""
        inbox, trouble = self._store.inbox, f"settings:{self.row.key}"
        if not (why := self._environments.why_not_ready(self.row.project, self.meta.secrets)):
            return await inbox.end_trouble(self.row.project, trouble)
        self._add_to_log("warn", f"waiting, since {why}")
        await inbox.report_trouble(self.row.project, trouble, f"{self.row.ref} waits, since {why}", self.row.key)
        while self._environments.why_not_ready(self.row.project, self.meta.secrets) and not self._stop.done():
            await asyncio.wait([self._stop], timeout=STORE_RETRY_SECONDS)
        self._refresh_principal()
        return None if self._stop.done() else await inbox.end_trouble(self.row.project, trouble)

    def _refresh_principal(self) -> None:
        env = self._environments.reload_and_build(self.row.project, self.variables)
        self._principal = principal_of(self.row, self._ancestors, self.project, env, self.log, self._stop)

    def _add_to_log(self, level: str, text: str) -> None:
        self._principal.log(level, text)

    def _note_attempt(self, record: AttemptRow) -> None:
        """Stores an attempt for the timeline. The write is not awaited, and its failure is ignored."""
        asyncio.ensure_future(self._store.attempts.save(record)).add_done_callback(asyncio.Future.exception)

    def _set_outcome(self, outcome: Outcome) -> None:
        try:
            limits.require_storable(outcome.value, "what main returned")
        except SpwnError as error:
            outcome = Outcome(error=error.message, code=error.code)
        self.row.result = mask_json(outcome.value, self._principal.env.mask)
        self.row.error_code, self.row.error = outcome.code, None
        if outcome.error is not None:
            self.row.error = self._principal.env.mask(outcome.error)[: limits.LOG_LINE] or "main threw an empty string"
            self._add_to_log("error", self.row.error)
        if self.row.parent:
            self._keep_for_the_parent(outcome)

    def _keep_for_the_parent(self, outcome: Outcome) -> None:
        """Puts what `main` returned or threw in `row.outcome`, unmasked, for the parent's call to settle with.

        If `main` did not throw the error itself, or it is too large, the parent gets only the text in `row.error`.
        """
        if outcome.error is None:
            self.row.outcome = f'{{"value": {outcome.value}}}'
        elif self._thrown and len(self._thrown) <= _LARGEST_ERROR:
            self.row.outcome = f'{{"thrown": {self._thrown}}}'
        else:
            self.row.outcome = None
        self._principal.env.note_secrets_in(self.row.outcome or "")

    async def _set_status(self, status: RunStatus) -> None:
        """Sets and saves the status. A failed write is only logged, as it must not keep the run from stopping."""
        self.row.status = status
        try:
            await self.save()
        except SpwnError as error:
            self._add_to_log("error", error.message)
        self.log.changed.notify()

    async def _save_log(self) -> None:
        with contextlib.suppress(SpwnError):
            await self.log.save()

    def _warn_of_unread_events(self) -> None:
        if self.row.status == "finished" and (left := self._store.journal.not_taken(self.row.key)):
            self._add_to_log("warn", f"main returned without taking these events: {', '.join(left)}")

    @property
    def _may_have_hooks(self) -> bool:
        """Always True for a pinned run, whose hooks are on a branch that may not be checked out."""
        return bool(self.row.branch) or not self._hooks.has_none(self.project)

    async def _run_hooks(self, event: str, status: str | None = None) -> None:
        principal, project = self._principal, self._principal.project
        variables = {
            "SPWN_WORKFLOW": self.row.workflow,
            "SPWN_WORKFLOW_RUN_ID": self.row.id,
            "SPWN_WORKFLOW_STATUS": status,
            "SPWN_TERMINAL_ID": None,
        }
        context = HookContext(project, principal.env, principal.log, self._hook_launcher, project.dir, variables)
        async with self._pinned.hooks(principal, event) as scripts:
            await self._hooks.run(event, scripts, context)


def _outcome_name(outcome: Outcome | list[Wait] | None) -> str:
    if isinstance(outcome, Outcome):
        return "done" if outcome.error is None else "failed"
    return "stopped" if outcome is None else "parked"
