"""This module commits a prompt's work in a checkout that may also hold a person's uncommitted work."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from spwn.checks.workspace import Baseline, is_work
from spwn.core.files import stamp
from spwn.core.fingerprints import Fingerprints, fingerprints_of
from spwn.core.masking import Masks, mask
from spwn.git.command import Git, failure
from spwn.git.commits import committing
from spwn.git.held_back import Screen, to_hold_back
from spwn.git.status import Change, status


class Committed(NamedTuple):
    """This is the result of committing a prompt's work in one checkout."""

    commit: str | None
    """This is the new head, which the agent may have committed itself. It is None if the head has not moved."""
    left_out: list[str]
    """These paths were changed by the prompt, but are not in the commit."""


async def commit_prompt_work(
    git: Git, before: Baseline, leftovers: set[str], message: str, secrets: Masks, *, sign: bool
) -> Committed:
    """Commits the files that a prompt has changed, if they were clean before it or are among `leftovers`.

    `leftovers` are the paths that the packet's other prompts left uncommitted.
    """
    found = await status(git)
    stamps = {change.path: stamp(git.folder / change.path) for change in found.changes}
    changed = [
        each for each in found.changes if is_work(each.path) and before.dirty.get(each.path) != stamps[each.path]
    ]
    persons = _persons_paths(git.folder, before, leftovers, stamps)
    held = await to_hold_back(git, changed, Screen(Fingerprints(fingerprints_of(secrets))))
    left_out = {each.path for each in changed if each in held or each.path in persons}
    if not (taken := {change.path for change in changed} - left_out):
        return Committed(None if found.head == before.head else found.head, sorted(left_out))
    commit = await _commit_paths(git, taken, found.changes, mask(message, secrets), sign=sign)
    return Committed(commit, sorted(left_out))


def _persons_paths(checkout: Path, before: Baseline, leftovers: set[str], stamps: dict[str, str]) -> set[str]:
    """Returns the paths in `stamps` that hold a person's work, even if it has since been moved or un-ignored."""
    dirty = {path: found for path, found in before.dirty.items() if path not in leftovers}
    moved = {found for path, found in dirty.items() if stamp(checkout / path) == "absent"} - {"absent"}
    ignored = {*before.ignored}

    def was_ignored(path: str) -> bool:
        return not ignored.isdisjoint((path, *(f"{folder}/" for folder in PurePosixPath(path).parents)))

    return {path for path, found in stamps.items() if path in dirty or found in moved or was_ignored(path)}


async def _commit_paths(git: Git, taken: set[str], changes: list[Change], message: str, *, sign: bool) -> str:
    """Commits only the paths in `taken`, with the checkout's hooks, and returns the new commit."""
    paths = "\0".join(taken)
    await git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", input=paths)
    others_are_staged = any(change.state[0] not in ".?" and change.path not in taken for change in changes)
    only = ("--only", "--pathspec-from-file=-", "--pathspec-file-nul") if others_are_staged else ()
    arguments = ("commit", "-q", "-m", message.replace("\0", ""), *only)
    made = await committing(replace(git, runs_hooks=True), *arguments, sign=sign, input=paths if only else None)
    if made.code != 0:
        raise failure(arguments, made)
    return await git("rev-parse", "HEAD")
