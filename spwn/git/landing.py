"""Lands work by moving a base branch forward.

The base may be checked out in a person's own folder. Their staged, unstaged and untracked files are never touched.
"""

import asyncio
from dataclasses import replace
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.git import activity, comparing, conflicts, rollback
from spwn.git.command import Git
from spwn.git.commits import commit_tree
from spwn.git.comparing import Tip
from spwn.git.repository import Repository

_LOCKED_RETRY_SECONDS = (0.05, 0.2, 0.5, 1)  # editors often hold the index's lock for a moment


async def merged(
    repository: Repository, base: str, head: str, message: str, *, sign: bool, may_fast_forward: bool = True
) -> str:
    """Returns the commit that the base should move to in order to land `head`, making a merge commit if one is needed.

    The result is `base` itself if there is nothing to land. A conflict raises an error with the code `conflict`.
    """
    git, (behind, ahead, _) = repository.git, await repository.divergence(base, head)
    if not ahead:
        return base
    if not behind and may_fast_forward:
        return head
    tree, files = await comparing.preview(git, base, head)
    if files:
        raise SpwnError("conflict", f"it conflicts with its base in {', '.join(files)}: sync it first", files=files)
    return await commit_tree(git, tree, [base, head], message, sign=sign)


async def require_free(repository: Repository, branch: str, tip: Tip, result: str, there: Git) -> None:
    """Raises `base-busy` if moving `branch` to `result` would disturb someone's work. `there` runs in its checkout."""
    if why := activity.why_busy(repository.common_dir, branch, tip.checkout):
        raise SpwnError("base-busy", why)
    if not (tip.checkout and tip.checkout.is_dir()):
        return
    await rollback.roll_back(_note_for(repository, there), there)
    files, is_committing = await asyncio.gather(
        comparing.blockers(there, tip.commit, result), activity.is_committing(there.folder)
    )
    if is_committing:
        raise SpwnError("base-busy", f"`git commit` is running in {there.folder}")
    if files:
        why = f"landing would touch uncommitted work in {there.folder}: {', '.join(files)}. Commit or stash it first"
        raise SpwnError("base-busy", why, files=files)


async def advance(repository: Repository, branch: str, tip: Tip, result: str, there: Git) -> bool:
    """Moves `branch` from `tip` to `result`. If it is checked out, `there` runs in that checkout and updates it too.

    Returns False if someone else has moved the branch first. Raises `base-busy` if it cannot be moved just now.
    """
    git = repository.git
    await require_free(repository, branch, tip, result, there)
    if tip.checkout and tip.checkout.is_dir():
        output = await _advance_checkout(repository, branch, tip.commit, there, result)
    else:
        old = tip.commit if tip.exists else ""
        moved = await git.attempt("update-ref", "-m", "spwn: land", f"refs/heads/{branch}", result, old)
        output = None if moved.code == 0 else moved.stderr.decode(errors="replace")
    if output is None:
        return True
    if await git.commit_of(f"refs/heads/{branch}") not in (tip.commit, None):
        return False
    raise SpwnError("base-busy", f"{branch} cannot be moved just now: {output.strip()}")


async def _advance_checkout(repository: Repository, branch: str, base: str, there: Git, result: str) -> str | None:
    """Fast-forwards the checkout of `branch` to `result`. Returns None if that worked, and otherwise why it did not."""
    checkout, note = there.folder, _note_for(repository, there)
    # The merge must be allowed to finish: if it were cut short, a person's checkout would be left half updated.
    there = replace(there, launcher=there.launcher.scope(must_finish=True))
    for pause in (*_LOCKED_RETRY_SECONDS, 0):
        if (await there.attempt("symbolic-ref", "-q", "HEAD")).stdout.strip() != f"refs/heads/{branch}".encode():
            return f"{checkout} has just left it"
        rollback.begin(note, checkout, base, result)
        moved = await there.attempt(
            *("-c", f"branch.{branch}.mergeOptions=", "merge", "-q", "--ff-only", "--no-autostash"),
            *("--no-overwrite-ignore", "--no-verify-signatures", result),
        )
        if moved.code != 0 and b"index.lock': File exists" not in moved.stderr:
            await rollback.after_failure(note, there, moved)
            break
        note.unlink(missing_ok=True)
        if moved.code == 0:
            return None
        await asyncio.sleep(pause)
    return moved.stderr.decode(errors="replace")


def _note_for(repository: Repository, there: Git) -> Path:
    """Returns the path of the rollback note for a landing in the checkout of `there`.

    Only a confined session's own git may undo a merge in its worktree, so such a checkout uses the session's note.
    """
    return conflicts.sync_note(there.folder) if there.confined else repository.landing_note
