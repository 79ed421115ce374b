"""Commits a prompt's work in a checkout that may also hold a person's uncommitted work."""

import os
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from spwn.checks.workspace import Baseline, is_work
from spwn.core.files import stamp
from spwn.core.fingerprints import Fingerprints, fingerprints_of
from spwn.core.masking import Masks, mask
from spwn.git.command import Git, failure
from spwn.git.commits import committing
from spwn.git.held_back import SecretScanner, to_hold_back
from spwn.git.status import Change, Status, status

_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


class Committed(NamedTuple):
    """The result of committing a prompt's work in one checkout."""

    head: str
    """The checkout's last commit, which may be an older one, or one that the agent has made itself."""
    held_back: set[str]


class PromptWork(NamedTuple):
    """What is uncommitted in one checkout once a prompt has passed."""

    found: Status
    own: list[Change]
    """The prompt's changes to paths that were clean before it, or that the packet's other prompts left."""
    shared: set[str]
    """Paths that the prompt changed, but that also hold a person's uncommitted work."""


async def find_prompt_work(git: Git, before: Baseline, leftovers: set[str]) -> PromptWork:
    """Separates the prompt's changes from a person's. `leftovers` are what other prompts left uncommitted."""
    found = await status(git)
    stamps = {change.path: stamp(git.folder / change.path) for change in found.changes}
    changed = [
        each for each in found.changes if is_work(each.path) and before.dirty.get(each.path) != stamps[each.path]
    ]
    persons = _persons_paths(git.folder, before, leftovers, stamps)
    own = [each for each in changed if each.path not in persons]
    return PromptWork(found, own, {each.path for each in changed} & persons)


async def commit_in_checkout(git: Git, work: PromptWork, message: str, secrets: Masks, *, sign: bool) -> Committed:
    """Commits the prompt's own changes in a person's checkout, leaving out what looks like a secret."""
    held = {
        each.path for each in await to_hold_back(git, work.own, SecretScanner(Fingerprints(fingerprints_of(secrets))))
    }
    if not (taken := {each.path for each in work.own} - held):
        return Committed(work.found.head, held)
    return Committed(await _commit_paths(git, taken, work.found.changes, mask(message, secrets), sign=sign), held)


async def may_run_hooks(git: Git) -> bool:
    """Returns whether a commit in this checkout runs a hook, or would if an agent wrote one in the work tree."""
    asked = ("rev-parse", "--path-format=absolute", "--git-path", "hooks", "--git-common-dir", "--show-toplevel")
    hooks, git_dir, top = map(Path, (await replace(git, runs_hooks=True)(*asked)).split("\n"))
    is_in_reach = hooks.is_relative_to(top) and not hooks.is_relative_to(git_dir)
    return is_in_reach or any(os.access(hooks / name, os.X_OK) for name in _COMMIT_HOOKS)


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
