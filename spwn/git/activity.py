"""Detects git operations that someone else has in progress, and clears lock files that a killed git left.

spwn shares a repository with people and their editors. Moving a branch in the middle of their rebase, merge or commit
would break it.
"""

import asyncio
import contextlib
import os
from pathlib import Path

from spwn.core.checkouts import git_dir_of
from spwn.core.files import is_behind_a_link
from spwn.git.command import Git

_UNFINISHED = {
    "rebase-apply/applying": "`git am`",
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "sequencer": "a cherry-pick or a revert",
}
_ALSO_UNFINISHED = {"rebase-merge": "a rebase", "rebase-apply": "a rebase", "BISECT_LOG": "a bisection"}
_RETRY_SECONDS = (0.05, 0.2, 0.5)


def why_busy(common_dir: Path, branch: str, checkout: Path | None) -> str | None:
    """Returns why moving `branch` would break an operation that a person has begun, or None if it would not.

    During a rebase the branch looks as if it were checked out nowhere, and `--update-refs` rewrites other branches too.
    Git does neither to a branch that is checked out, so rebases are looked for only when there is no `checkout`.
    """
    for name in () if checkout else ("rebase-*/head-name", "rebase-*/update-refs"):
        for file in (*common_dir.glob(name), *common_dir.glob(f"worktrees/*/{name}")):
            with contextlib.suppress(FileNotFoundError):
                if f"refs/heads/{branch}" in os.fsdecode(file.read_bytes()).split():
                    return f"{branch} is being rebased"
    if checkout:
        git_dir = git_dir_of(checkout)
        for name, what in _UNFINISHED.items():
            if (git_dir / name).exists():
                return f"{what} is unfinished in {checkout}"
    return None


def unfinished_in(git_dir: Path) -> str | None:
    """Names the unfinished operation, such as "a rebase", in the worktree that has this git folder, if there is one."""
    return next((what for name, what in (_UNFINISHED | _ALSO_UNFINISHED).items() if (git_dir / name).exists()), None)


async def is_committing(checkout: Path) -> bool:
    """Returns whether `git commit` is running in `checkout`.

    While its editor is open, it holds no lock to show that.
    """
    return any("commit" in command for command in await asyncio.to_thread(_git_commands_in, checkout))


async def clear_stale_locks(git: Git, branch: str) -> None:
    """Removes the locks that a killed git has left for one of spwn's own worktrees, once no git is running there."""
    worktree, git_dir = git.folder, git_dir_of(git.folder)
    names = ("index.lock", "HEAD.lock", f"refs/heads/{branch}.lock")
    locks = [git_dir / names[0], git_dir / names[1], git_dir.parent.parent / names[2]]
    if git.confined:
        locks += [git.git_dir / name for name in names if not is_behind_a_link(git.git_dir, name)]
    for pause in _RETRY_SECONDS:
        if not (left := [lock for lock in locks if lock.is_file()]):
            return
        if not await asyncio.to_thread(_is_any_held, worktree, left):
            for lock in left:
                lock.unlink(missing_ok=True)
            return
        await asyncio.sleep(pause)


def _git_commands_in(folder: Path) -> list[list[str]]:
    """Returns the command line of each git that runs in a checkout. Git always changes to the top of its work tree."""
    import psutil

    commands = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.name() == "git" and folder.samefile(process.cwd()):
                commands.append(process.cmdline())
    return commands


def _is_any_held(worktree: Path, locks: list[Path]) -> bool:
    """Returns whether a process may still be using one of the lock files.

    Git closes a lock file long before it releases the lock, so any running git counts. An editor's git library keeps
    the file open instead.
    """
    import psutil

    wanted = {str(lock.resolve()) for lock in locks}
    if any("fsmonitor--daemon" not in command for command in _git_commands_in(worktree)):
        return True
    return any(
        file.path in wanted for each in psutil.process_iter(["open_files"]) for file in each.info["open_files"] or []
    )
