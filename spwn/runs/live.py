"""Tracks the runs that are in memory: launches them, wakes them, stops them, and recovers them after a restart."""

import asyncio
import contextlib
import weakref
from collections.abc import Callable
from pathlib import Path

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.project import Project
from spwn.core.waiting import Signal, Tasks, now_ms
from spwn.runs import views
from spwn.runs.attempt import Cause
from spwn.runs.environments import Environments
from spwn.runs.journal import Topic
from spwn.runs.log import Logs, RunLog
from spwn.runs.projects import Projects
from spwn.runs.run import STORE_RETRY_SECONDS, Abort, Run
from spwn.runs.unattended import UnattendedFailures
from spwn.store import Store
from spwn.store.runs import RunRow
from spwn.store.variables import key_of

_STOPS_AT_ONCE = 128
_SETTLING_AT_ONCE, _SETTLE_SECONDS = 16, 0.02


class LiveRuns:
    def __init__(
        self,
        projects: Projects,
        environments: Environments,
        store: Store,
        logs: Logs,
        tasks: Tasks,
        activity: Signal,
        new_run: Callable[[RunRow, Project, Environment, RunLog], Run],
    ) -> None:
        self.runs: dict[int, Run] = {}
        self.tasks = tasks
        self.logs = logs
        self.failures = UnattendedFailures(store, tasks)
        self._projects = projects
        self._environments = environments
        self._new_run = new_run
        self._table = store.runs
        self._variables = store.variables
        self._activity = activity
        self._locks: weakref.WeakValueDictionary[object, asyncio.Lock] = weakref.WeakValueDictionary()
        self._closing = False

    def lock(self, project: str, workflow: str, run_id: str | None) -> asyncio.Lock:
        """Gives the lock for starting, waking, stopping or resuming a run. With no id, it guards a whole workflow."""
        return self._locks.setdefault((project, workflow, run_id), asyncio.Lock())

    def current(self, row: RunRow) -> RunRow:
        run = self.runs.get(row.key)
        return run.row if run and run.row.status != "parked" else self._table.get(row.key) or row

    def waiting_for(self, row: RunRow) -> str | None:
        """Says in words what a run is waiting for, whether it is live or parked."""
        if run := self.runs.get(row.key):
            return "its next attempt" if run.row.status == "restarting" else run.waiting_for
        return views.awaited(self.current(row).parked_on) or None

    def launch(self, row: RunRow, cause: Cause, env: Environment | None = None) -> Run:
        """Brings a stored run into memory and starts it.

        Without `env`, it gets the variables that were saved for it.
        """
        project = self._projects.with_id(row.project)
        if env is None and row.variables and not self._variables.has(row.variables):
            self.logs.of(row.key).add("warn", "its variables have been lost, so it has only the basic ones and [env]")
        env = env or self._environments.saved(row.project, row.variables, row.env)
        run = self._new_run(row, project, env, self.logs.of(row.key))
        self.runs[row.key] = run
        parent = self.runs.get(row.parent or 0)
        stops_with_its_parent = parent is not None and parent.project == project
        is_allowed = row.is_packet or stops_with_its_parent or self._projects.is_allowed(project)
        # The server may have begun to close, or the project been disallowed, since the launch was requested.
        if self._closing or not is_allowed:
            self.tasks.start(run.begin_to_stop(by_shutdown=self._closing))
        self.tasks.start(self._run_until_saved(run, cause))
        return run

    def packet_run(self, manifest: Path, workspace: str | None) -> Run | None:
        """Gives the run of a packet in that workspace or, with None, in the person's checkouts."""
        runs = (run for run in self.runs.values() if run.row.file == str(manifest))
        return next((run for run in runs if run.row.inputs.get("workspace") == workspace), None)

    async def replace_variables(self, row: RunRow, env: Environment) -> None:
        """Gives an open run other variables, from its next attempt on."""
        before, key = self.current(row).variables, key_of(env.own)
        async with self.lock(row.project, row.workflow, row.id), self._variables.keeping(env.own):
            if run := self.runs.get(row.key):
                run.row.variables, run.variables = key, env.own
            await self._table.set_variables(row.key, key)
        self._variables.erase_if_unused(before)

    async def notify(self, number: int, topic: Topic | None, *, woke: bool) -> None:
        """Tells a run that something has been stored for it. `woke` means that the store has just unparked it."""
        run = self.runs.get(number)
        # The run had parked, and is still on its way out of memory.
        if run and woke:
            await run.until_over()
        elif run and topic:
            run.notify(topic)
        if woke and (row := self._table.get(number)) and row.status == "running":
            self.launch(row, "wake")

    async def let_settle(self, row: RunRow) -> None:
        """Waits briefly for this run to park or end, if many runs are live.

        Otherwise 10,000 launches at once would need 10,000 threads.
        """
        if len(self.runs) > _SETTLING_AT_ONCE and (run := self.runs.get(row.key)):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(run.until_over(), _SETTLE_SECONDS)

    def refuse_question(self, number: int, asked: str) -> bool:
        """Fails a run that asks a person something under `--no-input`, and its ancestors. Returns whether it did."""
        if not (asker := self._table.get(number)):
            return False
        chain = [asker, *self._table.ancestors(asker)]
        if not chain[-1].takes_no_input or chain[-1].ended_at:
            return False
        abort = Abort("failed", "no-input", f"{asker.ref} needs a person, and --no-input was given: {asked}")
        for run in filter(None, (self.runs.get(row.key) for row in chain)):
            run.abort(abort)
        # The top run may be parked, and so not among those that were just aborted.
        self.tasks.start(self.stop(chain[-1], abort))
        return True

    async def stop_each(self, rows: list[RunRow]) -> list[RunRow]:
        """Stops runs, and returns them in the same order.

        It works in batches, as each parked one must be loaded first.
        """
        queue, stopped = sorted(rows, key=lambda row: row.status == "parked"), dict[int, RunRow]()
        for start in range(0, len(queue), _STOPS_AT_ONCE):
            batch = await asyncio.gather(*map(self.stop, queue[start : start + _STOPS_AT_ONCE]))
            stopped |= {row.key: row for row in batch}
        return [stopped[row.key] for row in rows]

    async def stop(self, row: RunRow, abort: Abort | None = None) -> RunRow:
        """Stops a run and waits for it. Its lock is not held while it winds down, since its cleanup may emit."""
        while run := await self._begin_to_stop(row, abort):
            await run.until_over()
            # If the run has only parked, just before the stop reached it, go round again.
            if run.row.ended_at or self._closing:
                return run.row
        return self.current(row)

    async def _begin_to_stop(self, row: RunRow, abort: Abort | None) -> Run | None:
        async with self.lock(row.project, row.workflow, row.id):
            run, row = self.runs.get(row.key), self.current(row)
            if not run and row.status == "stuck":
                row.status = "stopped"
                await self._table.save(row)
                self._variables.erase_if_unused(row.variables)
            # A parked run is launched just to stop it, so that its cleanups and hooks run.
            elif not run and row.ended_at is None:
                row.status = "running"
                has_cleanup = any(wait.has_cleanup for wait in row.parked_on) and not abort
                run = self.launch(row, "wake" if has_cleanup else "recovery")
                if has_cleanup:
                    await run.stop_after_replay()
                    return run
            if run and abort:
                run.abort(abort)
            elif run:
                await run.begin_to_stop()
            return run

    async def recover(self) -> None:
        """Deals with the runs that were live when the last server ended, and the children whose parents went too."""
        await asyncio.gather(*map(self._recover_now_or_later, self._table.left_live() + self._table.parked_orphans()))

    async def close(self) -> None:
        self._closing = True
        for run in list(self.runs.values()):
            await run.begin_to_stop(by_shutdown=True)
        await asyncio.gather(*(run.until_over() for run in self.runs.values()))

    async def _run_until_saved(self, run: Run, cause: Cause) -> None:
        """Runs `run`, and keeps it in memory until its end is stored. On a full disk, it would seem to run for ever."""
        try:
            await run.execute(cause, self._stop_children)
            while not (run.is_saved or self._closing):
                run.is_over = True
                run.log.changed.notify()
                await asyncio.sleep(STORE_RETRY_SECONDS)
                with contextlib.suppress(SpwnError):
                    await run.save()
        finally:
            del self.runs[run.row.key]
            run.is_over = True
            run.log.changed.notify()
            if run.row.ended_at:
                self._variables.erase_if_unused(run.row.variables)
                self.failures.note_end(run.row)
            if run.row.ended_at and (parent := self.runs.get(run.row.parent or 0)):
                parent.notify(("child", str(run.row.key)))
            # A parent that is in memory does this itself when it leaves memory.
            else:
                self._activity.notify()

    async def _stop_children(self, parent: RunRow) -> None:
        await self.stop_each(self._table.open_children(parent.key))

    async def _recover_now_or_later(self, row: RunRow, after_seconds: float = 0) -> None:
        await asyncio.sleep(after_seconds)
        async with self.lock(row.project, row.workflow, row.id):
            try:
                if not self._closing and row.key not in self.runs and self._table.get(row.key) == row:
                    await self._recover(row.model_copy())
            except SpwnError:
                self.tasks.start(self._recover_now_or_later(row, STORE_RETRY_SECONDS))

    async def _recover(self, row: RunRow) -> None:
        log = self.logs.of(row.key)
        if all(map(_survives_restart, (row, *self._table.ancestors(row)))):
            row.status, row.attempt, row.restarts = "running", row.attempt + 1, row.restarts + 1
            await self._table.save(row)
            log.add("info", "carrying on after a restart of the server")
            self.launch(row, "recovery")
        else:
            row.status = "stopped" if row.status == "stopping" else "interrupted"
            row.ended_at, row.wake_at = now_ms(), None
            await self._table.save(row)
            log.add("warn", "the server ended while this run was live")
            await asyncio.gather(*map(self._recover_now_or_later, self._table.open_children(row.key)))
            await self.failures.report_interruption(row)


def _survives_restart(row: RunRow) -> bool:
    return row.survives_restart and row.status != "stopping" and row.ended_at is None
