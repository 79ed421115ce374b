"""Operations that take a session's work to its base branch: reviewing, syncing, verifying, merging and pushing."""

import functools
from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from spwn.api.caller import Caller
from spwn.api.operation import HTTP_ONLY, SessionRef, operation, sessions_permission
from spwn.api.permit import Permit
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel
from spwn.core.project import Project
from spwn.sessions import pulling, pushing, syncing, views
from spwn.sessions.batch import MOST_MEMBERS
from spwn.sessions.confining import Confinement
from spwn.sessions.landing import Landing
from spwn.sessions.manager import Sessions
from spwn.sessions.merge_status import SessionMergeStatus
from spwn.sessions.merging import LandingOptions
from spwn.sessions.notifier import Notifier
from spwn.sessions.own_work import OwnWork
from spwn.sessions.principal import Principal
from spwn.sessions.pushing import Pushed
from spwn.sessions.recent_verifications import RecentVerification
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.session import Session
from spwn.sessions.syncing import SyncOutcome
from spwn.sessions.verification_outcome import VerifyOutcome
from spwn.store.inbox import InboxTable
from spwn.store.sessions import SessionTable


class MergeOptions(InputModel):
    commit_first: bool = True
    """Commit what is uncommitted first. True by default."""
    verified: VerifyOutcome | None = None
    """Land only what this verified: the sessions in it that have not landed, all or none. If the result would now
    have other files, reject with `stale`."""
    squash: bool = False
    """Land the work as one commit. The session's branch is moved to it."""
    message: str | None = Field(None, pattern=r"\S")
    """The message of the squash, or else of a merge commit, which is then made even where none is needed."""
    remote: str | None = None
    """Push the result to the base's branch on this remote first, never by force. If that has moved, it is `stale`."""


class VerifyMerge(SessionRef):
    others: list[str] | None = Field(None, alias="with", max_length=MOST_MEMBERS)
    """The ids of the sessions to merge first, in order. Even if it is empty, this makes a batch."""
    commit_first: bool = False
    """Commit what each has left uncommitted first."""
    exclusive: bool = False
    """Run beside no other verification that could use the same port or database."""
    base_alone: bool = False
    """Check the base with nothing merged, to tell whether a failure is the session's. The outcome lands nothing."""


class PullBase(SessionRef):
    remote: str = "origin"


class Reviewed(SessionRef):
    revision: Annotated[str | None, HTTP_ONLY] = Field(None, min_length=1)
    """The `revision` of the review that was read. If the work has changed since, the request fails with `stale`."""


class Merge(MergeOptions, Reviewed):
    verify: Annotated[bool | None, HTTP_ONLY] = None
    """Verify first, unless `verified` is given. By default that is done if the project has a hook."""


class Diff(SessionRef):
    merge_status: bool = True
    """If false, the answer leaves `mergeStatus` out, and is quicker."""


class Push(SessionRef):
    remote: str = "origin"
    branch: str | None = None
    """The remote's branch to move. By default, the one with the name of the session's own."""
    verify: Annotated[bool, HTTP_ONLY] = True
    """If false, no `session-integrate` hook is run before a push to somebody else's branch."""


class Sync(SessionRef):
    remote: str | None = None
    """Fetch from this remote, and merge its branch in place of the local base. With only `branch`, it is "origin"."""
    branch: str | None = None
    """The remote's branch to merge. By default, the one with the name of the base."""


class SessionDiff(TypedDict):
    diff: str
    mergeStatus: NotRequired[SessionMergeStatus]


class SessionReview(TypedDict):
    diff: str
    revision: str
    """Names this diff, for `merge` and `ready`."""
    mergeStatus: SessionMergeStatus
    syncIsOpen: bool
    protectedPaths: list[str]
    """The protected paths that the session changes without a person's consent."""


class Landed(TypedDict):
    summary: str
    notes: list[str]


def _may_merge(permit: Permit, params: Merge) -> None:
    permit.sessions()
    if params.remote is not None:
        permit.github(writes=True)


def _may_push(permit: Permit, params: Push) -> None:
    permit.sessions()
    permit.github(writes=True)


@operation(workflow="session.mergeStatus", http="GET /sessions/{session}/merge-status", needs=sessions_permission)
async def merge_status(
    session: Session, principal: Principal, table: SessionTable, landing: Landing
) -> SessionMergeStatus:
    """Compares the session with its local base."""
    async with session.shelving.looking(principal):
        return await landing.status(session, principal, table)


@operation(workflow="session.diff", http="GET /sessions/{session}/diff", mcp="read_diff", needs=sessions_permission)
async def diff(
    params: Diff,
    session: Session,
    principal: Principal,
    repositories: ProjectRepositories,
    table: SessionTable,
    landing: Landing,
) -> SessionDiff:
    """Gives the session's work as a unified diff, with what is not yet committed."""
    async with session.shelving.in_use(principal):
        git = repositories.git(principal)
        found: SessionDiff = {"diff": await (await OwnWork.now(session, principal, git)).diff(git)}
        if params.merge_status:
            found["mergeStatus"] = await landing.status(session, principal, table)
    return found


@operation(http="GET /sessions/{session}/review")
async def review(
    session: Session, principal: Principal, repositories: ProjectRepositories, table: SessionTable, landing: Landing
) -> SessionReview:
    """Gives all that a person needs to decide whether the session's work is to land."""
    async with session.shelving.looking(principal):
        status, git, protected = await landing.status(session, principal, table), repositories.git(principal), []
        work = await OwnWork.now(session, principal, git)
        if status["base"]:
            try:
                protected = await landing.consent.lacking(session, principal, status["base"], work.head)
            except SpwnError as error:  # as for a mistake in the project's settings
                status["blocker"] = status["blocker"] or error.message
        return {
            "diff": await work.diff(git),
            "revision": await work.revision(git),
            "mergeStatus": status,
            "syncIsOpen": session.worktree.has_open_merge,
            "protectedPaths": protected,
        }


