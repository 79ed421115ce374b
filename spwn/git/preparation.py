"""Records the files that setup hooks made or changed in a new worktree, so that they are not committed as work.

The record is a file in the worktree's git folder. Its modification time says when setup ended.
"""

import asyncio
import contextlib
import hashlib
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from spwn.core.checkouts import git_dir_of
from spwn.core.files import is_behind_a_link, open_within, stamp
from spwn.git import listing
from spwn.git.command import Git
from spwn.git.status import Change, status

_RECORD = "spwn-prepared"


class Prepared(NamedTuple):
    """One path as the hooks left it. Once the path is changed again, it counts as work like any other."""

    stamp: str
    digest: str | None
    blob: str | None

    def describes(self, file: Path) -> bool:
        return self.stamp == stamp(file) or (self.digest is not None and self.digest == _digest(file))


async def record(git: Git, *, had_hooks: bool) -> None:
    changes = (await status(git)).changes if had_hooks else []
    blobs = await _blobs(git, [change.path for change in changes if not change.path.endswith("/")])
    files = {change.path: git.folder / change.path for change in changes}
    prepared = await asyncio.to_thread(
        lambda: {path: Prepared(stamp(each), _digest(each), blobs.get(path)) for path, each in files.items()}
    )
    (file := git_dir_of(git.folder) / _RECORD).write_text(json.dumps(prepared))
    written_at = file.stat().st_mtime_ns
    while had_hooks and file.stat().st_mtime_ns == written_at:  # wait out the clock tick of the hook's last write
        await asyncio.sleep(0.002)
        file.touch()


def recorded(worktree: Path) -> dict[str, Prepared]:
    with contextlib.suppress(OSError, ValueError):
        found = json.loads((git_dir_of(worktree) / _RECORD).read_bytes())
        return {path: Prepared(*fields) for path, fields in found.items()}
    return {}


def ended_at(worktree: Path) -> int:
    """Returns when setup ended, in nanoseconds. With no record it is 0, so that every file counts as work."""
    with contextlib.suppress(OSError):
        return (git_dir_of(worktree) / _RECORD).stat().st_mtime_ns
    return 0


def among(worktree: Path, changes: Sequence[Change]) -> set[Change]:
    """Returns those of `changes` that are still as the hooks left them, even if they have been written again."""
    known = recorded(worktree) if changes else {}
    return {each for each in changes if each.path in known and known[each.path].describes(worktree / each.path)}


async def make_way_for(git: Git, commit: str) -> None:
    """Undoes the hooks' changes to the paths that `commit` changes, or git would refuse to merge it."""
    if recorded(git.folder) and (prepared := among(git.folder, (await status(git)).changes)):
        incoming = set((await git("diff", "-z", "--name-only", "--no-renames", f"HEAD...{commit}")).split("\0"))
        await take_back(git, [change for change in prepared if change.path in incoming])


async def take_back(git: Git, changes: Collection[Change]) -> None:
    """Puts the paths of `changes` back as HEAD has them."""
    for change in changes:
        if change.state == "??" and not is_behind_a_link(git.folder, change.path):
            (git.folder / change.path).unlink(missing_ok=True)
    if paths := "\0".join(change.path for change in changes if change.state != "??"):
        await git("restore", "--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul", input=paths)


@contextlib.asynccontextmanager
async def scratch_index(git: Git, *, copied: bool = False) -> AsyncIterator[Git]:
    """Yields a `Git` with a temporary index, which is empty or a copy of the worktree's."""
    if git.confined:  # the sandbox has its own /tmp, which is discarded with it
        index, own = f"/tmp/spwn-index-{secrets.token_hex(8)}", str(git_dir_of(git.folder) / "index")
        if copied:
            await git.run_program("cp", "-p", own, index)
        yield git.with_env(GIT_INDEX_FILE=index)
        await git.run_program("rm", "-f", index)
        return
    with tempfile.TemporaryDirectory() as scratch:
        if copied:
            with contextlib.suppress(FileNotFoundError):
                shutil.copy2(git_dir_of(git.folder) / "index", scratch)
        yield git.with_env(GIT_INDEX_FILE=os.path.join(scratch, "index"))  # noqa: PTH118


def _digest(file: Path) -> str | None:
    with contextlib.suppress(OSError):
        if file.is_symlink():
            return hashlib.sha256(bytes(file.readlink())).hexdigest()
        with open_within(file.parent, file.name) as content:
            return hashlib.file_digest(content, "sha256").hexdigest()
    return None


async def _blobs(git: Git, paths: list[str]) -> dict[str, str]:
    """Returns the id that each file would have in a commit, without putting its content in the repository."""
    if not paths:
        return {}
    async with scratch_index(git) as temporary:
        await temporary("update-index", "--add", "--remove", "--info-only", "-z", "--stdin", input="\0".join(paths))
        return {each.path: each.id for each in await listing.in_index(temporary)}
