"""This module finds the work in a worktree that `git status` does not show, and that no commit would keep."""

import asyncio
import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from spwn.git import listing, submodules
from spwn.git.command import Git
from spwn.git.status import status

CACHES = {
    *("node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox", ".gradle"),
    *(".next", ".nuxt", ".turbo", ".parcel-cache", ".svelte-kit", ".dart_tool", ".terraform", ".DS_Store"),
}
MARKS_OF_A_CACHE = ("CACHEDIR.TAG", "pyvenv.cfg")


async def loose_work(git: Git, since_ns: int) -> list[str]:
    """Returns the paths of such work. Of ignored files, those count that were written since `since_ns`, caches aside.

    The rest are repositories inside this one, and edits that git has been told to overlook.
    """
    found, entries = await asyncio.gather(status(git, with_ignored=True), listing.in_index(git))
    unseen = [*found.ignored, *(change.path for change in found.changes if change.path.endswith("/"))]
    paths = await asyncio.to_thread(lambda: list(_written_since(git.folder, unseen, since_ns)))
    for path, flag, mode, blob, _ in entries:
        if mode == listing.GITLINK:
            paths += [path] * await _has_work(git, path, since_ns)
        elif (flag == "S" or flag.islower()) and (git.folder / path).is_file():
            paths += [path] * (await git("hash-object", "--", path) != blob)
    folders = {each.path.rpartition("/")[0] for each in entries}
    folders = {str(above) for folder in folders for above in (PurePosixPath(folder), *PurePosixPath(folder).parents)}
    return paths + [f"{folder}/.git" for folder in folders - {"."} if os.path.lexists(git.folder / folder / ".git")]


async def _has_work(git: Git, path: str, since_ns: int) -> bool:
    """Returns whether a submodule's folder holds anything that was not put there by filling it."""
    if not submodules.is_filled(git.folder / path):
        return any((git.folder / path).glob("*"))
    inner = git.in_worktree(git.folder / path)
    return bool(
        await inner("rev-list", "-1", "--exclude=refs/tags/*", "--all", "--reflog", "--not", "--remotes")
        or (await status(inner)).changes
        or await loose_work(inner, since_ns)
    )


def _written_since(top: Path, paths: Iterable[str], since_ns: int) -> Iterator[str]:
    """Goes by the time of a file's last change of any kind, which neither `mv` nor `cp -p` can set back. It blocks."""
    for path in (each.rstrip("/") for each in paths):
        entry = top / path
        if not CACHES.isdisjoint(path.split("/")) or path.endswith(".pyc"):
            continue
        if entry.is_symlink() or entry.is_file():
            yield from [path] * (entry.lstat().st_ctime_ns >= since_ns)
        elif entry.is_dir() and not any((entry / mark).exists() for mark in MARKS_OF_A_CACHE):
            inside = list(_written_since(top, (f"{path}/{each.name}" for each in entry.iterdir()), since_ns))
            yield from [path] if inside and submodules.is_filled(entry) else inside
