"""Operations on projects."""

import contextlib
from collections.abc import AsyncGenerator

from spwn.core.models import InputModel
from spwn.core.project import Project
from spwn.server.caller import Caller
from spwn.server.service import Service


class Switch(InputModel):
    on: bool


async def listed(service: Service, caller: Caller) -> object:
    """Those that are still on disk, the caller's first."""
    known = [project for project in map(Project.at, service.store.projects.folders()) if project.dir.is_dir()]
    known.sort(key=lambda project: (str(project.dir) != caller.about.get("cwd"), project.dir.name))
    waiting = service.store.inbox.counts()
    return [
        {
            **project.to_json(),
            "allowed": service.store.projects.is_allowed(project.id),
            "inbox": waiting.get(project.id, 0),
            "liveRuns": service.store.runs.count_not_ended(project.id),
        }
        for project in known
    ]


async def show(service: Service, caller: Caller) -> object:
    return {"project": caller.project.to_json(), "allowed": service.store.projects.is_allowed(caller.project.id)}


async def set_allowed(service: Service, caller: Caller) -> object:
    project, on = caller.project, caller.given(Switch).on
    await service.store.projects.set_allowed(project.id, project.dir, on)
    stopped = [] if on else await service.runs.stop_all(project)
    return {"project": project.to_json(), "allowed": on, "stopped": [row.ref for row in stopped]}


async def changes(service: Service, caller: Caller) -> object:
    await service.store.report_changes(service.changes.note)

    async def follow() -> AsyncGenerator[list[object], None]:
        async with contextlib.aclosing(service.changes.follow()) as following:
            async for topics in following:
                yield [{"changed": topics}]

    return follow()
