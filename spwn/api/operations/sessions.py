"""Operations that create, find and delete sessions, and attach a person's terminal to one."""

import asyncio
from typing import Annotated, cast

from pydantic import Field
from typing_extensions import TypedDict

from spwn.api.caller import Caller
from spwn.api.conversation import ConversationLine, Follow, conversation
from spwn.api.handlers import HookOptions, handlers_from, register_handlers
from spwn.api.operation import (
    WORKFLOWS_ONLY,
    AnySessionRef,
    Followed,
    InRepo,
    Lines,
    SessionRef,
    operation,
    sessions_permission,
)
from spwn.api.permit import Permit
from spwn.core.models import InputModel
from spwn.git.command import Git
from spwn.hooks.runner import AskFromHook, Hooks
from spwn.runs.projects import Projects
from spwn.sessions import views
from spwn.sessions.attaching import attached
from spwn.sessions.kit import Handlers
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.sessions.prompt_options import PromptOptions
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.session import Session
from spwn.sessions.session_options import NewSession
from spwn.store.projects import ProjectTable
from spwn.store.runs import RunTable
from spwn.store.sessions import SessionTable

_REFUSALS_SHOWN = 20


class SessionOptions(NewSession, HookOptions, InRepo):
    pass


class ForkOptions(InputModel):
    title: str | None = None
    key: str | None = None
    """If a session already has this key, it is returned and no fork is made."""
    branch: str | None = None


class Fork(ForkOptions, HookOptions, SessionRef):
    pass


class CreateSession(SessionOptions, Follow):
    pass


class FindSession(HookOptions):
    key: str


class GetSession(HookOptions):
    id: str


class ListSessions(InputModel):
    all: Annotated[bool, WORKFLOWS_ONLY] = False
    ahead: bool = False
    """List only the sessions whose branch has commits that its base lacks."""


class ShowSession(SessionRef, Follow):
    pass


class DeletedSession(TypedDict):
    id: str
    notes: list[str]
    """Says where the session's unmerged work has been saved."""


class Restorable(TypedDict):
    id: str
    title: str | None
    workflow: str | None
    branch: str | None
    baseBranch: str | None
    deletedAt: int
    ref: str | None
    """The ref that holds its commits."""
    recovered: str | None
    """The folder that holds the files which no commit could."""


class SessionHistory(TypedDict):
    run: str | None
    """The `ref` of the run that made it, or of a later one of that workflow that has prompted it."""
    runProject: str
    forkedFrom: views.NamedSession | None
    """Null too if that session has been deleted."""
    forks: list[views.NamedSession]
    refusedHosts: list[str]
    """The last 20 hosts that the session's sandbox was refused access to."""
    refusedRequests: list[views.Refusal]
    """The last 20 requests for permission that were refused, in turns that have ended."""


class Restore(InputModel):
    id: str = Field(min_length=1)
    """A deleted session's id, or the start of it."""
    agent: str | None = None
    """By default, the agent that the deleted session had."""


class AttachCommand(TypedDict):
    command: list[str]
    cwd: str
    env: dict[str, str]
    confined: bool
    """If true, the command must get no variables but `env`, and must be run on a terminal of its own."""


class AttachLine(TypedDict):
    attach: AttachCommand


class HookAnswered(TypedDict):
    answer: str | None


def may_create_session(permit: Permit, params: SessionOptions) -> None:
    permit.sessions()
    may_attach_files(permit, params)
    for server in params.mcp_servers.values():
        if server.url:
            permit.url(server.url)
        else:
            permit.program(server.command or "", "", server.env)


def may_attach_files(permit: Permit, params: PromptOptions) -> None:
    """Each of `files` needs permission to read, since a name may resolve to the project and not the worktree."""
    for name in params.files:
        permit.read(name)


def _a_new_session(params: SessionOptions) -> str:
    return f"a new session {params.title or params.key or ''}".strip()


@operation(
    workflow="spwn.sessions.create",
    http="POST /sessions",
    needs=may_create_session,
    effects=True,
    waiting=_a_new_session,
)
async def create(
    params: CreateSession, caller: Caller, sessions: Sessions, projects: ProjectTable
) -> Followed[views.SessionFields, ConversationLine]:
    """Starts an agent in a new worktree."""
    await projects.remember(caller.project.id, caller.project.dir)
    handlers = handlers_from(params, caller.attempt, sessions)
    session = await sessions.create(caller.principal, params, handlers)
    return Followed(await _with_handlers(session, handlers, caller), conversation(session, caller, 0, params.follow))


@operation(workflow="spwn.sessions.ensure", http="PUT /keyed-session", needs=may_create_session, waiting=_a_new_session)
async def ensure(
    params: SessionOptions, caller: Caller, sessions: Sessions, projects: ProjectTable
) -> views.SessionFields:
    """Finds the session with that `key`, or creates it. People's keys are separate from each workflow's."""
    await projects.remember(caller.project.id, caller.project.dir)
    handlers = handlers_from(params, caller.attempt, sessions)
    return await _with_handlers(await sessions.ensure(caller.principal, params, handlers), handlers, caller)


@operation(workflow="spwn.sessions.find", http="GET /keyed-session", needs=sessions_permission)
async def find(params: FindSession, caller: Caller, sessions: Sessions) -> views.SessionFields | None:
    """Finds the session that a person has given that `key`."""
    return await _equip_if_found(await sessions.find(caller.principal, params.key), params, caller, sessions)


@operation(workflow="spwn.sessions.get", needs=sessions_permission)
async def get(params: GetSession, caller: Caller, sessions: Sessions) -> views.SessionFields | None:
    return await _equip_if_found(sessions.get_for(caller.project, params.id), params, caller, sessions)