@operation(http="GET /awaiting-consent")
async def awaiting_consent(project: Project, inbox: InboxTable) -> list[str]:
    """Gives the ids of the sessions that a workflow could not land, because they change protected paths."""
    return [item.session for item in inbox.awaiting_consent(project.id) if item.session]


@operation(http="GET /verifications")
async def verifications(project: Project, landing: Landing) -> list[RecentVerification]:
    """Lists the last 30 verifications of merges that this server has begun, newest first."""
    return landing.recent.of(project.id)


@operation(workflow="session.markReady", http="POST /sessions/{session}/ready", needs=sessions_permission, effects=True)
async def mark_ready(
    params: Reviewed, session: Session, principal: Principal, landing: Landing
) -> views.SessionSummary:
    """Says that the session's work may land. From a person, that includes its protected paths."""
    async with session.shelving.looking(principal):
        await landing.mark_ready(session, principal, params.revision)
    return views.summary(session)


@operation(
    workflow="session.sync",
    http="POST /sessions/{session}/sync",
    needs=sessions_permission,
    effects=True,
    waiting=lambda params: f"the sync of session {params.session[:8]}",
)
async def sync(
    params: Sync,
    session: Session,
    principal: Principal,
    repositories: ProjectRepositories,
    landing: Landing,
    notifier: Notifier,
) -> SyncOutcome:
    """Merges the base, or a remote's branch, into the worktree. A conflict is left open."""
    repository, fetched = await landing.repository_of(session, principal), None
    if (params.remote, params.branch) != (None, None):
        remote = "origin" if params.remote is None else params.remote
        fetched = await syncing.fetch(session, principal, repositories, remote, params.branch)
    synced = await syncing.sync(session, principal, repository, fetched)
    notifier.note_change(session.row)
    return synced


@operation(
    workflow="session.abortSync", http="POST /sessions/{session}/abort-sync", needs=sessions_permission, effects=True
)
async def abort_sync(session: Session, principal: Principal, landing: Landing, notifier: Notifier) -> None:
    """Undoes a sync that a conflict has left open."""
    await syncing.abort(session, principal, await landing.repository_of(session, principal))
    notifier.note_change(session.row)


@operation(
    workflow="session.verifyMerge",
    http="POST /sessions/{session}/verify-merge",
    needs=sessions_permission,
    effects=True,
    waiting=lambda params: f"the checks on session {params.session[:8]}",
    ends_on_hang_up=True,
)
async def verify_merge(
    params: VerifyMerge, session: Session, caller: Caller, sessions: Sessions, landing: Landing
) -> VerifyOutcome:
    """Runs the `session-integrate` hooks on the merged result, alone or after other sessions."""

    def member(name: str) -> Session:
        if found := sessions.get(caller.project, name) or (name and sessions.get_by_prefix(caller.project, name)):
            return found
        raise SpwnError("not-found", f"with: this project has no session '{name}'", session=name)

    if params.base_alone:
        return await landing.verify_base(session, caller.principal, exclusive=params.exclusive)
    before = None if params.others is None else [member(name) for name in params.others]
    return await landing.verify(
        session, caller.principal, before, commit_first=params.commit_first, exclusive=params.exclusive
    )


@operation(
    workflow="session.pullBase",
    http="POST /sessions/{session}/pull-base",
    needs=sessions_permission,
    effects=True,
    waiting=lambda params: f"a fetch from {params.remote}",
)
async def pull_base(
    params: PullBase,
    session: Session,
    principal: Principal,
    repositories: ProjectRepositories,
    confinement: Confinement,
    landing: Landing,
) -> bool:
    """Fast-forwards the session's base to a remote's branch of that name, and tells whether it has moved."""
    repository = await landing.repository_of(session, principal)
    return await pulling.pull_base(session, principal, repository, repositories, confinement, params.remote)


@operation(
    workflow="session.merge",
    http="POST /sessions/{session}/merge",
    needs=_may_merge,
    effects=True,
    waiting=lambda params: f"the landing of session {params.session[:8]}",
)
async def merge(params: Merge, session: Session, caller: Caller, sessions: Sessions, landing: Landing) -> Landed:
    """Lands the session on its base. By default it is verified first, if the project has a hook."""
    principal, verifies = caller.principal, params.verify
    options = LandingOptions(params.commit_first, params.squash, params.message, params.remote, params.revision)
    if verifies is None:  # a workflow calls `verifyMerge` itself
        verifies = principal.is_person and await landing.expects_checks(session, principal)
    if verifies and not params.verified:
        summary = await landing.verify_and_merge(session, principal, options)
    else:
        find = functools.partial(sessions.get, caller.project)
        summary = await landing.merge(session, principal, options, params.verified, find)
    return {"summary": summary, "notes": caller.notes}


@operation(
    workflow="session.push",
    http="POST /sessions/{session}/push",
    needs=_may_push,
    effects=True,
    waiting=lambda params: f"a push to {params.remote}",
)
async def push(
    params: Push,
    session: Session,
    principal: Principal,
    repositories: ProjectRepositories,
    confinement: Confinement,
    landing: Landing,
) -> Pushed:
    """Pushes the session's commits, never by force. To a branch of somebody else's, they are checked as for a merge."""
    async with session.shelving.looking(principal):
        return await pushing.push(
            session,
            principal,
            repositories,
            confinement,
            landing,
            remote=params.remote,
            branch=params.branch,
            verifies=params.verify,
        )
