"""The commits that spwn makes."""

import asyncio
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spwn.errors import SpwnError
from spwn.git import conflicts
from spwn.git.command import Git, failure, text
from spwn.git.held_back import is_held_back
from spwn.git.status import Change, Status, status
from spwn.processes import Finished

_SIGNING_SECONDS = 30
_NOBODY = ("-c", "user.name=spwn", "-c", "user.email=spwn@localhost")


class Committed(NamedTuple):
    commit: str | None
    held_back: list[str]
    conflicts: list[str]
    """Those of a merge that is open, in which case nothing has been committed."""


async def commit_all(git: Git, branch: str, message: str, *, sign: bool) -> Committed:
    """Commits what has changed in a worktree, less what is held back, and so closes a merge that is resolved.

    The files are never touched.
    """
    found, theirs = await status(git), conflicts.merge_head(git.folder)
    if found.branch != branch:
        await _return_to(git, branch, found)
    if still_open := await conflicts.still_open(git, found, theirs):
        return Committed(None, [], still_open)
    if theirs:
        await git("rerere")  # which records the resolutions, for those who have it switched on
    held_back = await _stage(git, found.changes)
    if not theirs and len(held_back) == len(found.changes):
        return Committed(None, held_back, [])
    tree, before = await asyncio.gather(git("write-tree"), git("rev-parse", f"{found.head}^{{tree}}"))
    if not theirs and tree == before:
        return Committed(None, held_back, [])
    commit = await commit_tree(git, tree, [found.head, theirs] if theirs else [found.head], message, sign=sign)
    await git("update-ref", "-m", "spwn: commit", f"refs/heads/{branch}", commit, found.head)
    if theirs:
        await git("merge", "--quit")
    return Committed(commit, held_back, [])


async def snapshot(git: Git, message: str) -> tuple[str, list[str]]:
    """A commit, on no branch, of the files as they are, and what it holds back. Even the index is not touched."""
    found = await status(git)
    if not found.changes:
        return found.head, []
    index = Path(await git("rev-parse", "--path-format=absolute", "--git-path", "index"))
    with tempfile.TemporaryDirectory() as scratch:
        git = git.with_env(GIT_INDEX_FILE=f"{scratch}/index")
        if index.exists():
            shutil.copy2(index, f"{scratch}/index")
        held_back = await _stage(git, found.changes)
        tree = await git("write-tree")
    if tree == await git("rev-parse", f"{found.head}^{{tree}}"):
        return found.head, held_back
    return await commit_tree(git, tree, [found.head], message, sign=False), held_back


async def to_hold_back(git: Git, changes: list[Change]) -> set[Change]:
    """What an open merge brings in is not new, whatever it is."""
    if not (new := [change for change in changes if change.is_new]):
        return set()
    held = await asyncio.to_thread(lambda: {change for change in new if is_held_back(git.folder / change.path)})
    if theirs := conflicts.merge_head(git.folder):
        return {each for each in held if not await git.holds("rev-parse", "-q", "--verify", f"{theirs}:{each.path}")}
    return held


async def commit_tree(git: Git, tree: str, parents: list[str], message: str, *, sign: bool) -> str:
    arguments = ("commit-tree", *(f"-p{parent}" for parent in parents), tree)
    made = await committing(git, *arguments, sign=sign, input=message.replace("\0", "") + "\n")
    if made.code != 0:
        raise failure(arguments, made)
    return text(made)


async def committing(git: Git, command: str, *arguments: str, sign: bool, input: str | None = None) -> Finished:
    """Runs a command that makes a commit: as the person, or as spwn if git does not know who they are."""
    if sign:  # a signing program that waits for a passphrase would wait for ever
        git = replace(git, timeout=min(git.timeout, _SIGNING_SECONDS), doing="signing the commit")
    arguments = ("-c", "maintenance.auto=false", command, "-S" if sign else "--no-gpg-sign", *arguments)
    made = await git.attempt(*arguments, input=input)
    if made.code != 0 and (b"identity unknown" in made.stderr or b"empty ident" in made.stderr):
        return await git.attempt(*_NOBODY, *arguments, input=input)
    return made


async def _stage(git: Git, changes: list[Change]) -> list[str]:
    """Stages `changes`, and gives the paths of those that are held back instead."""
    held = await to_hold_back(git, changes)
    if staged := [change.path for change in held if change.state != "??"]:
        await git("update-index", "--force-remove", "-z", "--stdin", input="\0".join(staged))
    if paths := [change.path.rstrip("/") for change in changes if change not in held and change.state[1] != "."]:
        await git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", input="\0".join(paths))
    return sorted(change.path for change in held)


async def _return_to(git: Git, branch: str, found: Status) -> None:
    """Agents like to make a branch of their own. Follow it if it continues the session's, and never commit to it."""
    ref = f"refs/heads/{branch}"
    tip = await git.commit_of(ref)
    if tip and not await git.holds("merge-base", "--is-ancestor", tip, found.head):
        where = found.branch or f"the commit {found.head[:12]}"
        raise SpwnError("git", f"the agent left {branch} for {where}, which does not continue it")
    await git("update-ref", ref, found.head)
    await git("symbolic-ref", "HEAD", ref)
