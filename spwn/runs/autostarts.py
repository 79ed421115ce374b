"""Workflows that start by themselves: with every server, or if they have a schedule, by that instead."""

import time

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.project import Project
from spwn.core.waiting import Signal, now_ms
from spwn.runs.manager import Runs
from spwn.runs.meta import Meta
from spwn.runs.projects import Projects
from spwn.runs.run import Run
from spwn.runs.schedule import Schedule
from spwn.store import Store
from spwn.store.inbox import Item
from spwn.store.projects import Autostart
from spwn.store.runs import RunRow


class Autostarts:
    def __init__(self, projects: Projects, store: Store, runs: Runs, activity: Signal) -> None:
        self._projects = projects
        self._store = store
        self._runs = runs
        self._activity = activity
        projects.listeners.append(self._reread)

    async def switch_on(self, project: Project, env: Environment, name: str) -> tuple[Autostart, RunRow | None]:
        self._projects.require_allowed(project)
        meta = (await self._projects.catalog(project).get(name)).valid_meta()
        if needed := [key for key, declared in meta.inputs.items() if declared.required and declared.default is None]:
            why = f"an automatic start takes the defaults, and the required input '{needed[0]}' has none"
            raise SpwnError("invalid", f"{name} cannot autostart: {why}")
        await self._store.projects.add_autostart(Autostart(project=project.id, workflow=name, env=env.for_store()))
        (entry,) = [each for each in self._store.projects.autostarts(project.id) if each.workflow == name]
        await self._follow(entry, meta)
        if meta.schedule:
            return entry, None
        return entry, self._open_run(entry) or (await self._runs.start(project, env, name, {}))[0]

    async def switch_off(self, project: Project, typed: str) -> str:
        """Gives the workflow's name. The name as typed is tried first, since the workflow's file may be gone."""
        if await self._store.projects.remove_autostart(project.id, typed):
            return typed
        name = await self._projects.catalog(project).name_of(typed)
        await self._store.projects.remove_autostart(project.id, name)
        return name

    def with_the_server(self) -> None:
        for entry in self._store.projects.autostarts():
            self._runs.live.tasks.start(self._start(entry, with_the_server=True))

    async def start_what_is_due(self) -> int | None:
        """Gives when the next one is due. One whose last run is still going stays due, and so is made up once."""
        for entry in self._store.projects.autostarts():
            if entry.next_at is not None and entry.next_at <= now_ms() and not self._open_run(entry):
                await self._start(entry, with_the_server=False)
        upcoming = (
            each.next_at for each in self._store.projects.autostarts() if each.next_at and not self._open_run(each)
        )
        return min(upcoming, default=None)

    async def _start(self, entry: Autostart, *, with_the_server: bool) -> None:
        project, due = self._projects.with_id(entry.project), entry.next_at
        env = self._projects.unattended_environment(project, entry.env)
        try:
            meta = (await self._projects.catalog(project).get(entry.workflow)).valid_meta()
            await self._follow(entry, meta)
            if with_the_server and not meta.schedule and not self._open_run(entry):
                await self._start_unattended(entry, project, env, None)
            elif not with_the_server and due and due == entry.next_at:
                # The id is the time that it was due, so a crash before the next line does not run it twice.
                run_id = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(due / 1000))
                await self._start_unattended(entry, project, env, run_id)
        except SpwnError as error:
            await self._report(entry, f"{entry.workflow} could not be started: {error}")
        if not with_the_server and entry.schedule:
            await self._set(entry, Schedule.model_validate(entry.schedule))

    async def _start_unattended(self, entry: Autostart, project: Project, env: Environment, run_id: str | None) -> None:
        async def report_a_failure(run: Run) -> None:
            await run.until_over()
            if run.row.status == "failed":
                why = (run.row.error or "").partition("\n")[0]
                await self._report(entry, f"{entry.workflow} failed: {why}. See `spwn logs {entry.workflow}`")

        row, _ = await self._runs.start(project, env, entry.workflow, {}, run_id)
        if run := self._runs.live.runs.get(row.key):
            self._runs.live.tasks.start(report_a_failure(run))

    async def _reread(self, project: Project) -> None:
        workflows = {workflow.name: workflow.meta for workflow in await self._projects.catalog(project).all()}
        for entry in self._store.projects.autostarts(project.id):
            if isinstance(meta := workflows.get(entry.workflow), Meta):
                await self._follow(entry, meta)

    async def _follow(self, entry: Autostart, meta: Meta) -> None:
        if entry.schedule != (meta.schedule and meta.schedule.model_dump()):
            await self._set(entry, meta.schedule)

    async def _set(self, entry: Autostart, schedule: Schedule | None) -> None:
        entry.schedule = schedule.model_dump() if schedule else None
        entry.next_at = schedule.next_after(now_ms()) if schedule else None
        await self._store.projects.set_schedule(entry)
        self._activity.notify()

    async def _report(self, entry: Autostart, text: str) -> None:
        """Nobody is watching, so it goes to the inbox, unless the last such note is still there."""
        waiting = self._store.inbox.waiting(entry.project, 0)
        if not any((item.kind, item.name) == ("post", entry.workflow) for item in waiting):
            note = Item(project=entry.project, kind="post", run=None, name=entry.workflow, text=text)
            await self._store.inbox.add(note)

    def _open_run(self, entry: Autostart) -> RunRow | None:
        return next(iter(self._store.runs.not_ended(entry.project, entry.workflow, 1)), None)
