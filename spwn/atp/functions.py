"""This module offers a project's workflows to ATP scripts as functions, if the workflows have `meta.expose`."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from pydantic import JsonValue

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.project import Project
from spwn.core.waiting import shielded
from spwn.engine.region import region_variables
from spwn.runs.manager import Runs
from spwn.runs.meta import Meta
from spwn.runs.projects import Projects
from spwn.store.runs import RunRow

GROUP = "workflows"


class Functions:
    def __init__(self, project: Project | None, projects: Projects, runs: Runs, env: Callable[[], Environment]) -> None:
        self._project = project
        self._projects = projects
        self._runs = runs
        self._env = env
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @property
    def region(self) -> dict[str, str]:
        """Returns the variables that give a script the same time zone and locale as the workflows that it calls."""
        return region_variables(self._env().for_child())

    async def exposed(self) -> dict[str, Meta]:
        """Returns the `meta` of each exposed workflow, by name. A project that has not been allowed exposes none."""
        if not (self._project and self._projects.is_allowed(self._project)):
            return {}
        workflows = await self._projects.catalog(self._project).all()
        return {each.name: each.meta for each in workflows if isinstance(each.meta, Meta) and each.meta.expose}

    async def call(self, name: str, inputs: dict[str, Any]) -> JsonValue:
        """Runs an exposed workflow and returns its result. If the call is cancelled, the run is stopped.

        A workflow without events has one run at a time, so calls to such a workflow queue.
        """
        if (meta := (await self.exposed()).get(name)) is None:
            raise SpwnError("not-found", f"there is no function api.{GROUP}.{name}")
        live, started = self._runs.live, list[RunRow]()
        async with asyncio.Lock() if meta.has_events else self._locks[name]:
            try:
                await self._until_free(name, meta)
                await shielded(self._start(name, inputs, started))
                with live.failures.following(started[0]):
                    await live.logs.of(started[0].key).changed.until(
                        lambda: started[0].key not in live.runs and live.current(started[0]).ended_at
                    )
            except asyncio.CancelledError:
                await shielded(asyncio.gather(*map(live.stop, started)))
                raise
        row = live.current(started[0])
        if row.status != "finished":
            said = (row.error or "").partition("\n    at ")[0]  # the stack trace is private to the project
            raise SpwnError(row.error_code or "failed", f"{row.ref} is {row.status}{said and f': {said}'}")
        result: JsonValue = json.loads(row.result)
        return result

    async def _until_free(self, name: str, meta: Meta) -> None:
        for run in [] if meta.has_events else list(self._runs.live.runs.values()):
            if self._project and (run.row.project, run.row.workflow, run.row.parent) == (self._project.id, name, None):
                await run.until_over()

    async def _start(self, name: str, inputs: dict[str, Any], started: list[RunRow]) -> None:
        """Starts a run and appends it to `started`, where a caller that has been cancelled can still find it."""
        assert self._project
        started.append((await self._runs.start(self._project, self._env(), name, inputs))[0])
