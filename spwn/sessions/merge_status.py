"""Compares a session with its base, for `mergeStatus`. Nothing here changes a branch or a file."""

import asyncio
from contextlib import AbstractAsyncContextManager

from typing_extensions import TypedDict

from spwn.core.checkouts import Checkout
from spwn.core.errors import SpwnError, some_of
from spwn.git import activity, bases, comparing, listing, rewinds
from spwn.git.command import Git, text
from spwn.git.comparing import Tip
from spwn.git.repository import Repository
from spwn.git.session_branches import PREFIX
from spwn.sessions.base_files import path_of_bases
from spwn.sessions.confining import Confinement
from spwn.sessions.principal import Principal
from spwn.sessions.refusals import why_half_done
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.session import Session
from spwn.sessions.taken_back import why_not_again
from spwn.store.sessions import SessionRow, SessionTable


class Overlap(TypedDict):
    terminalId: str
    """The other session's `id`."""
    title: str
    files: list[str]


class SessionMergeStatus(TypedDict):
    branch: str | None
    baseBranch: str | None
    head: str | None
    """`head` and `base` are the two commits that were compared."""
    base: str | None
    ahead: int
    behind: int
    changedFiles: list[str]
    conflicts: list[str]
    """The files that would conflict."""
    previewUnavailable: str | None
    """Why `conflicts` could not be worked out."""
    uncommitted: bool
    midTurn: bool
    willFastForward: bool
    syncConflicts: list[str]
    """The files of a sync that are not resolved yet."""
    overlaps: list[Overlap]
    """Other sessions, for the same base, that have changed some of the same files."""
    mergePath: list[str]
    """The base, then that one's base for as long as it is a session's branch."""
    blocker: str | None
    """Why `merge` would be refused just now, other than for a conflict."""
    awaitsConsent: bool
    """The blocker is a change to a protected path, which a finished session's inbox item asks about."""
    humanBlockers: list[str]
    """Files with a person's uncommitted work that landing would touch."""
    stagingAhead: int
    """Always 0, with `stagingFiles` empty: work is never put on a staging branch."""
    stagingFiles: list[str]


async def merge_status(
    session: Session,
    principal: Principal,
    repositories: ProjectRepositories,
    table: SessionTable,
    confinement: Confinement,
) -> SessionMergeStatus:
    row, found = session.row, _nothing_compared(session)
    repository = await repositories.open(principal) if row.branch else None
    try:
        head, base = await _own_tips(session, repositories.git(principal))
    except SpwnError as error:
        found["blocker"] = error.message
        return found
    assert repository and row.base_branch
    others = table.branches_in(row.project)
    named = [each.branch for each in others if not each.branch.startswith(PREFIX)]
    tips = await repository.comparisons.tips.commits(repository.git, repository.common_dir, [PREFIX, *named])
    found["head"], found["base"] = head, base.commit
    found["mergePath"] = path_of_bases(row.base_branch, others)
    found["blocker"] = activity.why_busy(repository.common_dir, row.base_branch, base.checkout)
    rivals = {
        other: tips[other.branch] for other in others if other.base_branch == row.base_branch and other.branch in tips
    }
    *_, moves, changed = await asyncio.gather(
        _add_worktree_state(found, session, principal),
        _add_landing_preview(found, repository, head, base, confinement.git_in(base.checkout, principal)),
        rewinds.moves_of(repository.git, row.base_branch),
        repository.comparisons.changed_files(repository.git, base.commit, {head, *rivals.values()}),
    )
    found["changedFiles"] = sorted(changed.get(head, ()))
    await _add_own_files(found, repository.git, head, row)
    if found["ahead"] and not found["blocker"]:
        found["blocker"] = await why_not_again(row, repository, head, base.commit, moves)
    if found["humanBlockers"] and not found["blocker"]:
        found["blocker"] = f"you have uncommitted work in {some_of(found['humanBlockers'])}"
    own = frozenset(found["changedFiles"])
    found["overlaps"] = [
        {"terminalId": other.id, "title": other.title, "files": sorted(both)}
        for other, tip in rivals.items()
        if other.id != row.id and (both := own & changed.get(tip, frozenset()))
    ]
    return found


