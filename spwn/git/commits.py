"""This module makes spwn's commits: a session's work on its branch, and snapshots of work that would be lost.

Both leave out the new files that `held_back.py` picks, such as secrets.
"""

import asyncio
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spwn.core.errors import SpwnError
from spwn.git import conflicts
from spwn.git.command import Git, failure, text
from spwn.git.held_back import is_held_back
from spwn.git.status import Change, Status, status
from spwn.processes import Finished

_SIGNING_SECONDS = 30
_FALLBACK_IDENTITY = ("-c", "user.name=spwn", "-c", "user.email=spwn@localhost")


class Committed(NamedTuple):
    """This is the result of `commit_all`. Its `commit` is None if nothing was committed."""

    commit: str | None
    held_back: list[str]
    conflicts: list[str]
    """These are the files that are still in conflict. If there are any, nothing has been committed."""


async def commit_all(git: Git, branch: str, base: str | None, message: str, *, sign: bool) -> Committed:
    """Commits a worktree's changes to `branch`, except for the files that are held back.

    If a merge is open and its conflicts are resolved, the commit concludes it. The worktree's files are never changed.
    """
    found, staged = await asyncio.gather(status(git), conflicts.staged_resolutions(git))
    theirs = conflicts.merge_head(git.folder)
    if found.branch != branch:
        await _return_to_branch(git, branch, base, found)
    if still_open := await conflicts.still_open(git, found, staged):
        return Committed(None, [], still_open)
    if theirs:
        await git("rerere")  # records the resolutions, if the user has rerere switched on
    held_back = await _stage(git, found.changes)
    if not theirs and all(change.is_new and change.path in held_back for change in found.changes):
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
    """Commits a worktree's files as they are, on no branch, and without changing the index.

    Returns the commit, which is HEAD if there is nothing to save, and the paths that were held back from it.
    """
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


async def is_uncommitted_work(git: Git, changes: list[Change]) -> bool:
    """Returns whether a commit would include any of `changes`, rather than hold them all back."""
    return len(changes) > len(await to_hold_back(git, changes))


async def to_hold_back(git: Git, changes: list[Change]) -> set[Change]:
    """Returns the changes that a commit must leave out: the new files for which `is_held_back` is true."""
    if not (new := [change for change in changes if change.is_new]):
        return set()
    suspects = await asyncio.to_thread(lambda: [change for change in new if is_held_back(git.folder / change.path)])
    return {change for change in suspects if not await _only_looks_new(git, change.path.rstrip("/"), changes)}


async def commit_tree(git: Git, tree: str, parents: list[str], message: str, *, sign: bool) -> str:
    arguments = ("commit-tree", *(f"-p{parent}" for parent in parents), tree)
    made = await committing(git, *arguments, sign=sign, input=message.replace("\0", "") + "\n")
    if made.code != 0:
        raise failure(arguments, made)
    return text(made)


async def committing(git: Git, command: str, *arguments: str, sign: bool, input: str | None = None) -> Finished:
    """Runs a git command that makes a commit, as the user or, if git has no identity for the user, as spwn."""
    if sign:  # a signing program that waits for a passphrase would wait for ever
        git = replace(git, timeout=min(git.timeout, _SIGNING_SECONDS), description="signing the commit")
    arguments = ("-c", "maintenance.auto=false", command, "-S" if sign else "--no-gpg-sign", *arguments)
    made = await git.attempt(*arguments, input=input)
    if made.code != 0 and (b"identity unknown" in made.stderr or b"empty ident" in made.stderr):
        return await git.attempt(*_FALLBACK_IDENTITY, *arguments, input=input)
    return made


async def _only_looks_new(git: Git, path: str, changes: list[Change]) -> bool:
    """Returns whether a new path is already known: it comes in with a merge, was moved, or is a listed submodule."""
    theirs = conflicts.merge_head(git.folder)
    if theirs and await git.succeeds("rev-parse", "-q", "--verify", f"{theirs}:{path}"):
        return True
    if (git.folder / path).is_dir():
        listed = await git.attempt("config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$")
        return f"\n{path}\0" in text(listed)
    deleted = {change.blob_before for change in changes if "D" in change.state}
    return bool(deleted) and await git("hash-object", "--", path) in deleted


async def _stage(git: Git, changes: list[Change]) -> list[str]:
    """Stages `changes`, except for those held back. Returns the held-back paths, and those of dirty submodules."""
    held = await to_hold_back(git, changes)
    if staged := [change.path for change in held if change.state != "??"]:
        await git("update-index", "--force-remove", "-z", "--stdin", input="\0".join(staged))
    if paths := [change.path.rstrip("/") for change in changes if change not in held and change.state[1] != "."]:
        await git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", input="\0".join(paths))
    return sorted({change.path for change in changes if change in held or change.is_dirty_submodule})


async def _return_to_branch(git: Git, branch: str, base: str | None, found: Status) -> None:
    """Puts HEAD back on the session's branch after the agent has left it, as agents like to make their own.

    If the agent's commits continue the session's branch, that branch is moved up to them. Otherwise this raises. Either
    way, spwn never commits to the agent's branch.
    """
    ref = f"refs/heads/{branch}"
    tip = await git.commit_of(ref)
    known = [f"^{commit}" for commit in (tip, base and await git.commit_of(f"refs/heads/{base}")) if commit]
    moves = (line.partition(" ") for line in (await git("reflog", "--format=%H %gs", "HEAD")).splitlines())
    made_here = {commit for commit, _, how in moves if not how.startswith(("checkout", "reset"))}
    is_foreign = not made_here.issuperset((await git("rev-list", found.head, *known)).split())
    if tip and (is_foreign or not await git.succeeds("merge-base", "--is-ancestor", tip, found.head)):
        where = found.branch or f"the commit {found.head[:12]}"
        raise SpwnError("git", f"the agent left {branch} for {where}, which is other work: have it switch back")
    await git("update-ref", ref, found.head)
    await git("symbolic-ref", "HEAD", ref)
