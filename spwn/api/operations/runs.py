"""Operations that start, stop, resume and read runs. They are for people: a workflow calls runs as its children."""

import asyncio
import contextlib
from typing import Any, Literal, get_args

from pydantic import Field
from typing_extensions import TypedDict

from spwn.api.caller import Person
from spwn.api.following import FollowRun, RunFollower, RunLine, Until
from spwn.api.operation import Lines, operation
from spwn.api.operations.usage import BudgetUse, budget_use
from spwn.core import limits
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import InputModel
from spwn.core.project import Project
from spwn.runs.live import LiveRuns
from spwn.runs.log import LogEntry, as_json
from spwn.runs.manager import Runs, Terms
from spwn.runs.principals import payer_of
from spwn.runs.projects import Projects
from spwn.runs.timeline import timeline as timeline_of
from spwn.runs.views import RunBrief, RunJson, RunViews
from spwn.sessions import views as session_views
from spwn.sessions.budget import Ledger
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Account
from spwn.store import Store
from spwn.store.runs import RunRow, RunStatus, RunTable, TimelineEntry

_SESSIONS_SHOWN = _CHILDREN_SHOWN = 50
_STATUSES = list(get_args(RunStatus.__value__))
_LISTED_OVER_MCP = 20
_LONGEST_MCP_WAIT_MS = 45_000  # MCP clients give up on a call after a minute


class ListRuns(InputModel):
    workflow: str | None = None
    limit: int | None = Field(None, ge=1, le=2**31)
    """1,000 unless given, or 20 over MCP."""
    status: str = ""
    """One status, or several with commas between."""
    before: int | None = Field(None, ge=1, le=2**62)
    """Only runs whose `number` is lower than this, to get the next page."""
    search: str = Field("", max_length=1000)
    """Text to find in a run's `ref`, its inputs or its error."""
    since: int | None = Field(None, ge=0, le=2**62)
    """Only runs that started at this time or later, in milliseconds since 1970."""
    until: int | None = Field(None, ge=1, le=2**62)
    """Only runs that started before this time."""
    brief: bool = False
    """Leave out each run's inputs, result and steps."""


class StartRun(FollowRun):
    workflow: str
    inputs: dict[str, Any] = Field(default_factory=dict)
    id: str | None = None
    """An id that exists, with the same inputs, gives that run and starts nothing."""
    once: bool = False
    """Do not restart a keep-alive workflow, and end its agents' turns when the run ends."""
    no_input: bool = False
    """Fail the run if it, a child or an agent of theirs asks a person anything."""
    timeout_ms: float | None = Field(None, gt=0, le=2**42)
    """Stop the run and its agents after this long."""


class RunRef(InputModel):
    run: str = Field(min_length=1)
    """`WORKFLOW/ID`, or a workflow's name for its latest run."""


class ReadLog(FollowRun, RunRef):
    after: int | None = Field(None, ge=0, le=2**62)
    """The `count` of the last page that was read."""


class ResumeRun(FollowRun, RunRef):
    from_step: str | None = Field(None, alias="from")
    """Do this step, and all that ended after it, again."""
    every: bool = Field(False, alias="all")
    """Resume all of the workflow's runs that await a resume, and give a list. They are not followed."""
    stopped: bool = False
    """With `all`, also every run that was stopped."""


class StopRun(RunRef):
    """A workflow's name stands for its open run. If it has several, `all` is needed."""

    every: bool = Field(False, alias="all")
    """Stop all of the workflow's open runs, and give a list."""


class AwaitRun(RunRef):
    until: Until | None = None
    """Wait until the run ends (`final`), or also until it parks or waits to be tried again (`rest`)."""
    timeout_ms: float | None = Field(None, ge=0)
    """Give the run as it is after this long. Over MCP, that is 45 s at most."""


class StartedRun(RunJson):
    did: Literal["started", "exists"]


class RelatedRun(TypedDict):
    ref: str
    project: str
    """The id of the run's project."""
    status: RunStatus


class RunTimeline(RunJson):
    ancestors: list[RelatedRun]
    """The run's parent, then that run's parent, and so on."""
    children: list[RelatedRun]
    timeline: list[TimelineEntry]
    sessions: list[session_views.SessionSummary]
    budget: BudgetUse | None


class LogPage(TypedDict):
    lines: list[LogEntry]
    count: int
    """What to give as `after` next time."""
    waitingFor: str | None


@operation(http="GET /runs", mcp="list_runs", for_newer_clients=True)
async def listed(
    params: ListRuns, caller: Person, table: RunTable, projects: Projects, views: RunViews
) -> list[RunJson] | list[RunBrief]:
    """Lists [runs](cli.md#runs), newest first."""
    project, statuses = caller.project, params.status.split(",") if params.status else []
    if unknown := next((each for each in statuses if each and each not in _STATUSES), None):
        raise SpwnError("invalid", f"'{unknown}' is no status of a run: {did_you_mean(unknown, _STATUSES)}")
    limit = params.limit or (_LISTED_OVER_MCP if caller.channel == "mcp" else limits.RUNS_LISTED)
    rows = table.newest(
        project.id,
        params.workflow,
        limit,
        statuses,
        params.before,
        search=params.search.strip(),
        since=params.since,
        until=params.until,
    )
    if params.workflow and not (rows or params.status or params.before or table.latest(project.id, params.workflow)):
        await projects.catalog(project).name_of(params.workflow)  # raises for a misspelt name
    return list(map(views.brief, rows)) if params.brief else list(map(views.run, rows))


