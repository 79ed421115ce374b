"""Operations on a project's workflows."""

import asyncio
import json

from spwn.core.errors import SpwnError
from spwn.core.models import InputModel
from spwn.engine.sources import FOLDER
from spwn.runs import views
from spwn.runs.meta import Meta
from spwn.server.caller import Caller
from spwn.server.service import Service


class Named(InputModel):
    workflow: str


class Autostart(Named):
    on: bool


class New(Named):
    js: bool = False
    example: str | None = None


async def listed(service: Service, caller: Caller) -> object:
    project = caller.project
    autostarts = {entry.workflow: entry for entry in service.store.projects.autostarts(project.id)}
    allowed = service.store.projects.is_allowed(project.id)
    return [
        {
            "name": workflow.name,
            "file": f"{FOLDER}/{workflow.file}",
            "meta": workflow.meta.to_json() if isinstance(workflow.meta, Meta) else None,
            "error": workflow.meta.message if isinstance(workflow.meta, SpwnError) else None,
            "permissions": _permissions_of(workflow.meta),
            "status": last and last["status"],
            "lastRun": last,
            "autostart": workflow.name in autostarts,
            "nextRunAt": autostarts[workflow.name].next_at if workflow.name in autostarts else None,
            "allowed": allowed,
        }
        for workflow in await service.projects.catalog(project).all()
        for last in [service.store.runs.latest(project.id, workflow.name)]
    ]


def _permissions_of(meta: Meta | SpwnError) -> list[str] | None:
    """In words. None is all of them."""
    return meta.permissions.in_words() if isinstance(meta, Meta) and meta.permissions else None


async def examples(service: Service, caller: Caller) -> object:
    from spwn.runs import scaffold

    return [{"name": name, "description": description} for name, description in scaffold.examples().items()]


async def new(service: Service, caller: Caller) -> object:
    from spwn.runs.scaffold import write_workflow

    project, given = caller.project, caller.given(New)
    files = await asyncio.to_thread(write_workflow, project, given.workflow, js=given.js, example=given.example)
    service.projects.catalog(project)
    allowed = service.store.projects.is_allowed(project.id)
    return {"name": files[0].stem, "files": [str(path.relative_to(project.dir)) for path in files], "allowed": allowed}


async def state(service: Service, caller: Caller) -> object:
    """State outlives its workflow's file, so the name is checked only when there is none."""
    name = caller.given(Named).workflow
    if (text := service.store.state.as_json(caller.project.id, name)) == "{}":
        name = await service.projects.catalog(caller.project).name_of(name)
        text = service.store.state.as_json(caller.project.id, name)
    return json.loads(text)


async def set_autostart(service: Service, caller: Caller) -> object:
    project, given = caller.project, caller.given(Autostart)
    if not given.on and await service.store.projects.remove_autostart(project.id, given.workflow):
        return {"workflow": given.workflow, "autostart": False, "run": None}
    name = await service.projects.catalog(project).name_of(given.workflow)
    if not given.on:
        await service.store.projects.remove_autostart(project.id, name)
        return {"workflow": name, "autostart": False, "run": None}
    entry, row = await service.autostarts.switch_on(project, caller.env, name)
    return {
        "workflow": name,
        "autostart": True,
        "run": row and views.run(row, service.store),
        "nextRunAt": entry.next_at,
    }