@operation(
    workflow="session.fork",
    http="POST /sessions/{session}/forks",
    needs=sessions_permission,
    effects=lambda params: params.key is None,
    waiting=lambda params: f"a fork of session {params.session[:8]}",
)
async def fork(params: Fork, session: Session, caller: Caller, sessions: Sessions) -> views.SessionFields:
    """Makes a new session at this one's head, whose agent remembers the conversation."""
    handlers = handlers_from(params, caller.attempt, sessions)
    options = NewSession(title=params.title, key=params.key, branch=params.branch)
    return await _with_handlers(await sessions.fork(session, caller.principal, options, handlers), handlers, caller)


@operation(workflow="spwn.sessions.list", http="GET /sessions", mcp="list_sessions", needs=sessions_permission)
async def listed(
    params: ListSessions,
    principal: Principal,
    sessions: Sessions,
    projects: Projects,
    repositories: ProjectRepositories,
) -> list[views.SessionSummary]:
    """Lists the project's sessions, oldest first."""

    def git_in(project_id: str) -> Git:
        return repositories.git(principal.working_in(projects.with_id(project_id)))

    project, workflow = principal.project, None if params.all else principal.workflow
    found = await sessions.ahead_in(project, workflow, git_in) if params.ahead else sessions.open_in(project, workflow)
    return [views.summary(session) for session in found]


@operation(http="GET /sessions/{session}")
async def show(params: ShowSession, session: Session, caller: Caller) -> Lines[ConversationLine]:
    """Gives the whole conversation, and then the session."""
    return conversation(session, caller, 0, params.follow)


@operation(http="GET /sessions/{session}/history")
async def history(session: Session, table: SessionTable, runs: RunTable) -> SessionHistory:
    """Says where the session came from, what has been forked from it, and what it has been refused."""
    row = session.row
    source = table.get(row.project, row.forked_from) if row.forked_from else None
    return {
        "run": runs.ref_of(row.run),
        "runProject": row.home,
        "forkedFrom": {"id": source.id, "title": source.title} if source else None,
        "forks": [{"id": fork.id, "title": fork.title} for fork in table.forks_of(row)],
        "refusedHosts": row.refused_hosts,
        "refusedRequests": cast(list[views.Refusal], table.refusals(row.id, _REFUSALS_SHOWN)),
    }


@operation(
    workflow="session.delete",
    http="DELETE /sessions/{session}",
    needs=sessions_permission,
    effects=True,
    waiting=lambda params: f"the deletion of session {params.session[:8]}",
)
async def delete(params: AnySessionRef, session: Session, caller: Caller, sessions: Sessions) -> DeletedSession:
    """Removes the worktree and the branch, having saved any unmerged work."""
    await sessions.delete(session, caller.principal)
    return {"id": session.row.id, "notes": caller.notes}


@operation(http="PUT /sessions/{session}/folder")
async def make_folder(session: Session, principal: Principal) -> views.SessionSummary:
    """Makes the session's folder again, if `spwn gc` has removed it."""
    session.require_open()
    await session.shelving.bring_back(principal)
    return views.summary(session)


@operation(http="GET /deleted-sessions")
async def deleted(principal: Principal, sessions: Sessions) -> list[Restorable]:
    """Lists the sessions that were deleted with work that had not landed, oldest first."""
    return [
        {
            "id": each.id,
            "title": each.row.title if each.row else None,
            "workflow": each.row.workflow if each.row else None,
            "branch": each.row.branch if each.row else None,
            "baseBranch": each.row.base_branch if each.row else None,
            "deletedAt": each.deleted_at,
            "ref": each.ref,
            "recovered": str(each.recovered) if each.recovered else None,
        }
        for each in await sessions.deleted(principal)
    ]


@operation(http="POST /deleted-sessions/{id}/restore")
async def restore(
    params: Restore, principal: Principal, sessions: Sessions, projects: ProjectTable
) -> views.SessionSummary:
    """Makes a new session from a deleted one's work."""
    await projects.remember(principal.project.id, principal.project.dir)
    return views.summary(await sessions.restore(principal, params.id, params.agent))


@operation(http="POST /sessions/{session}/attachment", socket_only=True)
async def attach(session: Session, principal: Principal) -> Lines[AttachLine]:
    """Gives the command for `spwn session attach`. The caller has the session until the connection closes."""

    async def lease() -> Lines[AttachLine]:
        async with attached(session, principal) as (command, cwd, env, is_confined):
            yield [{"attach": {"command": command, "cwd": str(cwd), "env": env, "confined": is_confined}}]
            await asyncio.Future()

    return lease()


@operation(http="GET /sessions/{session}/release", socket_only=True)
async def await_release(session: Session) -> views.SessionSummary:
    """Waits until an attached person's changes have been committed."""
    async with session.worktree.lock:
        return views.summary(session)


@operation(http="POST /hook-prompts", socket_only=True, for_newer_clients=True)
async def ask_from_hook(params: AskFromHook, hooks: Hooks) -> HookAnswered:
    """Puts a running hook's `spwn prompt` to the session's workflow."""
    return {"answer": await hooks.ask(params)}


async def _equip_if_found(
    session: Session | None, params: HookOptions, caller: Caller, sessions: Sessions
) -> views.SessionFields | None:
    if not session:
        return None
    handlers = handlers_from(params, caller.attempt, sessions)
    await sessions.equip(session, caller.principal, handlers)
    return await _with_handlers(session, handlers, caller)


async def _with_handlers(session: Session, handlers: Handlers, caller: Caller) -> views.SessionFields:
    await register_handlers(caller.attempt, session, handlers)
    return views.fields(session)
