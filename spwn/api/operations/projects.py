"""Operations on projects, and the stream of changes that keeps the panel up to date."""

import contextlib

from typing_extensions import TypedDict

from spwn.api.caller import Person
from spwn.api.operation import Lines, operation
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel
from spwn.core.project import Project
from spwn.runs.manager import Runs
from spwn.runs.views import ProjectJson, project_json
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.store import Store
from spwn.store.changes import Changes
from spwn.store.inbox import MACHINE, InboxTable
from spwn.store.projects import ProjectTable
from spwn.store.runs import RunTable


class Allow(InputModel):
    on: bool


class ProjectSummary(ProjectJson):
    allowed: bool
    inbox: int
    """The number of items that wait for a person. The first project also counts those about the server itself."""
    liveRuns: int


class ProjectState(TypedDict):
    project: ProjectJson
    allowed: bool


class Allowed(ProjectState):
    stopped: list[str]
    """The runs that were stopped."""


class ProjectDefaults(TypedDict):
    agent: str | None
    """The name of the agent that a session gets if it names none."""
    agentProblem: str | None
    """Why there is no such agent."""
    hasCallersVariables: bool
    """True if work gets the variables of `spwn serve`. Otherwise it gets only basic ones, `[env]` and secrets."""


class ChangesLine(TypedDict):
    changed: list[str]


@operation(http="GET /projects")
async def listed(caller: Person, projects: ProjectTable, inbox: InboxTable, runs: RunTable) -> list[ProjectSummary]:
    """Lists the known projects that are still on disk, the served one first."""
    known = [Project(row.id, row.dir) for row in projects.all() if row.dir.is_dir() and not row.is_replaced]
    known.sort(key=lambda project: (str(project.dir) != caller.cwd, project.dir.name))
    waiting = inbox.counts()
    for first in known[:1]:
        waiting[first.id] = waiting.get(first.id, 0) + waiting.get(MACHINE, 0)
    return [
        {
            **project_json(project),
            "allowed": projects.is_allowed(project.id),
            "inbox": waiting.get(project.id, 0),
            "liveRuns": runs.count_not_ended(project.id),
        }
        for project in known
    ]


@operation(http="GET /project")
async def show(project: Project, projects: ProjectTable) -> ProjectState:
    """Says whether the project is allowed."""
    return {"project": project_json(project), "allowed": projects.is_allowed(project.id)}


@operation(http="GET /project/defaults")
async def defaults(caller: Person, catalog: AgentCatalog) -> ProjectDefaults:
    """Says which agent and which variables work gets if it is started from here."""
    try:
        agent, problem = catalog.choose(caller.principal, None).name, None
    except SpwnError as error:
        agent, problem = None, error.message
    return {"agent": agent, "agentProblem": problem, "hasCallersVariables": caller.is_in_project}


@operation(http="PUT /allowed")
async def set_allowed(params: Allow, project: Project, projects: ProjectTable, runs: Runs) -> Allowed:
    """Lets the project's code run, or stops its runs and lets no more start."""
    await projects.set_allowed(project.id, project.dir, params.on)
    if not params.on:
        await projects.forget_hosts(project.id)
    stopped = [] if params.on else await runs.stop_all(project)
    return {"project": project_json(project), "allowed": params.on, "stopped": [row.ref for row in stopped]}


@operation(http="GET /changes")
async def follow_changes(store: Store, changes: Changes) -> Lines[ChangesLine]:
    """Streams the names of what has changed, for as long as the connection is open."""
    await store.report_changes(changes.note)

    async def follow() -> Lines[ChangesLine]:
        async with contextlib.aclosing(changes.follow()) as following:
            async for topics in following:
                yield [{"changed": topics}]

    return follow()
