"""Starting, finding and stopping runs, and picking up where the last server left off."""

import asyncio
import json
import logging
import re
import secrets
from collections import defaultdict
from collections.abc import Mapping

from spwn.engine.sources import Source
from spwn.environment import Environment
from spwn.errors import SpwnError
from spwn.project import Project
from spwn.runs import snapshots
from spwn.runs.attempt import Equipment
from spwn.runs.catalog import Workflow
from spwn.runs.projects import Projects
from spwn.runs.run import Run
from spwn.store.runs import LogLine, RunRow
from spwn.waiting import Signal, Tasks, now_ms, to_the_end

_RUN_ID = re.compile(r"\w[\w.@-]{0,127}")


class Runs:
    def __init__(self, projects: Projects, equipment: Equipment, activity: Signal) -> None:
        self.live: dict[tuple[str, str], Run] = {}
        """By project and workflow, of which there is one run at a time."""
        self._projects = projects
        self._equipment = equipment
        self._store = equipment.store
        self._activity = activity
        self._starting: dict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._tasks = Tasks()
        self._closing = False

    async def start(
        self, project: Project, env: Environment, name: str, inputs: Mapping[str, object], run_id: str | None = None
    ) -> RunRow:
        """An id that has been used, with the same inputs, gives that run again."""
        self._projects.require_allowed(project)
        if run_id is not None and not _RUN_ID.fullmatch(run_id):
            raise SpwnError("invalid", f"'{run_id}' cannot be a run's id: use up to 128 letters, digits and . _ @ -")
        workflow = await self._projects.catalog(project).get(name)
        filled = workflow.valid_meta().fill_inputs(inputs)
        async with self._starting[project.id, workflow.name]:
            if run_id and (earlier := self._store.runs.find(project.id, workflow.name, run_id)):
                if earlier.inputs != filled:
                    raise SpwnError("invalid", f"{ref(earlier)} was started with other inputs: choose another id")
                return earlier
            if running := self.live.get((project.id, workflow.name)):
                advice = f"follow it with `spwn logs {workflow.name} -f`, or end it with `spwn stop {workflow.name}`"
                raise SpwnError("conflict", f"{ref(running.row)} is already running: {advice}")
            return await to_the_end(self._begin(project, env, workflow, filled, run_id))

    async def autostart(self, project: Project, env: Environment, name: str) -> RunRow:
        """Has a workflow start with every server from now on, and starts it if it is not running."""
        self._projects.require_allowed(project)
        meta = (await self._projects.catalog(project).get(name)).valid_meta()
        if needed := [key for key, declared in meta.inputs.items() if declared.required and declared.default is None]:
            why = f"an automatic start takes the defaults, and the required input '{needed[0]}' has none"
            raise SpwnError("invalid", f"{name} cannot autostart: {why}")
        await self._store.projects.add_autostart(project.id, name, env.for_store())
        running = self.live.get((project.id, name))
        return running.row if running else await self.start(project, env, name, {})

    def find(self, project: Project, reference: str) -> RunRow:
        """`workflow/id`, or a workflow's name for its latest run."""
        workflow, _, run_id = reference.partition("/")
        if run_id:
            row = self._store.runs.find(project.id, workflow, run_id)
        else:
            row = next(iter(self._store.runs.newest(project.id, workflow, 1)), None)
        if row is None:
            raise SpwnError("not-found", f"there is no run of '{reference}': `spwn runs` lists them")
        return row

    def live_run(self, row: RunRow) -> Run | None:
        run = self.live.get((row.project, row.workflow))
        return run if run and run.row.number == row.number else None

    def to_json(self, row: RunRow) -> dict[str, object]:
        assert row.number
        return {
            "id": row.id,
            "workflow": row.workflow,
            "ref": ref(row),
            "status": row.status,
            "inputs": row.inputs,
            "result": json.loads(row.result),
            "error": row.error,
            "code": row.error_code,
            "restarts": row.attempt - 1,
            "usage": self._store.spending.by_run(row.number).model_dump(exclude={"estimate"}),
            "startedAt": row.started_at,
            "endedAt": row.ended_at,
        }

    async def stop_all(self, project: Project) -> list[RunRow]:
        runs = [run for (owner, _), run in self.live.items() if owner == project.id]
        await asyncio.gather(*(run.stop() for run in runs))
        return [run.row for run in runs]

    async def recover(self) -> None:
        await asyncio.gather(*map(self._recover, self._store.runs.not_ended()))
        for (project_id, workflow), stored in self._store.projects.autostarts().items():
            if self._store.projects.is_allowed(project_id) and (project_id, workflow) not in self.live:
                self._tasks.start(self._autostart(self._projects.with_id(project_id), workflow, stored))

    async def close(self) -> None:
        self._closing = True
        await asyncio.gather(*(run.stop(by_shutdown=True) for run in self.live.values()))

    async def finish(self) -> None:
        """Waits for the last log lines, which sessions can add after their runs have ended."""
        await self._tasks.finish()

    async def _begin(
        self, project: Project, env: Environment, workflow: Workflow, inputs: dict[str, object], run_id: str | None
    ) -> RunRow:
        row = RunRow(
            project=project.id,
            workflow=workflow.name,
            id=run_id or secrets.token_hex(4),
            file=workflow.file,
            code=await self._projects.catalog(project).snapshot(workflow.sources),
            meta=workflow.valid_meta().to_json(),
            inputs=inputs,
            env=env.for_store(),
            started_at=now_ms(),
        )
        row.number = await self._store.runs.add(row)
        run = self._launch(row, project, env, workflow.sources)
        if self._closing or not self._store.projects.is_allowed(project.id):  # since this start was asked for
            await run.stop(by_shutdown=self._closing)
        return row

    def _launch(self, row: RunRow, project: Project, env: Environment, sources: dict[str, Source]) -> Run:
        run = self.live[row.project, row.workflow] = Run(row, project, env, sources, self._equipment, self._tasks)
        self._tasks.start(self._see_through(run))
        return run

    async def _see_through(self, run: Run) -> None:
        try:
            await run.live()
        finally:
            del self.live[run.row.project, run.row.workflow]
            run.over = True
            run.changed.notify()
            self._activity.notify()

    async def _recover(self, row: RunRow) -> None:
        assert row.number
        is_allowed = self._store.projects.is_allowed(row.project)
        if row.meta.get("keepAlive") and row.status != "stopping" and is_allowed:
            row.status, row.attempt = "running", row.attempt + 1
            await self._store.runs.save(row)
            project = self._projects.with_id(row.project)
            env = self._projects.unattended_environment(project, row.env)
            run = self._launch(row, project, env, snapshots.restore(self._store.code, row.code))
            run.log.add("info", "carrying on after a restart of the server")
            return
        row.status, row.ended_at = "stopped" if row.status == "stopping" else "interrupted", now_ms()
        last = self._store.runs.log(row.number)[-1:]
        line = LogLine(last[0].line + 1 if last else 1, now_ms(), "warn", "the server ended while this run was live")
        await asyncio.gather(self._store.runs.append_log(row.number, [line]), self._store.runs.save(row))

    async def _autostart(self, project: Project, workflow: str, stored: Mapping[str, str]) -> None:
        try:
            await self.start(project, self._projects.unattended_environment(project, stored), workflow, {})
        except SpwnError as error:
            logging.getLogger("spwn").warning("cannot autostart %s in %s: %s", workflow, project.dir, error)


def ref(row: RunRow) -> str:
    return f"{row.workflow}/{row.id}"
