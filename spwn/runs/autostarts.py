"""Starts the workflows that `spwn autostart` has switched on, so that they run with nobody present.

A workflow with a schedule starts whenever that is due, and any other starts with every server. Each is loaded from the
branch that it is pinned to, and gets the variables of the command that switched it on.
"""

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
    ) -> None:
        self._projects = projects
        self._environments = environments
        self._store = store
        self._runs = runs
        self._pins = pins
        self._activity = activity
        projects.listeners.append(self._reload_schedules)

    async def switch_on(
        self, project: Project, env: Environment, typed: str, inputs: dict[str, object], branch: str | None = None
    ) -> tuple[Autostart, RunRow | None]:
        """Switches on the workflow that `typed` names. Returns its autostart and, unless it has a schedule, its run.

        An autostart from a backup keeps its inputs and branch unless others are given, and its run is resumed.
        """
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
        running = None if meta.schedule else self._store.runs.open_top_level(project.id, name)
        if running and any(running.inputs.get(key) != filled.get(key) for key in inputs):
            why = f"{running.ref} is running with other inputs: end it first with `spwn stop {running.ref}`"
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
        await self._clean_up_after(before)
        entry = self._entry(project, name) or entry
        is_due = entry.next_at is not None and entry.next_at <= now_ms()  # a missed run must stay due
        await (self._update_schedule(entry, meta) if is_due else self._set_schedule(entry, meta.schedule))
        if (row := self._open_run(entry)) and row.meta.get("keepAlive"):
            await self._runs.live.replace_variables(row, env)
        if meta.schedule:
            return entry, None
        if row is None:
            if restored := self._held_run(entry, filled):
                row = await self._runs.resume(project, env, restored)
            else:
                row, _ = await self._runs.start_loaded(project, env, pinned, inputs)
        return entry, row

    async def switch_off(self, project: Project, typed: str) -> str:
        """Returns the workflow's full name. The name as typed is tried first, since the workflow's file may be gone."""
        name = typed if self._entry(project, typed) else await self._projects.catalog(project).name_of(typed)
        entry = self._entry(project, name)
        await self._store.projects.remove_autostart(project.id, name)
        await self._clean_up_after(entry)
        return name

    def start_with_server(self) -> None:
        """Starts, in the background, each autostart that has no schedule. The others' schedules are read again."""
        for entry in self._store.projects.autostarts():
            self._runs.live.tasks.start(self._start(entry, is_server_start=True))

    async def start_what_is_due(self) -> int | None:
        """Starts the scheduled workflows that are due, and returns when the next one is.

        A workflow whose last run has not ended stays due, so it runs once when that ends, however many times it missed.
        """
        upcoming = []
        for entry in self._store.projects.autostarts():
            if entry.next_at is not None and entry.next_at <= now_ms():
                if last := self._open_run(entry):
                    await self._report_overrun(entry, last)
                    continue
                await self._start(entry, is_server_start=False)
            upcoming.append(entry.next_at)
        return min(filter(None, upcoming), default=None)

    async def reschedule_after_clock_change(self) -> None:
        """Brings forward any next run whose time was computed before the system clock was set back."""
        for entry in self._store.projects.autostarts():
            if entry.schedule and entry.next_at:
                schedule = Schedule.model_validate(entry.schedule)
                if (self._next_at(entry, schedule) or entry.next_at) < entry.next_at:
                    await self._set_schedule(entry, schedule)

    async def _start(self, entry: Autostart, *, is_server_start: bool) -> None:
        project, due = self._projects.with_id(entry.project), entry.next_at
        try:
            env = self._environments.saved(entry.project, entry.variables, entry.env)
            pinned = await self._pins.load(project, env, entry.workflow, entry.branch)
            await self._update_schedule(entry, meta := pinned.workflow.valid_meta())
            if not (latest := self._entry(project, entry.workflow)):  # it was switched off while it loaded
                return
            if is_server_start and not (meta.schedule or latest.stopped or self._open_run(entry)):
                await self._start_unattended(entry, project, env, pinned, None)
            elif not is_server_start and due and due == entry.next_at:
                await self._start_unattended(entry, project, env, pinned, self._id_for(entry, due))
        except SpwnError as error:
            await self._runs.live.failures.report(
                entry.project, entry.workflow, f"{entry.workflow} could not be started: {error}"
            )
        if not is_server_start and entry.schedule:
            await self._set_schedule(entry, Schedule.model_validate(entry.schedule))

    def _id_for(self, entry: Autostart, due: int) -> str:
        """A scheduled run's id is the time that it was due, so a crash just after its start does not run it twice.

        If a run took that id while the system clock was far ahead, this one gets a suffix.
        """
        run_id = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(due / 1000))
        earlier = self._store.runs.find(entry.project, entry.workflow, run_id)
        return f"{run_id}-2" if earlier and earlier.started_at > now_ms() + _HOUR_MS else run_id

    async def _start_unattended(
        self, entry: Autostart, project: Project, env: Environment, pinned: Pinned, run_id: str | None
    ) -> None:
        crashed = crashes.code_that_crashed(self._store.runs, project.id, entry.workflow)
        if crashed and crashed == await self._projects.catalog(project).snapshot(pinned.workflow.sources):
            return  # this code has crashed the server, as the inbox says, so it starts only once it has been changed
        await self._runs.start_loaded(project, env, pinned, entry.inputs, run_id)

    async def _reload_schedules(self, project: Project) -> None:
        """Takes up any change to the schedules, after the project's workflows have changed on disk."""
        await self._projects.catalog(project).all()  # so that the next command does not wait for them to compile
        for entry in (each for each in self._store.projects.autostarts(project.id) if not each.is_held):
            with contextlib.suppress(SpwnError):  # a load error is reported when the workflow is next due
                env = self._environments.saved(entry.project, entry.variables, entry.env)
                pinned = await self._pins.load(project, env, entry.workflow, entry.branch)
                await self._update_schedule(entry, pinned.workflow.valid_meta())

    async def _update_schedule(self, entry: Autostart, meta: Meta) -> None:
        if entry.schedule != (meta.schedule and meta.schedule.model_dump()):
            await self._set_schedule(entry, meta.schedule)

    async def _set_schedule(self, entry: Autostart, schedule: Schedule | None) -> None:
        entry.schedule = schedule.model_dump() if schedule else None
        entry.next_at = self._next_at(entry, schedule) if schedule else None
        await self._store.projects.set_schedule(entry)
        self._activity.notify()

    def _next_at(self, entry: Autostart, schedule: Schedule) -> int | None:
        variables = self._environments.saved(entry.project, entry.variables, entry.env).for_child()
        return schedule.next_after(now_ms(), variables.get("TZ"))

    async def _clean_up_after(self, entry: Autostart | None) -> None:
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
        return self._store.runs.open_top_level(entry.project, entry.workflow)

    def _held_run(self, entry: Autostart, inputs: Mapping[str, object]) -> RunRow | None:
        """Returns the workflow's run with these inputs that came from a backup and has not been resumed, if any."""
        waiting = self._store.runs.awaiting_resume(entry.project, entry.workflow)
        return next((row for row in waiting if row.held_by == "restore" and row.inputs == inputs), None)
