"""The commit that ends a turn."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from spwn.errors import SpwnError
from spwn.git.command import Git, failure, text
from spwn.git.held_back import is_held_back
from spwn.git.status import Change, Status, status

_SIGNING_SECONDS = 30
_NOBODY = ("-c", "user.name=spwn", "-c", "user.email=spwn@localhost")


class Committed(NamedTuple):
    commit: str | None
    held_back: list[str]


async def commit_all(git: Git, branch: str, message: str, *, sign: bool) -> Committed:
    """Commits what has changed in a worktree, less what is held back. The files are never touched."""
    found = await status(git)
    if found.branch != branch:
        await _return_to(git, branch, found)
    if any(change.unmerged for change in found.changes):
        return Committed(None, [])
    held_back = await stage(git, found.changes)
    if len(held_back) == len(found.changes):
        return Committed(None, held_back)
    tree, before = await asyncio.gather(git("write-tree"), git("rev-parse", f"{found.head}^{{tree}}"))
    if tree == before:
        return Committed(None, held_back)
    commit = await commit_tree(git, tree, [found.head], message, sign=sign)
    await git("update-ref", "-m", "spwn: turn", f"refs/heads/{branch}", commit, found.head)
    return Committed(commit, held_back)


async def stage(git: Git, changes: list[Change]) -> list[str]:
    """Stages `changes`, and gives the paths of those that are held back instead."""
    new = [change for change in changes if change.is_new]
    held = await asyncio.to_thread(lambda: {change for change in new if is_held_back(git.folder / change.path)})
    if staged := [change.path for change in held if change.state != "??"]:
        await git("update-index", "--force-remove", "-z", "--stdin", input="\0".join(staged))
    if paths := [change.path for change in changes if change not in held and change.state[1] != "."]:
        await git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", input="\0".join(paths))
    return sorted(change.path for change in held)


async def commit_tree(git: Git, tree: str, parents: list[str], message: str, *, sign: bool) -> str:
    """Commits as the person, or as spwn if git does not know who they are."""
    arguments = ("commit-tree", "-S" if sign else "--no-gpg-sign", *(f"-p{parent}" for parent in parents), tree)
    message = message.replace("\0", "") + "\n"
    if sign:  # a signing program that waits for a passphrase would wait for ever
        git = replace(git, timeout=min(git.timeout, _SIGNING_SECONDS), doing="signing the commit")
    made = await git.attempt(*arguments, input=message)
    if made.code == 0:
        return text(made)
    if b"identity unknown" in made.stderr or b"empty ident" in made.stderr:
        return await git(*_NOBODY, *arguments, input=message)
    raise failure(arguments, made)


async def _return_to(git: Git, branch: str, found: Status) -> None:
    """Agents like to make a branch of their own. Follow it if it continues the session's, and never commit to it."""
    ref = f"refs/heads/{branch}"
    tip = await git.commit_of(ref)
    if tip and not await git.holds("merge-base", "--is-ancestor", tip, found.head):
        where = found.branch or f"the commit {found.head[:12]}"
        raise SpwnError("git", f"the agent left {branch} for {where}, which does not continue it")
    await git("update-ref", ref, found.head)
    await git("symbolic-ref", "HEAD", ref)
