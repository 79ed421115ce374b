"""Undoes a `git merge` that was cut short, as by a full disk or a crash.

Git writes a merge's files before it moves the branch, so the files of an interrupted merge look like someone's
uncommitted work. Each merge is therefore first recorded in a file, its note. A note that is still there afterwards says
what to undo, even to a server that starts later.

A person may edit those files in between. So a file is put back only if it is exactly what the merge brings, which loses
nothing, or if it is truncated and has not been touched since git wrote it.
"""

import contextlib
import json
import os
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.files import stamp
from spwn.git import comparing, listing
from spwn.git.command import Git
from spwn.git.preparation import take_back
from spwn.git.status import status
from spwn.processes import Finished

_INDEX = ".git/index"
_ORPHANED_MERGE_NS = 30 * 10**9  # how long a merge is taken to have gone on writing after its server died


def begin(note: Path, checkout: Path, head: str, incoming: str) -> None:
    """Writes the note for a merge of `incoming` into `checkout`, which is at the commit `head`."""
    try:
        _stamps_of(note).unlink(missing_ok=True)
        note.write_bytes(os.fsencode(f"{checkout}\0{head}\0{incoming}\0"))
    except OSError as error:
        raise SpwnError("git", f"cannot write {note}: {error.strerror}") from None


async def after_failure(note: Path, git: Git, merge: Finished) -> None:
    """Tries to roll back a merge that has just failed. If it cannot, the note is kept for a later try."""
    # Git has written nothing, and the files that it names are someone else's work.
    if b"would be overwritten" in merge.stderr:
        note.unlink(missing_ok=True)
    with contextlib.suppress(SpwnError):
        await roll_back(note, git, is_fresh=True)


async def roll_back(note: Path, git: Git, *, is_fresh: bool = False) -> None:
    """Undoes the merge that `note` records, if there is such a note, and deletes the note unless undoing fails.

    `is_fresh` says that the merge has only just ended, so that nobody can have edited its files.
    """
    if not note.exists():
        return
    match os.fsdecode(note.read_bytes()).split("\0"):
        case [checkout, head, incoming, ""] if Path(checkout).is_dir():
            await _restore(git.in_worktree(Path(checkout)), note, head, incoming, is_fresh=is_fresh)
    note.unlink(missing_ok=True)
    _stamps_of(note).unlink(missing_ok=True)


async def _restore(git: Git, note: Path, head: str, incoming: str, *, is_fresh: bool) -> None:
    """Puts back the files that an interrupted merge wrote, and leaves every other change alone."""
    found = await status(git)
    # Git moves HEAD, or writes MERGE_HEAD, only after the last file, so such a merge was not cut short.
    if found.head != head or await git.commit_of("MERGE_HEAD"):
        return
    # Conflict markers hold the sides' names, so the preview uses the same names as the merge did.
    result, _ = await comparing.preview(git, "HEAD", incoming)
    touched = set(await listing.differing(git, head, result))
    stamps, ours = _read_stamps(note), []
    is_fast_forward = await git.succeeds("merge-base", "--is-ancestor", head, incoming)
    may_be_cut_short = not (is_fast_forward and _index_is_newer_than(git, note))
    for change in (each for each in found.changes if each.path in touched):
        written, whole = _content(git.folder / change.path), await _content_in(git, result, change.path)
        is_cut_short = not written or (whole or b"").startswith(written)
        if stamps is not None and not is_fresh:
            is_ours = stamps.get(change.path) == stamp(git.folder / change.path)
            is_ours &= written is not None or stamps.get(_INDEX) == _index_stamp(git)
        else:  # the server died, or the disk was too full to save the stamps, so only file times are known
            is_from_then = _changed_at(git.folder / change.path) < note.stat().st_mtime_ns + _ORPHANED_MERGE_NS
            is_ours = written == whole or (is_cut_short and (is_fresh or (may_be_cut_short and is_from_then)))
        if is_ours:
            ours.append(change)
    try:
        await take_back(git, ours)
    except SpwnError:
        left = {change.path: stamp(git.folder / change.path) for change in ours}
        with contextlib.suppress(OSError):
            _stamps_of(note).write_text(json.dumps({**left, _INDEX: _index_stamp(git)}))
        raise


def _index_is_newer_than(git: Git, note: Path) -> bool:
    """Returns whether someone has used git since the note. An interrupted fast-forward never writes the index."""
    return (git.git_dir / "index").stat().st_mtime_ns > note.stat().st_mtime_ns


def _changed_at(file: Path) -> int:
    """Returns when a file was last changed or, if it is gone, when its nearest existing parent was."""
    return next(each for each in (file, *file.parents) if os.path.lexists(each)).lstat().st_ctime_ns


def _stamps_of(note: Path) -> Path:
    """Returns the path of the file that has the stamps of what a rollback failed to put back."""
    return note.with_name(f"{note.name}-left")


def _read_stamps(note: Path) -> dict[str, str] | None:
    with contextlib.suppress(OSError, ValueError):
        return dict(json.loads(_stamps_of(note).read_bytes()))
    return None


def _index_stamp(git: Git) -> str:
    return stamp(git.git_dir / "index")


def _content(file: Path) -> bytes | None:
    if file.is_symlink():
        return bytes(file.readlink())
    return file.read_bytes() if file.is_file() else None


async def _content_in(git: Git, tree: str, path: str) -> bytes | None:
    found = await git.attempt("cat-file", "--filters", f"{tree}:{path}")
    return found.stdout if found.code == 0 else None
