"""Merges a base into a session's worktree, and takes that back."""

import re

from spwn.git import conflicts, rollback
from spwn.git.command import Git, failure
from spwn.git.commits import committing, snapshot
from spwn.git.status import status

_REPLAYED = re.compile(rb"^(?:Resolved|Staged) '(.+)' using previous resolution", re.MULTILINE)


async def merge_in(git: Git, head: str, commit: str, message: str, *, sign: bool) -> list[str] | None:
    """None if it merged. Otherwise the merge is left open, and this gives the files that rerere has resolved."""
    arguments = ("--ff", "--commit", "--strategy=ort", "--no-edit", "--no-autostash", "--no-verify-signatures")
    rollback.begin(note := conflicts.sync_note(git.folder), git.folder, head, commit)
    merged = await committing(git, "merge", *arguments, "-m", message, commit, sign=sign)
    if merged.code == 0:
        note.unlink()
        return None
    if conflicts.merge_head(git.folder):
        replayed = [path.decode(errors="replace") for path in _REPLAYED.findall(merged.stderr + merged.stdout)]
        if replayed or any(change.unmerged for change in (await status(git)).changes):
            note.unlink()
            return replayed
    await git("merge", "--quit")  # it may be the commit that failed, and --abort could itself be cut short
    await rollback.after_failure(note, git, merged)
    raise failure(("merge",), merged)


async def abort(git: Git, ref: str) -> None:
    """Whatever has been done towards resolving the merge is first saved as `ref`."""
    saved, _ = await snapshot(git, "Save the work on a sync that was aborted")
    await git("update-ref", "--create-reflog", ref, saved)
    if (await git.attempt("merge", "--abort")).code != 0:  # as when a file that merged cleanly has been edited since
        await git("reset", "-q", "--hard")
