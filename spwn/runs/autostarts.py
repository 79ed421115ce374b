"""Workflows that start by themselves: with every server, or if they have a schedule, by that instead."""

import contextlib
import json
import time
from collections.abc import Mapping

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.project import Project
from spwn.core.waiting import Signal, now_ms
from spwn.runs import crashes
from spwn.runs.environments import Environments
from spwn.runs.manager import Runs
from spwn.runs.meta import Meta
from spwn.runs.pins import Pinned, Pins
from spwn.runs.projects import Projects
from spwn.runs.schedule import Schedule
from spwn.runs.unattended import UnattendedFailures
from spwn.store import Store
from spwn.store.projects import Autostart
from spwn.store.runs import RunRow
from spwn.store.variables import key_of

_HOUR_MS = 3_600_000


class Autostarts:
    def __init__(
        self,
        projects: Projects,
        environments: Environments,
        store: Store,
        runs: Runs,
        pins: Pins,
        activity: Signal,
        failures: UnattendedFailures,
    ) -> None:
        self._projects = projects
        self._environments = environments
        self._store = store
        self._runs = runs
        self._pins = pins
        self._failures = failures
        self._activity = activity
        projects.listeners.append(self._reread)

    async def switch_on(
        self, project: Project, env: Environment, typed: str, inputs: dict[str, object], branch: str | None = None
    ) -> tuple[Autostart, RunRow | None]:
        """One that a restore has held goes on as it was, with its run, unless other inputs are given."""
        self._projects.require_allowed(project)
        if (held := self._entry(project, typed)) and held.is_held:
            inputs, branch = inputs or held.inputs, branch or held.branch
        pinned = await self._pins.load(project, env, typed, await self._pins.choose(project, env, branch))
        name, meta = pinned.workflow.name, pinned.workflow.valid_meta()
        try:
            filled = meta.fill_inputs(inputs)
        except SpwnError as error:
            raise SpwnError(error.code, f"{name} cannot autostart: {error}") from None
        env.require_secrets(meta.secrets, name)
        going = None if meta.schedule else self._store.runs.open_on_its_own(project.id, name)
        if going and any(going.inputs.get(key) != filled.get(key) for key in inputs):
            why = f"{going.ref} is running with other inputs: end it first with `spwn stop {going.ref}`"
            raise SpwnError("conflict", why)
        env.note_secrets_in(json.dumps(inputs))
        before = self._entry(project, name)
        entry = Autostart(
            project=project.id,
            workflow=name,
            env=env.for_store(),
            variables=key_of(env.own),
            branch=pinned.branch,
            inputs=inputs,
        )
        async with self._store.variables.keeping(env.own):
            await self._store.projects.add_autostart(entry)
        await self._drop(before)
        entry = self._entry(project, name) or entry
        is_due = entry.next_at is not None and entry.next_at <= now_ms()  # and is still to be made up
        await (self._follow(entry, meta) if is_due else self._set(entry, meta.schedule))
        if (row := self._open_run(entry)) and row.meta.get("keepAlive"):
            await self._runs.live.replace_variables(row, env)
        if meta.schedule:
            return entry, None
        if row is None:
            if restored := self._held_run(entry, filled):
                row = await self._runs.resume(project, env, restored)
            else:
                row, _ = await self._runs.start_loaded(project, env, pinned, inputs)
            self._failures.watch(row)
        return entry, row

    async def switch_off(self, project: Project, typed: str) -> str:
        """Gives the workflow's name. The name as typed is tried first, since the workflow's file may be gone."""
        name = typed if self._entry(project, typed) else await self._projects.catalog(project).name_of(typed)
        entry = self._entry(project, name)
        await self._store.projects.remove_autostart(project.id, name)
        await self._drop(entry)
        return name

    def with_the_server(self) -> None:
        for entry in self._store.projects.autostarts():
            self._runs.live.tasks.start(self._start(entry, with_the_server=True))

    async def start_what_is_due(self) -> int | None:
        """Gives when the next one is due. One whose last run is still going stays due, and so is made up once."""
        upcoming = []
        for entry in self._store.projects.autostarts():
            if entry.next_at is not None and entry.next_at <= now_ms():
                if last := self._open_run(entry):
                    await self._report_overrun(entry, last)
                    continue
                await self._start(entry, with_the_server=False)
            upcoming.append(entry.next_at)
        return min(filter(None, upcoming), default=None)

    async def follow_the_clock_back(self) -> None:
        """Brings forward each next run that was reckoned while the clock was ahead."""
        for entry in self._store.projects.autostarts():
            if entry.schedule and entry.next_at:
                schedule = Schedule.model_validate(entry.schedule)
                if (self._next_at(entry, schedule) or entry.next_at) < entry.next_at:
                    await self._set(entry, schedule)

    async def _start(self, entry: Autostart, *, with_the_server: bool) -> None:
        project, due = self._projects.with_id(entry.project), entry.next_at
        try:
            env = self._environments.saved(entry.project, entry.variables, entry.env)
            pinned = await self._pins.load(project, env, entry.workflow, entry.branch)
            await self._follow(entry, meta := pinned.workflow.valid_meta())
            if not (latest := self._entry(project, entry.workflow)):  # a command may have come meanwhile
                return
            if with_the_server and not (meta.schedule or latest.stopped or self._open_run(entry)):
                await self._start_unattended(entry, project, env, pinned, None)
            elif not with_the_server and due and due == entry.next_at:
                await self._start_unattended(entry, project, env, pinned, self._id_for(entry, due))
        except SpwnError as error:
            await self._failures.report(
                entry.project, entry.workflow, f"{entry.workflow} could not be started: {error}"
            )
        if not with_the_server and entry.schedule:
            await self._set(entry, Schedule.model_validate(entry.schedule))

    def _id_for(self, entry: Autostart, due: int) -> str:
        """A scheduled run's id is the time that it was due, so a crash just after its start does not run it twice.

        A run that took that id while the clock was far ahead does not count.
        """
        run_id = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(due / 1000))
        earlier = self._store.runs.find(entry.project, entry.workflow, run_id)
        return f"{run_id}-2" if earlier and earlier.started_at > now_ms() + _HOUR_MS else run_id

    async def _start_unattended(
        self, entry: Autostart, project: Project, env: Environment, pinned: Pinned, run_id: str | None
    ) -> None:
        crashed = crashes.code_that_crashed(self._store.runs, project.id, entry.workflow)
        if crashed and crashed == await self._projects.catalog(project).snapshot(pinned.workflow.sources):
            return  # the inbox has been told, and it starts again once it has been changed
        row, _ = await self._runs.start_loaded(project, env, pinned, entry.inputs, run_id)
        self._failures.watch(row)

    async def _reread(self, project: Project) -> None:
        await self._projects.catalog(project).all()  # so that the next command finds them read
        for entry in (each for each in self._store.projects.autostarts(project.id) if not each.is_held):
            with contextlib.suppress(SpwnError):  # which is reported when it is next due
                env = self._environments.saved(entry.project, entry.variables, entry.env)
                pinned = await self._pins.load(project, env, entry.workflow, entry.branch)
                await self._follow(entry, pinned.workflow.valid_meta())

    async def _follow(self, entry: Autostart, meta: Meta) -> None:
        if entry.schedule != (meta.schedule and meta.schedule.model_dump()):
            await self._set(entry, meta.schedule)

    async def _set(self, entry: Autostart, schedule: Schedule | None) -> None:
        entry.schedule = schedule.model_dump() if schedule else None
        entry.next_at = self._next_at(entry, schedule) if schedule else None
        await self._store.projects.set_schedule(entry)
        self._activity.notify()

    def _next_at(self, entry: Autostart, schedule: Schedule) -> int | None:
        variables = self._environments.saved(entry.project, entry.variables, entry.env).for_child()
        return schedule.next_after(now_ms(), variables.get("TZ"))

    async def _drop(self, entry: Autostart | None) -> None:
        """Cleans up after an autostart that has been replaced or switched off."""
        if entry:
            self._store.variables.erase_if_unused(entry.variables)
            if entry.branch not in {other.branch for other in self._store.projects.autostarts(entry.project)}:
                await self._store.inbox.end_trouble(entry.project, f"branch:{entry.branch}")

    async def _report_overrun(self, entry: Autostart, last: RunRow) -> None:
        said = (
            f"{entry.workflow} was skipped at its scheduled time, as {last.ref} is still going. It runs when that ends"
        )
        await self._store.inbox.report_trouble(entry.project, f"overrun:{last.key}", said, last.key)

    def _entry(self, project: Project, name: str) -> Autostart | None:
        return next((each for each in self._store.projects.autostarts(project.id) if each.workflow == name), None)

    def _open_run(self, entry: Autostart) -> RunRow | None:
        return self._store.runs.open_on_its_own(entry.project, entry.workflow)

    def _held_run(self, entry: Autostart, inputs: Mapping[str, object]) -> RunRow | None:
        waiting = self._store.runs.awaiting_resume(entry.project, entry.workflow)
        return next((row for row in waiting if row.held_by == "restore" and row.inputs == inputs), None)