@operation(http="POST /runs", mcp="start_run")
async def start(
    params: StartRun, project: Project, env: Environment, runs: Runs, views: RunViews, follower: RunFollower
) -> StartedRun | Lines[RunLine]:
    """Starts a run of a workflow, and gives it at once."""
    terms = Terms(params.once, params.no_input, params.timeout_ms)
    row, is_new = await runs.start(project, env, params.workflow, params.inputs, params.id, terms)
    if params.follow:
        return follower.follow(row, params, 0)
    return {**views.run(row), "did": "started" if is_new else "exists"}


@operation(http="GET /runs/{run:path}/status", mcp="get_run", ends_on_hang_up=True)
async def status(params: AwaitRun, caller: Person, runs: Runs, views: RunViews, follower: RunFollower) -> RunJson:
    """Gives a run. With `until`, it waits for the run to come that far, or for `timeoutMs`."""
    row, timeout_ms = runs.find(caller.project, params.run), params.timeout_ms
    if caller.channel == "mcp" and (timeout_ms is None or timeout_ms > _LONGEST_MCP_WAIT_MS):
        timeout_ms = _LONGEST_MCP_WAIT_MS
    if params.until:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if timeout_ms is None else timeout_ms / 1000):
                await follower.wait(row, params.until)
    return views.run(runs.live.current(row))


@operation(http="GET /runs/{run:path}/timeline")
async def timeline(
    params: RunRef, project: Project, runs: Runs, store: Store, sessions: Sessions, ledger: Ledger, views: RunViews
) -> RunTimeline:
    """Gives a run with its timeline, its newest sessions and children, and the use of its budget."""
    row = runs.live.current(runs.find(project, params.run))
    unrecorded = await run.unrecorded_steps() if (run := runs.live.runs.get(row.key)) else []
    payer = payer_of(row)
    made = (sessions.get(project, each.id) for each in store.sessions.made_by(row.key, _SESSIONS_SHOWN))
    return {
        **views.run(row),
        "ancestors": list(map(_related, store.runs.ancestors(row))),
        "children": list(map(_related, store.runs.newest_children(row.key, _CHILDREN_SHOWN))),
        "timeline": timeline_of(row, store, unrecorded),
        "sessions": [session_views.summary(session) for session in made if session],
        "budget": budget_use(payer.budget, Account.of(payer), ledger) if payer.budget else None,
    }


@operation(http="GET /runs/{run:path}/log", mcp="read_log", for_newer_clients=True)
async def log(
    params: ReadLog, project: Project, runs: Runs, live: LiveRuns, follower: RunFollower
) -> list[LogEntry] | LogPage | Lines[RunLine]:
    """Gives a run's log: all of it, or with `after` only the newer lines."""
    row = runs.find(project, params.run)
    if params.follow:
        return follower.follow(row, params, params.after or 0)
    found = live.logs.of(row.key)
    if params.after is not None:
        lines = as_json(found.after(params.after), params.after)
        waiting = None if row.ended_at else live.waiting_for(row)
        return {"lines": lines, "count": found.count, "waitingFor": waiting and waiting[:300]}
    with contextlib.suppress(SpwnError):  # a full disk is when the log is needed most
        await found.save()  # so that what has been shown is on disk
    return as_json(found.after(0))


@operation(http="POST /runs/{run:path}/stop", for_newer_clients=True)
async def stop(params: StopRun, project: Project, runs: Runs, views: RunViews) -> RunJson | list[RunBrief]:
    """Stops a run, and answers once it has stopped."""
    stopped = await runs.stop(project, params.run, every=params.every)
    return list(map(views.brief, stopped)) if params.every else views.run(stopped[0])


@operation(http="POST /runs/{run:path}/resume")
async def resume(
    params: ResumeRun, caller: Person, runs: Runs, views: RunViews, follower: RunFollower
) -> RunJson | list[RunBrief] | Lines[RunLine]:
    """Continues a run that did not finish, on the current code."""

    def env_of(row: RunRow) -> Environment:
        return runs.own_environment(row, caller.env) if caller.channel == "port" else caller.env

    if params.every:
        rows = await runs.resume_all(caller.project, params.run, env_of, params.from_step, with_stopped=params.stopped)
        return [views.brief(runs.live.current(row)) for row in rows]
    row = runs.find(caller.project, params.run)
    seen = runs.live.logs.of(row.key).count
    row = await runs.resume(caller.project, env_of(row), row, params.from_step)
    return follower.follow(row, params, seen) if params.follow else views.run(row)


def _related(row: RunRow) -> RelatedRun:
    return {"ref": row.ref, "project": row.project, "status": row.status}
