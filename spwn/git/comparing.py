"""How branches stand against their base. Nothing here changes anything."""

import asyncio
import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from spwn.core.errors import SpwnError
from spwn.git.command import Git, failure, text
from spwn.git.conflicts import committed_markers

_CACHE_SIZE = 2000


class Tip(NamedTuple):
    commit: str
    checkout: Path | None
    """The worktree that has the branch checked out."""
    exists: bool = True
    """False for a base that so far is only a remote's branch."""


class Divergence(NamedTuple):
    behind: int
    ahead: int
    marked: list[str]
    """Files in which conflict markers have been committed."""


class Preview(NamedTuple):
    tree: str
    conflicts: list[str]


async def tips(git: Git, *branches: str) -> dict[str, Tip]:
    """By branch. A name that ends in a slash stands for all that start with it."""
    patterns = [f"refs/heads/{name}" for name in branches]
    listed = await git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname) %(worktreepath)", *patterns)
    rows = (line.split(" ", 2) for line in listed.splitlines())
    return {name: Tip(commit, Path(checkout) if checkout else None) for name, commit, checkout in rows}


async def base_tip(git: Git, branch: str, known: dict[str, Tip]) -> Tip:
    if branch in known:
        return known[branch]
    remote = await git("for-each-ref", "--count=1", "--format=%(objectname)", f"refs/remotes/*/{branch}")
    if not remote:
        raise SpwnError("git", f"the base branch {branch} no longer exists")
    return Tip(remote, None, exists=False)


async def preview(git: Git, base: str, head: str) -> Preview:
    """merge-tree exits with 1 for a conflict and for a bad ref alike, so its output decides."""
    arguments = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", base, head)
    merged = await git.attempt(*arguments)
    tree, *conflicts = text(merged).split("\0")
    if merged.code not in (0, 1) or not tree:
        raise failure(arguments, merged)
    found = list(dict.fromkeys(filter(None, conflicts)))
    return Preview(tree, found or ["."] * (merged.code == 1))  # a clash between renamed folders names no file


async def blockers(git: Git, checkout: Path, base: str, result: str) -> list[str]:
    """A person's uncommitted work in `checkout` that moving it from `base` to `result` would touch."""
    there = git.in_worktree(checkout)
    touched, dirty = await asyncio.gather(
        git("diff-tree", "-r", "-z", "--no-renames", "--name-status", base, result),
        there("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no"),
    )
    fields = touched.split("\0")
    kinds = dict(zip(fields[1::2], fields[::2], strict=False))
    edited = {entry[3:] for entry in dirty.split("\0") if entry}
    # Untracked and ignored files alike: git would overwrite the second kind without a word.
    in_the_way = {path for path, kind in kinds.items() if kind == "A" and _is_file_or_link(checkout / path)}
    return sorted((edited & kinds.keys()) | in_the_way)


class Comparisons:
    """What is known about pairs of commits. It never goes out of date, and a landing asks for it at every step."""

    def __init__(self) -> None:
        self._divergences: LRUCache[tuple[str, str], Divergence] = LRUCache(_CACHE_SIZE)
        self._changed: LRUCache[tuple[str, frozenset[str]], frozenset[str]] = LRUCache(_CACHE_SIZE)
        self._last_asked: tuple[object, dict[str, frozenset[str]]] = None, {}
        self._lock = asyncio.Lock()

    async def divergence(self, git: Git, base: str, head: str) -> Divergence:
        if known := self._divergences.get((base, head)):
            return known
        listed = (await git("rev-list", "--left-right", "--parents", f"{base}...{head}")).splitlines()
        own = [line[1:].split() for line in listed if line[0] == ">"]
        marked = await committed_markers(git, base, head, [commit for commit in own if len(commit) > 2])
        self._divergences[base, head] = Divergence(len(listed) - len(own), len(own), marked)
        return self._divergences[base, head]

    async def changed_files(self, git: Git, base: str, heads: Collection[str]) -> dict[str, frozenset[str]]:
        """By head, for those that are ahead. Asking of N sessions costs N diffs and not N², even as the base moves,
        since a diff holds until its branch meets the base somewhere else.
        """
        async with self._lock:
            if self._last_asked[0] == (asked := (base, frozenset(heads))):  # as it is for one session after another
                return self._last_asked[1]
            listed = await git("rev-list", "--parents", "--stdin", input="\n".join([*heads, f"^{base}", ""]))
            parents = {commit: others for commit, *others in map(str.split, listed.splitlines())}
            found = {head: await self._changed_by(git, base, head, parents) for head in heads if head in parents}
            self._last_asked = asked, found
            return found

    async def _changed_by(self, git: Git, base: str, head: str, parents: dict[str, list[str]]) -> frozenset[str]:
        if (key := (head, _boundary_commits(head, parents))) not in self._changed:
            names = text(await git.attempt("diff", "-z", "--name-only", "--no-renames", f"{base}...{head}"))
            self._changed[key] = frozenset(filter(None, names.split("\0")))
        return self._changed[key]


def _boundary_commits(head: str, parents: dict[str, list[str]]) -> frozenset[str]:
    reached, pending = {head}, [head]
    while pending:
        new = set(parents.get(pending.pop(), ())) - reached
        reached |= new
        pending += new
    return frozenset(commit for commit in reached if commit not in parents)


def _is_file_or_link(path: Path) -> bool:
    return os.path.lexists(path) and (path.is_symlink() or not path.is_dir())
