"""`mergeStatus` and `diff`: how a session stands against its base."""

import asyncio
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.models import Model
from spwn.git import comparing, conflicts, landing
from spwn.git.command import Git
from spwn.git.commits import is_uncommitted_work, snapshot
from spwn.git.comparing import Tip
from spwn.git.repository import Repository
from spwn.git.status import status
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session
from spwn.store.sessions import SessionRow


class Overlap(Model):
    terminal_id: str
    title: str
    files: list[str]


class MergeStatus(Model):
    branch: str | None
    base_branch: str | None
    mid_turn: bool
    head: str | None = None
    base: str | None = None
    ahead: int = 0
    behind: int = 0
    changed_files: list[str] = []  # noqa: RUF012 (pydantic copies defaults)
    conflicts: list[str] = []  # noqa: RUF012
    preview_unavailable: str | None = None
    uncommitted: bool = False
    will_fast_forward: bool = False
    sync_conflicts: list[str] = []  # noqa: RUF012
    overlaps: list[Overlap] = []  # noqa: RUF012
    merge_path: list[str] = []  # noqa: RUF012
    blocker: str | None = None
    human_blockers: list[str] = []  # noqa: RUF012


async def merge_status(session: Session, principal: Principal) -> MergeStatus:
    row, shared = session.row, session.desk.shared
    found = MergeStatus(branch=row.branch, base_branch=row.base_branch, mid_turn=session.mid_turn)
    repository = await shared.repository(principal) if row.branch else None
    try:
        head, base, tips = await ends(row, shared.git(principal), "spwn/")
    except SpwnError as error:
        found.blocker = error.message
        return found
    assert repository and row.base_branch
    found.head, found.base = head, base.commit
    others = shared.table.branches_in(row.project)
    found.merge_path = _path_from(row.base_branch, {other.branch: other.base_branch for other in others})
    found.blocker = landing.being_rewritten(repository.common_dir, row.base_branch)
    rivals = {
        other: tips[other.branch].commit
        for other in others
        if other.base_branch == row.base_branch and other.branch in tips
    }
    *_, changed = await asyncio.gather(
        _look_at_worktree(found, repository.git.in_worktree(Path(row.cwd))),
        _look_at_landing(found, repository, head, base),
        repository.comparisons.changed_files(repository.git, base.commit, {head, *rivals.values()}),
    )
    own = changed.get(head, frozenset())
    found.changed_files = sorted(own)
    found.overlaps = [
        Overlap(terminal_id=other.id, title=other.title, files=sorted(both))
        for other, tip in rivals.items()
        if other.id != row.id and (both := own & changed.get(tip, frozenset()))
    ]
    return found


async def diff(session: Session, principal: Principal) -> str:
    """Its own work, with what is not yet committed."""
    row, git = session.row, session.desk.shared.git(principal)
    branch = branch_of(row)
    base = (await ends(row, git))[1].commit if row.base_branch else row.base_commit
    worktree, head = git.in_worktree(Path(row.cwd)), f"refs/heads/{branch}"
    if worktree.folder.is_dir() and not conflicts.merge_head(worktree.folder):
        head, _ = await snapshot(worktree, "A snapshot for a diff")
    options = ("--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")
    # A session that was cut from a fetched base has not written what the local one lacks.
    upstream = await git("for-each-ref", "--format=%(objectname)", f"refs/remotes/*/{row.base_branch}")
    start = await git("merge-base", head, str(base), *upstream.split())
    shown = await git("-c", "core.quotePath=false", "diff", *options, start, head)
    return shown.encode(errors="surrogateescape").decode(errors="replace") + "\n" * bool(shown)


def branch_of(row: SessionRow) -> str:
    if not row.branch:
        raise SpwnError("invalid", f"session {row.id[:8]} has no branch")
    return row.branch


async def ends(row: SessionRow, git: Git, *also: str) -> tuple[str, Tip, dict[str, Tip]]:
    """The session's last commit, its base's, and the tips of the branches in `also`, all from one moment."""
    branch = branch_of(row)
    if not row.base_branch:
        raise SpwnError("invalid", f"session {row.id[:8]} was cut from a commit and not a branch, so it has no base")
    tips = await comparing.tips(git, branch, row.base_branch, *also)
    if branch not in tips:
        raise SpwnError("git", f"the branch {branch} no longer exists")
    return tips[branch].commit, await comparing.base_tip(git, row.base_branch, tips), tips


async def _look_at_worktree(found: MergeStatus, git: Git) -> None:
    if git.folder.is_dir():
        state, theirs = await status(git), conflicts.merge_head(git.folder)
        found.uncommitted = bool(theirs) or await is_uncommitted_work(git, state.changes)
        still_open = await conflicts.still_open(git, state)
        found.sync_conflicts = sorted({*found.sync_conflicts, *still_open})


async def _look_at_landing(found: MergeStatus, repository: Repository, head: str, base: Tip) -> None:
    git, result = repository.git, head
    found.behind, found.ahead, marked = await repository.divergence(base.commit, head)
    found.sync_conflicts = sorted({*found.sync_conflicts, *marked})
    found.will_fast_forward = bool(found.ahead and not found.behind)
    if not found.ahead:
        return
    if found.behind:
        try:
            result, found.conflicts = await comparing.preview(git, base.commit, head)
        except SpwnError as error:
            found.preview_unavailable = error.message
            return
    if base.checkout and base.checkout.is_dir():
        found.human_blockers = await comparing.blockers(git, base.checkout, base.commit, result)


def _path_from(base: str, bases: dict[str, str | None]) -> list[str]:
    """The base, and then its own base for as long as it is another session's branch."""
    path = [base]
    while (above := bases.get(path[-1])) and above not in path:
        path.append(above)
    return path
