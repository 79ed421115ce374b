"""Works out which of a merge's conflicts are still unresolved.

Git cannot say: it counts a conflict as resolved once the file is staged, even with the markers still in it.
"""

import asyncio
import contextlib
import os
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from spwn.core.checkouts import git_dir_of
from spwn.core.files import open_within
from spwn.git.command import Git, path_within, text
from spwn.git.status import Status

_LARGEST_INDEX = 1 << 28
_OPEN_CONFLICTS = "spwn-conflicts"
_MARKER = re.compile(rb"^(?:(<{7,}|>{7,}|\|{7,})(?: .*)?|(={7}))\r?$", re.MULTILINE)


def merge_head(worktree: Path) -> str | None:
    """Returns the commit that an open merge brings in, or None if no merge is open.

    It reads git's file directly, since most turns have no merge and starting a process is slow.
    """
    return next(iter(_read(worktree, "MERGE_HEAD").split()), None)


def may_have_any(worktree: Path) -> bool:
    """Returns whether a worktree may have conflicts: a merge is open, or `still_open` last found some."""
    return bool(merge_head(worktree) or _read(worktree, _OPEN_CONFLICTS))


def sync_note(worktree: Path) -> Path:
    """Returns the path of the rollback note for a merge into this worktree (see `rollback.py`)."""
    return git_dir_of(worktree) / "spwn-sync"


async def staged_resolutions(git: Git) -> set[str]:
    """Returns the paths that were in conflict until they were staged, after a merge, a cherry-pick or a stash."""
    with contextlib.suppress(OSError), open_within(git.git_dir, "index") as index:
        # REUC is the index's extension that records resolved conflicts.
        if (size := os.fstat(index.fileno()).st_size) < _LARGEST_INDEX and b"REUC" not in index.read(size):
            return set()
    entries = (await git("ls-files", "-z", "--resolve-undo")).split("\0")
    return {path_within(entry.partition("\t")[2]) for entry in entries if entry}


async def still_open(git: Git, found: Status, staged: Collection[str] = ()) -> list[str]:
    """Returns the paths whose conflicts are unresolved.

    Those are the files that still have markers, and the conflicts that never had markers and have not been touched. The
    paths are also saved beside the index, because `git reset` makes git forget them but leaves their markers.
    """
    unmerged = {change.path for change in found.changes if change.unmerged}
    noted = list(filter(None, _read(git.folder, _OPEN_CONFLICTS).split("\0")))
    sides = [found.head, merge_head(git.folder) or found.head]
    paths = [
        path
        for path in sorted({*unmerged, *staged, *noted})
        if await _has_new_markers(git, path, await asyncio.to_thread(_content, git.folder, path), sides)
        or (path in unmerged and await _is_untouched(git, path))
    ]
    if paths != noted:
        (git_dir_of(git.folder) / _OPEN_CONFLICTS).write_bytes(os.fsencode("\0".join(paths)))
    return paths


async def committed_markers(git: Git, base: str, head: str, merges: list[list[str]]) -> list[str]:
    """Returns the files in which an agent has committed conflict markers, by concluding a merge itself.

    Each of `merges` is a merge commit followed by its parents. A file counts only if `head` still has the markers.
    """
    if not merges:
        return []
    suspects = await git("diff", "-z", "--name-only", "--no-renames", "-G^(<{7}|>{7})", f"{base}...{head}")
    found = []
    for path in filter(None, suspects.split("\0")):
        for merge, *parents in merges:
            if all(
                [await _has_new_markers(git, path, await _blob(git, each, path), parents[:2]) for each in (merge, head)]
            ):
                found.append(path)
                break
    return found


async def _has_new_markers(git: Git, path: str, content: bytes, sides: list[str]) -> bool:
    """Returns whether `content` has more conflict markers than the two `sides` of the merge account for.

    Finding a marker is not enough, since a test's fixture or a heading's underline can look like one.
    """
    if not (count := _markers(content)):
        return False
    ancestor = text(await git.attempt("merge-base", *sides)) or sides[0]
    ours, theirs, common = [_markers(await _blob(git, commit, path)) for commit in (*sides, ancestor)]
    return any(n > max(ours[kind], theirs[kind], ours[kind] + theirs[kind] - common[kind]) for kind, n in count.items())


async def _is_untouched(git: Git, path: str) -> bool:
    """Returns whether a conflicted path is still as the merge left it, which git records as the tree AUTO_MERGE."""
    file = git.folder / path
    left = text(await git.attempt("rev-parse", "-q", "--verify", f"AUTO_MERGE:{path}"))
    if file.is_symlink():
        return bytes(file.readlink()) == await _blob(git, "AUTO_MERGE", path) or not left
    if not file.is_file():
        return file.exists() or not left  # a submodule's conflict is resolved only by staging it
    can_tell = await git.succeeds("rev-parse", "-q", "--verify", "AUTO_MERGE")
    return not can_tell or left == await git("hash-object", "--", path)


def _read(worktree: Path, name: str) -> str:
    try:
        return os.fsdecode((git_dir_of(worktree) / name).read_bytes())
    except OSError:
        return ""


def _markers(content: bytes) -> Counter[bytes]:
    return Counter((found[1] or found[2])[:1] for found in _MARKER.finditer(content))


async def _blob(git: Git, commit: str, path: str) -> bytes:
    return (await git.attempt("cat-file", "blob", f"{commit}:{path}")).stdout


def _content(top: Path, path: str) -> bytes:
    """Returns the bytes of a text file. Anything else gives no bytes, since git puts markers only in text files."""
    with contextlib.suppress(OSError), open_within(top, path) as file:
        return b"" if b"\0" in (start := file.read(8000)) else start + file.read()
    return b""
