"""Squashes a session's work into one commit for a landing, and then moves the session's branch to that commit."""

from spwn.core.checkouts import git_dir_of
from spwn.core.errors import SpwnError
from spwn.git import bases, comparing
from spwn.git.command import Git, text
from spwn.git.commits import commit_tree
from spwn.git.rewinds import SQUASHED_REFS
from spwn.sessions.principal import Principal
from spwn.sessions.worktree import Worktree
from spwn.store.sessions import SessionRow


async def squash_commit(git: Git, row: SessionRow, base: str, merged: str, message: str, *, sign: bool) -> str:
    """Returns a commit on `base` with the tree of `merged`. Work that changes nothing gets no commit of its own.

    Commits that came with a fetched base are the upstream's, so they are not squashed.
    """
    parents = [base]
    if row.upstream_commit:
        upstream = await git("merge-base", row.upstream_commit, merged)
        newest = (await git("merge-base", "--independent", base, upstream)).split()
        parents = sorted(newest, key=lambda commit: commit != base)
    tree, before = (await git("rev-parse", f"{merged}^{{tree}}", f"{parents[0]}^{{tree}}")).split()
    if tree == before and len(parents) == 1:
        await git("update-ref", "--create-reflog", f"refs/spwn/rewritten/{row.short_id}", merged)
        return parents[0]
    commit = await commit_tree(git, tree, parents, message, sign=sign)
    await git("update-ref", SQUASHED_REFS + commit, merged)
    return commit


async def move_branch(
    git: Git, worktree: Worktree, principal: Principal, head: str, merged: str, squashed: str
) -> None:
    """Syncs the worktree from `head` to `merged`, and moves its branch to `squashed`, which has the same files."""
    if head == squashed:
        return
    await require_its_own_checkout(git, worktree, principal)
    if worktree.exists and merged != head:
        await worktree.merge_in(principal, head, merged)
        head = merged
    await git("update-ref", "--create-reflog", "-m", "spwn: squash", f"refs/heads/{worktree.branch}", squashed, head)


async def require_its_own_checkout(git: Git, worktree: Worktree, principal: Principal) -> None:
    branch = worktree.branch
    if worktree.exists:
        async with worktree.site.visit(principal) as visit:
            inside = await visit.git.attempt("symbolic-ref", "-q", "--short", "HEAD")
        outside = await bases.checked_out(git, git_dir_of(worktree.path))
        is_in_place = outside == branch and text(inside) in (branch, f"heads/{branch}")
    else:
        checkout = (await comparing.tips(git, branch))[branch].checkout
        is_in_place = not (checkout and checkout.is_dir())
    if not is_in_place:
        raise SpwnError("conflict", f"{branch} cannot be squashed until it is checked out in {worktree.path}", files=[])
