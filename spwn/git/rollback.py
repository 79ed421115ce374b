"""This module undoes a `git merge` that was cut short, as by a full disk or a crash.

Git writes a merge's files before it moves the branch, so the files of an interrupted merge look like someone's
uncommitted work. Each merge is therefore first recorded in a file, its note. A note that is still there afterwards says
what to undo, even to a server that starts later.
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
    """Writes the note for a merge of `incoming` into `checkout`, which is at the commit `head`."""
    try:
        note.write_bytes(os.fsencode(f"{checkout}\0{head}\0{incoming}\0"))
    except OSError as error:
        raise SpwnError("git", f"cannot write {note}: {error.strerror}") from None


async def after_failure(note: Path, git: Git, merge: Finished) -> None:
    """Tries to roll back a merge that has just failed. If it cannot, the note is kept for a later try."""
    # Git has written nothing, and the files that it names are someone else's work.
    if b"would be overwritten" in merge.stderr:
        note.unlink(missing_ok=True)
    with contextlib.suppress(SpwnError):
        await roll_back(note, git)


async def roll_back(note: Path, git: Git) -> None:
    """Undoes the merge that `note` records, if there is such a note, and deletes the note unless undoing fails."""
    if not note.exists():
        return
    match os.fsdecode(note.read_bytes()).split("\0"):
        case [checkout, head, incoming, ""] if Path(checkout).is_dir():
            await _restore(git.in_worktree(Path(checkout)), head, incoming)
    note.unlink(missing_ok=True)


async def _restore(git: Git, head: str, incoming: str) -> None:
    """Puts back the files that an interrupted merge wrote, and leaves every other change alone."""
    found = await status(git)
    # Git moves HEAD, or writes MERGE_HEAD, only after the last file, so such a merge was not cut short.
    if found.head != head or await git.commit_of("MERGE_HEAD"):
        return
    # Conflict markers hold the sides' names, so the preview uses the same names as the merge did.
    result, _ = await comparing.preview(git, "HEAD", incoming)
    touched = set((await git("diff-tree", "-r", "-z", "--no-renames", "--name-only", head, result)).split("\0"))
    ours = [each for each in found.changes if each.path in touched and await _was_written_from(git, result, each.path)]
    for change in ours:
        if change.state == "??":
            (git.folder / change.path).unlink()
    if paths := "\0".join(change.path for change in ours if change.state != "??"):
        await git("restore", "--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul", input=paths)


async def _was_written_from(git: Git, tree: str, path: str) -> bool:
    """Returns whether a file holds its content in `tree`, or only the start of that, as after a full disk."""
    file, written = git.folder / path, b""
    with contextlib.suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError):
        written = bytes(file.readlink()) if file.is_symlink() else file.read_bytes()
    return (await git.attempt("cat-file", "--filters", f"{tree}:{path}")).stdout.startswith(written)
