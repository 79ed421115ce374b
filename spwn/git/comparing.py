"""Compares branches with their base: how far apart they are, what they change, and what would conflict.

Nothing here changes a ref, an index or a worktree.
"""

import asyncio
import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from spwn.core.errors import SpwnError
from spwn.git.command import Git, failure, text
from spwn.git.conflicts import committed_markers
from spwn.git.tip_cache import TipCache

COMMIT_KEY = "%at %ae %s"
"""The format of a commit key: author date, author and subject, which identify a commit even after a rebase."""
_CACHE_SIZE = 2000


class Tip(NamedTuple):
    """The commit that a branch points at."""

    commit: str
    checkout: Path | None
    """The worktree that has the branch checked out, if any has."""
    exists: bool = True
    """False for a base branch that so far exists only on a remote."""


class Divergence(NamedTuple):
    """How a branch differs from its base: how many commits it is behind, and which commits it is ahead by."""

    behind: int
    ahead: dict[str, str]
    """Maps each commit's id to its key (see `COMMIT_KEY`)."""
    marked: list[str]
    """The files in which the branch has committed conflict markers."""


class Preview(NamedTuple):
    """The tree that a merge would produce, and the files that would conflict."""

    tree: str
    conflicts: list[str]


async def tips(git: Git, *branches: str) -> dict[str, Tip]:
    """Returns the tips of those of `branches` that exist, by name. A name that ends in a slash is a prefix."""
    patterns = [f"refs/heads/{name}" for name in branches]
    listed = await git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname) %(worktreepath)", *patterns)
    rows = (line.split(" ", 2) for line in listed.splitlines())
    return {name: Tip(commit, Path(checkout) if checkout else None) for name, commit, checkout in rows}


async def merged_branches(git: Git, base: str) -> set[str]:
    """Returns the names of the branches whose commits are all on the local branch `base`, if there is one."""
    options = ("--format=%(refname:lstrip=2)", f"--merged=refs/heads/{base}", "refs/heads/")
    return set(text(await git.attempt("for-each-ref", *options)).splitlines())


async def base_tip(git: Git, branch: str, known: dict[str, Tip]) -> Tip:
    """Returns a base branch's tip from `known` or, if there is no such local branch, from a remote's branch."""
    if branch in known:
        return known[branch]
    remote = await git("for-each-ref", "--count=1", "--format=%(objectname)", f"refs/remotes/*/{branch}")
    if not remote:
        raise SpwnError("git", f"the base branch {branch} no longer exists")
    return Tip(remote, None, exists=False)


async def preview(git: Git, base: str, head: str) -> Preview:
    """Merges two commits without a worktree, and returns the result.

    `git merge-tree` exits with 1 both for a conflict and for a bad ref, so its output is what tells them apart.
    """
    arguments = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", base, head)
    merged = await git.attempt(*arguments)
    tree, *conflicts = text(merged).split("\0")
    if merged.code not in (0, 1) or not tree:
        raise failure(arguments, merged)
    found = list(dict.fromkeys(filter(None, conflicts)))
    if merged.code == 1 and not found:  # a clash between renamed folders names no file
        found = ["."]
    return Preview(tree, found)


async def blockers(there: Git, base: str, result: str) -> list[str]:
    """Returns the paths of the uncommitted work in a checkout that moving it from `base` to `result` would touch."""
    checkout = there.folder
    touched, dirty = await asyncio.gather(
        there.outside("diff-tree", "-r", "-z", "--no-renames", "--name-status", base, result),
        there("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no"),
    )
    fields = touched.split("\0")
    kinds = dict(zip(fields[1::2], fields[::2], strict=False))
    edited = {entry[3:] for entry in dirty.split("\0") if entry}
    # Ignored files count as well as untracked ones, since git would overwrite an ignored file without a warning.
    in_the_way = {path for path, kind in kinds.items() if kind == "A" and _is_file_or_link(checkout / path)}
    return sorted((edited & kinds.keys()) | in_the_way)


class Comparisons:
    """Compares commits and caches the results, since a landing asks for them at every step.

    The cache keys are commit ids, so an entry never goes out of date.
    """

    def __init__(self) -> None:
        self._divergences: LRUCache[tuple[str, str], Divergence] = LRUCache(_CACHE_SIZE)
        self._changed: LRUCache[tuple[str, frozenset[str]], frozenset[str]] = LRUCache(_CACHE_SIZE)
        self._last_asked: tuple[object, dict[str, frozenset[str]]] = None, {}
        self._lock = asyncio.Lock()
        self.tips = TipCache()

    async def divergence(self, git: Git, base: str, head: str) -> Divergence:
        if known := self._divergences.get((base, head)):
            return known
        options = ("--left-right", "--no-commit-header", f"--format=%m%H %P%x00{COMMIT_KEY}")
        listed = [
            line.partition("\0") for line in (await git("rev-list", *options, f"{base}...{head}")).split("\n") if line
        ]
        own = {tuple(ids[1:].split()): commit_key for ids, _, commit_key in listed if ids[0] == ">"}
        marked = await committed_markers(git, base, head, [list(ids) for ids in own if len(ids) > 2])
        self._divergences[base, head] = Divergence(len(listed) - len(own), {ids[0]: own[ids] for ids in own}, marked)
        return self._divergences[base, head]

    async def changed_files(self, git: Git, base: str, heads: Collection[str]) -> dict[str, frozenset[str]]:
        """Returns the files that each of `heads` has changed, leaving out the heads that are not ahead of `base`.

        Asking about each of N sessions costs N diffs and not N², even as the base moves, because a diff is reused until
        its branch meets the base at another commit.
        """
        async with self._lock:
            # Listing the status of many sessions makes this same call once for each.
            if self._last_asked[0] == (asked := (base, frozenset(heads))):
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
    """Returns the commits at which the history of `head` meets its base.

    `parents` maps each commit that the base lacks to that commit's parents.
    """
    reached, pending = {head}, [head]
    while pending:
        new = set(parents.get(pending.pop(), ())) - reached
        reached |= new
        pending += new
    return frozenset(commit for commit in reached if commit not in parents)


def _is_file_or_link(path: Path) -> bool:
    return os.path.lexists(path) and (path.is_symlink() or not path.is_dir())
