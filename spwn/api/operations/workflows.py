"""Operations that list and create a project's workflows, read their state, and set them to start by themselves."""

import asyncio
import functools
import json
from typing import Annotated, Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from spwn.api.caller import Person
from spwn.api.operation import operation
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.core.masking import mask_json
from spwn.core.models import DescribedAs, InputModel, Json
from spwn.core.project import Project
from spwn.engine.sources import FOLDER
from spwn.runs import scaffold
from spwn.runs.autostarts import Autostarts
from spwn.runs.meta import Meta
from spwn.runs.projects import Projects
from spwn.runs.views import RunJson, RunViews
from spwn.store.projects import ProjectTable
from spwn.store.runs import LatestRun, RunStatus, RunTable
from spwn.store.state import StateTable


class WorkflowRef(InputModel):
    workflow: str


class SetAutostart(WorkflowRef):
    on: bool
    inputs: dict[str, Any] = Field(default_factory=dict)
    """The inputs of each run that it starts. They replace any that were given before."""
    branch: str | None = None
    """The branch to pin it to. By default, the one that is checked out."""


class NewWorkflow(WorkflowRef):
    js: bool = False
    example: str | None = None
    is_global: bool = Field(False, alias="global")
    """Write it in `$SPWN_HOME/workflows/`, for every project."""


class WorkflowJson(TypedDict):
    name: str
    file: str
    """Its path in the project, or the whole path of one in `$SPWN_HOME/workflows/`."""
    meta: Annotated[dict[str, Any], DescribedAs(Meta)] | None
    error: str | None
    """Why the workflow does not load."""
    permissions: list[str] | None
    """What it may do, in words. Null if it declares no permissions, and so has them all."""
    status: RunStatus | None
    lastRun: LatestRun | None
    liveRuns: int
    """The number of its runs that have not ended."""
    autostart: bool
    branch: str | None
    """The branch that its autostart is pinned to."""
    nextRunAt: int | None
    allowed: bool


class Example(TypedDict):
    name: str
    description: str


class WrittenWorkflow(TypedDict):
    name: str
    files: list[str]
    allowed: bool


class AutostartJson(TypedDict):
    workflow: str
    autostart: bool
    run: RunJson | None
    branch: NotRequired[str | None]
    nextRunAt: NotRequired[int | None]


@operation(http="GET /workflows", mcp="list_workflows")
async def listed(project: Project, projects: Projects, table: ProjectTable, runs: RunTable) -> list[WorkflowJson]:
    """Lists the project's workflows, with their load errors."""
    autostarts = {entry.workflow: entry for entry in table.autostarts(project.id) if not entry.is_held}
    allowed, live = projects.is_allowed(project), runs.not_ended_by_workflow(project.id)
    return [
        {
            "name": name,
            "file": f"{shared_in or FOLDER}/{file}",
            "meta": meta.to_json() if isinstance(meta, Meta) else None,
            "error": meta.message if isinstance(meta, SpwnError) else None,
            "permissions": meta.permissions.in_words() if isinstance(meta, Meta) and meta.permissions else None,
            "status": last["status"] if last else None,
            "lastRun": last,
            "liveRuns": live.get(name, 0),
            "autostart": name in autostarts,
            "branch": autostarts[name].branch if name in autostarts else None,
            "nextRunAt": autostarts[name].next_at if name in autostarts else None,
            "allowed": allowed,
        }
        for name, file, _, meta, shared_in in await projects.catalog(project).all()
        for last in [runs.latest(project.id, name)]
    ]


@operation(http="GET /examples")
async def examples() -> list[Example]:
    """Lists the examples that a new workflow can start from."""
    return [{"name": name, "description": description} for name, description in scaffold.examples().items()]


@operation(http="POST /workflows")
async def new(params: NewWorkflow, caller: Person, projects: Projects, home: Home) -> WrittenWorkflow:
    """Writes a starter or an example, with its test and the types."""
    write = functools.partial(scaffold.write_workflow, name=params.workflow, js=params.js, example=params.example)
    if params.is_global:
        files = await asyncio.to_thread(write, home.workflows, None)
        return {"name": files[0].stem, "files": list(map(str, files)), "allowed": True}
    project = caller.project
    files = await asyncio.to_thread(write, project.workflows, project.own_folder / "tests")
    projects.catalog(project)  # starts watching the folder, which may be new
    written = [str(path.relative_to(project.dir)) for path in files]
    return {"name": files[0].stem, "files": written, "allowed": projects.is_allowed(project)}


@operation(http="GET /state")
async def state(
    params: WorkflowRef, project: Project, projects: Projects, table: StateTable, env: Environment
) -> dict[str, Json]:
    """Gives a workflow's `spwn.state`."""
    # State outlives its workflow's file, so the name is checked only when there is none.
    if (text := table.as_json(project.id, params.workflow)) == "{}":
        text = table.as_json(project.id, await projects.catalog(project).name_of(params.workflow))
    values: dict[str, Json] = json.loads(mask_json(text, env.mask))
    return values


@operation(http="GET /autostart")
async def autostarted(project: Project, table: ProjectTable) -> list[str]:
    """Names the workflows that are set to start by themselves, even those whose file is gone."""
    return [entry.workflow for entry in table.autostarts(project.id) if not entry.is_held]


@operation(http="PUT /autostart")
async def set_autostart(params: SetAutostart, caller: Person, autostarts: Autostarts, views: RunViews) -> AutostartJson:
    """Sets whether a workflow starts by itself: on its schedule, or else with every server."""
    if not params.on:
        name = await autostarts.switch_off(caller.project, params.workflow)
        return {"workflow": name, "autostart": False, "run": None}
    entry, row = await autostarts.switch_on(caller.project, caller.env, params.workflow, params.inputs, params.branch)
    run = views.run(row) if row else None
    return {
        "workflow": entry.workflow,
        "autostart": True,
        "run": run,
        "branch": entry.branch,
        "nextRunAt": entry.next_at,
    }
