"""Git updates a checkout's files before its branch. If the disk fills in between, they look like a person's work."""

import contextlib
from pathlib import Path

from spwn.errors import SpwnError
from spwn.git.command import Git
from spwn.git.status import status


class HalfLandings:
    """One repository's, each kept until it can be taken back."""

    def __init__(self) -> None:
        self._left: dict[Path, tuple[Git, str, str]] = {}

    def __bool__(self) -> bool:
        return bool(self._left)

    def add(self, checkout: Git, base: str, result: str) -> None:
        self._left[checkout.folder] = checkout, base, result

    async def take_back(self) -> None:
        while self._left:
            folder, left = self._left.popitem()
            try:
                await _take_back(*left)
            except (SpwnError, OSError):
                if folder.is_dir():
                    self._left[folder] = left
                return


async def _take_back(git: Git, base: str, result: str) -> None:
    found = await status(git)
    if found.head != base:
        return
    touched = set((await git("diff-tree", "-r", "-z", "--no-renames", "--name-only", base, result)).split("\0"))
    ours = [each for each in found.changes if each.path in touched and await _is_from(git, result, each.path)]
    for change in ours:
        if change.state == "??":
            (git.folder / change.path).unlink()
    if paths := "\0".join(change.path for change in ours if change.state != "??"):
        await git("restore", "--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul", input=paths)


async def _is_from(git: Git, commit: str, path: str) -> bool:
    """Whether the file is that commit's, or as much of it as there was room for."""
    file, written = git.folder / path, b""
    with contextlib.suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError):
        written = bytes(file.readlink()) if file.is_symlink() else file.read_bytes()
    return (await git.attempt("cat-file", "--filters", f"{commit}:{path}")).stdout.startswith(written)