async def branch_tips(session: Session, git: Git, *also: str) -> tuple[str, Tip, dict[str, Tip]]:
    """Returns the session's last commit, its base's tip and the tips of the branches in `also`, all from one moment."""
    row, branch = session.row, session.worktree.branch
    if not row.base_branch:
        raise SpwnError("invalid", f"session {row.short_id} was cut from a commit and not a branch, so it has no base")
    tips = await comparing.tips(git, branch, row.base_branch, *also)
    if branch not in tips:
        raise SpwnError("git", f"the branch {branch} no longer exists")
    return tips[branch].commit, await comparing.base_tip(git, row.base_branch, tips), tips


async def _own_tips(session: Session, git: Git) -> tuple[str, Tip]:
    """Like `branch_tips`, but quicker for the usual base, the checked-out branch: git need not list every worktree."""
    name, checkout = session.row.base_branch, Checkout.around(git.folder)
    if name and checkout and name == await bases.checked_out(git, checkout.git_dir):
        found = await git.attempt(
            "show-ref", "--verify", "--hash", f"refs/heads/{session.worktree.branch}", f"refs/heads/{name}"
        )
        if found.code == 0:
            head, base = text(found).split()
            return head, Tip(base, checkout.top)
    return (await branch_tips(session, git))[:2]


def _nothing_compared(session: Session) -> SessionMergeStatus:
    return {
        "branch": session.row.branch,
        "baseBranch": session.row.base_branch,
        "midTurn": session.mid_turn,
        "head": None,
        "base": None,
        "ahead": 0,
        "behind": 0,
        "changedFiles": [],
        "conflicts": [],
        "previewUnavailable": None,
        "uncommitted": False,
        "willFastForward": False,
        "syncConflicts": [],
        "overlaps": [],
        "mergePath": [],
        "blocker": None,
        "awaitsConsent": False,
        "humanBlockers": [],
        "stagingAhead": 0,
        "stagingFiles": [],
    }


async def _add_worktree_state(found: SessionMergeStatus, session: Session, principal: Principal) -> None:
    if session.worktree.exists:
        has_work, still_open, half_done = await session.worktree.uncommitted(principal)
        found["blocker"] = found["blocker"] or why_half_done(half_done)
        found["uncommitted"] = has_work or session.worktree.has_open_merge
        found["syncConflicts"] = sorted({*found["syncConflicts"], *still_open})


async def _add_landing_preview(
    found: SessionMergeStatus, repository: Repository, head: str, base: Tip, checkout: AbstractAsyncContextManager[Git]
) -> None:
    git, result = repository.git, head
    found["behind"], ahead, marked = await repository.divergence(base.commit, head)
    found["ahead"] = len(ahead)
    found["syncConflicts"] = sorted({*found["syncConflicts"], *marked})
    found["willFastForward"] = bool(found["ahead"] and not found["behind"])
    if not found["ahead"]:
        return
    if found["behind"]:
        try:
            result, found["conflicts"] = await comparing.preview(git, base.commit, head)
        except SpwnError as error:
            found["previewUnavailable"] = error.message
            return
    if base.checkout and base.checkout.is_dir():
        async with checkout as there:
            found["humanBlockers"] = await comparing.blockers(there, base.commit, result)


async def _add_own_files(found: SessionMergeStatus, git: Git, head: str, row: SessionRow) -> None:
    """Leaves the upstream's changes out of `changedFiles`, for a session that started from a fetched base."""
    if row.upstream_commit:
        start = await git("merge-base", head, found["base"] or "", row.upstream_commit)
        found["changedFiles"] = sorted(await listing.differing(git, start, head))
