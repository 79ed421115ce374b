"""A prompt's commit, in a checkout that may also hold a person's uncommitted work."""

from dataclasses import replace
from typing import NamedTuple

from spwn.checks.workspace import Baseline, is_work, stamp
from spwn.git.command import Git, failure
from spwn.git.commits import committing, to_hold_back
from spwn.git.status import status


class Committed(NamedTuple):
    commit: str | None
    left_out: list[str]
    """What the prompt changed, and is not in the commit."""


async def commit_own(git: Git, before: Baseline, message: str, *, sign: bool) -> Committed:
    """Takes only paths that were clean before the prompt. The checkout is a person's own, so its hooks run."""
    changes = (await status(git)).changes
    own = [change for change in changes if change.path not in before.dirty and is_work(change.path)]
    held = {*await to_hold_back(git, own), *(change for change in own if change.is_dirty_submodule)}
    shared = [each.path for each in changes if before.dirty.get(each.path) not in (None, stamp(git.folder / each.path))]
    left_out = sorted({*shared, *(change.path for change in held)})
    if not (taken := {change.path for change in own if change not in held}):
        return Committed(None, left_out)
    paths = "\0".join(taken)
    await git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", input=paths)
    others_are_staged = any(change.state[0] not in ".?" and change.path not in taken for change in changes)
    only = ("--only", "--pathspec-from-file=-", "--pathspec-file-nul") if others_are_staged else ()
    arguments = ("commit", "-q", "-m", message.replace("\0", ""), *only)
    made = await committing(replace(git, runs_hooks=True), *arguments, sign=sign, input=paths if only else None)
    if made.code != 0:
        raise failure(arguments, made)
    return Committed(await git("rev-parse", "HEAD"), left_out)
