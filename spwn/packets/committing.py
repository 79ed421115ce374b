"""A prompt's commit, in a checkout that may also hold a person's uncommitted work."""

from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from spwn.checks.workspace import Baseline, is_work, stamp
from spwn.git.command import Git, failure
from spwn.git.commits import committing, to_hold_back
from spwn.git.status import status


class Committed(NamedTuple):
    commit: str | None
    left_out: list[str]
    """What the prompt changed, and is not in the commit."""


async def commit_own(git: Git, before: Baseline, packets: set[str], message: str, *, sign: bool) -> Committed:
    """Takes what was clean before the prompt, or is among the `packets` own. The checkout's hooks run."""
    found = await status(git)
    changes, stamps = found.changes, {change.path: stamp(git.folder / change.path) for change in found.changes}
    changed = [each for each in changes if is_work(each.path) and before.dirty.get(each.path) != stamps[each.path]]
    persons = {path: found for path, found in before.dirty.items() if path not in packets}
    moved = {found for path, found in persons.items() if stamp(git.folder / path) == "absent"} - {"absent"}
    were_ignored = {*before.ignored}

    def is_a_persons(path: str) -> bool:
        places = (path, *(f"{folder}/" for folder in PurePosixPath(path).parents))
        return path in persons or stamps[path] in moved or not were_ignored.isdisjoint(places)

    held = await to_hold_back(git, changed)
    left_out = {each.path for each in changed if each in held or each.is_dirty_submodule or is_a_persons(each.path)}
    if not (taken := {change.path for change in changed} - left_out):
        return Committed(None if found.head == before.head else found.head, sorted(left_out))
    paths = "\0".join(taken)
    await git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", input=paths)
    others_are_staged = any(change.state[0] not in ".?" and change.path not in taken for change in changes)
    only = ("--only", "--pathspec-from-file=-", "--pathspec-file-nul") if others_are_staged else ()
    arguments = ("commit", "-q", "-m", message.replace("\0", ""), *only)
    made = await committing(replace(git, runs_hooks=True), *arguments, sign=sign, input=paths if only else None)
    if made.code != 0:
        raise failure(arguments, made)
    return Committed(await git("rev-parse", "HEAD"), sorted(left_out))
