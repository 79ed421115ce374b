"""This module saves the work that would otherwise be lost when a session's worktree and branch are deleted."""

import asyncio
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from spwn.git.command import Git
from spwn.git.commits import commit_tree, snapshot

_REPORT_IF_IT_HAS_WORK = (
    'test -z "$(git status --porcelain; git rev-list -1 --all --not --remotes --tags)"'
    ' || { printf "%s\\n" "$sm_path"; git rev-parse --absolute-git-dir; }'
)


class Rescued(NamedTuple):
    """This is what `rescue` saved: the recovery ref, if one was needed, and the paths put in the recovery folder."""

    ref: str | None
    moved: list[str]


async def rescue(project: Git, worktree: Path, branch: str, ref: str, recovered: Path) -> Rescued:
    """Saves a session's unmerged work, committed or not, under `ref`.

    Files that no commit may hold, and submodules with work of their own, are put in the folder `recovered`. The
    worktree itself is left as it is, since its hooks have yet to run.
    """
    tips = [await project.commit_of(f"refs/heads/{branch}"), await project.commit_of(ref)]
    held_back: list[str] = []
    submodules: dict[str, Path] = {}
    if (worktree / ".git").exists():
        git = project.in_worktree(worktree)
        files, held_back = await snapshot(git, "Save a deleted session's uncommitted work")
        tips.insert(0, files)
        submodules = await _submodules_with_work(git)
    elif worktree.is_dir():  # git no longer knows the folder, so all of it is kept
        held_back = [path.name for path in worktree.iterdir()]
    unmerged = [tip for tip in dict.fromkeys(tips) if tip and await _is_unmerged(project, tip)]
    if unmerged:
        await project("update-ref", ref, await _join(project, unmerged))
    moved = sorted({*held_back, *submodules})
    for path in moved:
        await asyncio.to_thread(_link_tree, worktree / path, recovered / path)
    for path, git_dir in submodules.items():
        (recovered / path / ".git").unlink()
        await asyncio.to_thread(_link_tree, git_dir, recovered / path / ".git")
        await project.attempt("config", "--file", str(recovered / path / ".git" / "config"), "--unset", "core.worktree")
    return Rescued(ref if unmerged else None, moved)


async def _submodules_with_work(git: Git) -> dict[str, Path]:
    """Returns the git folder of each submodule that has uncommitted or unpushed work, by the submodule's path.

    Those folders are inside the worktree's own git folder, and would be deleted with it.
    """
    if not (git.folder / ".gitmodules").exists():
        return {}
    listed = (await git("submodule", "--quiet", "foreach", _REPORT_IF_IT_HAS_WORK)).splitlines()
    found = dict(zip(listed[::2], map(Path, listed[1::2]), strict=True))
    return {path: git_dir for path, git_dir in found.items() if (git.folder / path / ".git").is_file()}


async def _is_unmerged(git: Git, tip: str) -> bool:
    """Returns whether `tip` has commits that are on no branch, other than sessions' branches.

    Another session's branch does not count, since it may be about to be deleted too.
    """
    return bool(await git("rev-list", "-1", tip, "--not", "--exclude=spwn/*", "--branches"))


async def _join(git: Git, tips: list[str]) -> str:
    """Returns one commit from which all of `tips` can be reached, and which has the files of the first."""
    independent = (await git("merge-base", "--independent", *tips)).split()
    if independent == tips[:1]:
        return tips[0]
    return await commit_tree(git, f"{tips[0]}^{{tree}}", tips, "Save a deleted session's commits", sign=False)


def _link_tree(source: Path, destination: Path) -> None:
    """Copies a file or a folder by hard links, which cost nothing even for a huge file.

    That usually works, since both paths are in `SPWN_HOME`.
    """
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, destination, symlinks=True, copy_function=_link, dirs_exist_ok=True)
    else:
        _link(source, destination)


def _link(source: str | Path, destination: str | Path) -> None:
    Path(destination).unlink(missing_ok=True)
    try:
        os.link(source, destination, follow_symlinks=False)
    except OSError:  # the two paths are on different file systems after all
        shutil.copy2(source, destination, follow_symlinks=False)
