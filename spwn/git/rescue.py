"""Saves what would be lost with a worktree and its branch."""

import asyncio
import shutil
from pathlib import Path
from typing import NamedTuple

from spwn.git.command import Git
from spwn.git.commits import commit_tree, snapshot


class Rescued(NamedTuple):
    ref: str | None
    moved: list[str]


async def rescue(project: Git, worktree: Path, branch: str, ref: str, recovered: Path) -> Rescued:
    """Points `ref` at everything that no other branch has, and moves what no commit may hold into `recovered`."""
    tips = [await project.commit_of(f"refs/heads/{branch}"), await project.commit_of(ref)]
    held_back: list[str] = []
    if (worktree / ".git").exists():
        files, held_back = await snapshot(project.in_worktree(worktree), "Save a deleted session's uncommitted work")
        tips.insert(0, files)
    elif worktree.is_dir():  # git no longer knows the folder, so all of it is kept
        held_back = sorted(path.name for path in worktree.iterdir())
    unmerged = [tip for tip in dict.fromkeys(tips) if tip and await _is_unmerged(project, tip, branch)]
    if unmerged:
        await project("update-ref", ref, await _join(project, unmerged))
    await asyncio.to_thread(_move, held_back, worktree, recovered)
    return Rescued(ref if unmerged else None, held_back)


async def _is_unmerged(git: Git, tip: str, branch: str) -> bool:
    """Other sessions' branches count, since each of those is rescued in its turn."""
    return bool(await git("rev-list", "-1", tip, "--not", f"--exclude={branch}", "--branches"))


async def _join(git: Git, tips: list[str]) -> str:
    """One commit that reaches all of `tips`, with the files of the first."""
    independent = (await git("merge-base", "--independent", *tips)).split()
    if independent == tips[:1]:
        return tips[0]
    return await commit_tree(git, f"{tips[0]}^{{tree}}", tips, "Save a deleted session's commits", sign=False)


def _move(paths: list[str], source: Path, destination: Path) -> None:
    for path in paths:
        (destination / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / path, destination / path)
