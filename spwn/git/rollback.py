"""`git merge` writes files before it moves the branch. Cut short, as by a full disk, they look like somebody's work.

So each merge is first noted in a file. A note that is still there says what to take back, to any later server too.
"""

import contextlib
import os
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.git import comparing
from spwn.git.command import Git
from spwn.git.status import status
from spwn.processes import Finished


def begin(note: Path, checkout: Path, head: str, incoming: str) -> None:
    try:
        note.write_bytes(os.fsencode(f"{checkout}\0{head}\0{incoming}\0"))
    except OSError as error:
        raise SpwnError("git", f"cannot write {note}: {error.strerror}") from None


async def after_failure(note: Path, git: Git, merge: Finished) -> None:
    if b"would be overwritten" in merge.stderr:  # git wrote nothing, and the files that it names are not ours
        note.unlink(missing_ok=True)
    with contextlib.suppress(SpwnError):
        await roll_back(note, git)


async def roll_back(note: Path, git: Git) -> None:
    """If it fails, the note is kept."""
    if not note.exists():
        return
    match os.fsdecode(note.read_bytes()).split("\0"):
        case [checkout, head, incoming, ""] if Path(checkout).is_dir():
            await _restore(git.in_worktree(Path(checkout)), head, incoming)
    note.unlink(missing_ok=True)


async def _restore(git: Git, head: str, incoming: str) -> None:
    found = await status(git)
    if found.head != head or await git.commit_of("MERGE_HEAD"):  # which git writes only after the last file
        return
    result, _ = await comparing.preview(git, "HEAD", incoming)  # by these names, its markers are the merge's own
    touched = set((await git("diff-tree", "-r", "-z", "--no-renames", "--name-only", head, result)).split("\0"))
    ours = [each for each in found.changes if each.path in touched and await _was_written_from(git, result, each.path)]
    for change in ours:
        if change.state == "??":
            (git.folder / change.path).unlink()
    if paths := "\0".join(change.path for change in ours if change.state != "??"):
        await git("restore", "--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul", input=paths)


async def _was_written_from(git: Git, tree: str, path: str) -> bool:
    """Whether the file is that tree's, or as much of it as there was room for."""
    file, written = git.folder / path, b""
    with contextlib.suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError):
        written = bytes(file.readlink()) if file.is_symlink() else file.read_bytes()
    return (await git.attempt("cat-file", "--filters", f"{tree}:{path}")).stdout.startswith(written)
