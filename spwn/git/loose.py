"""Finds the work in a worktree that no commit would keep, so that it can be saved before the folder is removed."""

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
    """Returns the paths of nested repositories, edits that git is told to overlook, and new ignored files.

    An ignored file counts if it was written since `since_ns` and is not part of a cache.
    """
    found, entries = await asyncio.gather(status(git, with_ignored=True), listing.in_index(git))
    unseen = [*found.ignored, *(change.path for change in found.changes if change.path.endswith("/"))]
    paths = await asyncio.to_thread(lambda: list(_written_since(git.folder, unseen, since_ns)))
    for entry in entries:
        if entry.mode == listing.GITLINK:
            has_work = await _has_work(git, entry.path, since_ns)
        else:
            is_overlooked = entry.is_overlooked and (git.folder / entry.path).is_file()
            has_work = is_overlooked and await git("hash-object", "--", entry.path) != entry.id
        if has_work:
            paths.append(entry.path)
    folders = {each.path.rpartition("/")[0] for each in entries}
    folders = {str(above) for folder in folders for above in (PurePosixPath(folder), *PurePosixPath(folder).parents)}
    return paths + [f"{folder}/.git" for folder in folders - {"."} if os.path.lexists(git.folder / folder / ".git")]


async def _has_work(git: Git, path: str, since_ns: int) -> bool:
    """Returns whether a submodule's folder holds anything beyond what checking it out put there."""
    if not submodules.is_filled(git.folder / path):
        return any((git.folder / path).glob("*"))
    inner = git.in_worktree(git.folder / path)
    return bool(
        await inner("rev-list", "-1", "--exclude=refs/tags/*", "--all", "--reflog", "--not", "--remotes")
        or (await status(inner)).changes
        or await loose_work(inner, since_ns)
    )


def _written_since(top: Path, paths: Iterable[str], since_ns: int) -> Iterator[str]:
    """Yields what has changed under `paths` since `since_ns`. It uses ctime, which `mv` and `cp -p` cannot fake."""
    for path in (each.rstrip("/") for each in paths):
        entry = top / path
        if not CACHES.isdisjoint(path.split("/")) or path.endswith(".pyc"):
            continue
        if entry.is_symlink() or entry.is_file():
            if entry.lstat().st_ctime_ns >= since_ns:
                yield path
        elif entry.is_dir() and not any((entry / mark).exists() for mark in MARKS_OF_A_CACHE):
            inside = list(_written_since(top, (f"{path}/{each.name}" for each in entry.iterdir()), since_ns))
            yield from [path] if inside and submodules.is_filled(entry) else inside
