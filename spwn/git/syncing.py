"""Syncs a session by merging its base into its worktree, and aborts a sync that has conflicts."""

import re
from pathlib import Path

from spwn.core.checkouts import git_dir_of
from spwn.git import conflicts, preparation, rollback
from spwn.git.command import Git, failure
from spwn.git.commits import commit_tree, committing, snapshot
from spwn.git.held_back import SecretScanner
from spwn.git.rescue import keep_files
from spwn.git.status import status
from spwn.git.transfer import fetch_missing

_ABORT_NOTE = "spwn-abort"
_REPLAYED = re.compile(rb"^(?:Resolved|Staged) '(.+)' using previous resolution", re.MULTILINE)


async def merge_in(git: Git, head: str, commit: str, message: str, *, sign: bool) -> list[str] | None:
    """Merges `commit` into a worktree that is at `head`, and returns None if the merge is complete.

    After a conflict the merge is left open, and the result lists the files that git's rerere has already resolved,
    which may be none. After any other failure the merge is rolled back, and git's error is raised.
    """
    arguments = ("--ff", "--commit", "--strategy=ort", "--no-edit", "--no-autostash", "--no-verify-signatures")
    await fetch_missing(git, head, commit)
    await preparation.make_way_for(git, commit)
    rollback.begin(note := conflicts.sync_note(git.folder), git.folder, head, commit)
    merged = await committing(git, "merge", *arguments, "-m", message, commit, sign=sign and not git.confined)
    if merged.code == 0:
        note.unlink()
        if sign and git.confined and await git.commit_of("HEAD") != commit:  # the signing key is outside the sandbox
            tree = await git("rev-parse", "HEAD^{tree}")
            await git("update-ref", "HEAD", await commit_tree(git, tree, [head, commit], message, sign=True))
        return None
    if await git.commit_of("MERGE_HEAD"):
        replayed = [path.decode(errors="replace") for path in _REPLAYED.findall(merged.stderr + merged.stdout)]
        if replayed or any(change.unmerged for change in (await status(git)).changes):
            note.unlink()
            return replayed
    # `--abort` is not used: the commit may be what failed, and an abort could itself be cut short.
    await git("merge", "--quit")
    await rollback.after_failure(note, git, merged)
    raise failure(("merge",), merged)


async def abort(git: Git, ref: str, recovered: Path, scanner: SecretScanner) -> None:
    """Aborts a worktree's open merge, after saving as `ref` whatever has been done towards resolving it.

    What no commit may hold is put in `recovered`. An abort that is cut short is finished by calling this again.
    """
    saved, held_back = await snapshot(git, "Save the work on a sync that was aborted", scanner)
    await git.outside("update-ref", "--create-reflog", ref, saved)
    untracked = {change.path for change in (await status(git)).changes if change.state == "??"} if held_back else set()
    await keep_files(git, [path for path in held_back if path not in untracked], recovered)
    note, is_second_try = git_dir_of(git.folder) / _ABORT_NOTE, is_aborting(git.folder)
    note.touch()
    # Git refuses to abort when, for example, a file that merged cleanly has been edited since.
    if is_second_try or (await git.attempt("merge", "--abort")).code != 0:
        await git("reset", "-q", "--hard")
    note.unlink()


def is_aborting(worktree: Path) -> bool:
    """Returns whether an abort has been cut short, which can leave files half written."""
    return (git_dir_of(worktree) / _ABORT_NOTE).exists()
