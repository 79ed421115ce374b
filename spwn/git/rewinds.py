"""This module finds changes that were taken off a branch, and tells whether a merge would bring them back.

The branch's reflog has each move. Commits are known by their likeness: their author, date and subject, which a rebase
keeps. Changes are known by their lines, which a rename keeps.
"""

import itertools
import re
from collections import defaultdict
from typing import NamedTuple

from cachetools import LRUCache

from spwn.git import comparing
from spwn.git.command import Git, text

SQUASHED_REFS = "refs/spwn/squashed/"
"""Under the id of each commit that a squash has made, this keeps the commits that it stands for."""
_MOVES_RECALLED = 500
_ONLY_ADDS = re.compile(r"commit( \(merge\))?:|cherry-pick:|revert:|spwn: land|[^:]*: (Fast-forward|Merge made by)")
_CONFLICT_MARKER = re.compile(r"\+(<{7}|={7}|>{7}|\|{7})")


class Move(NamedTuple):
    old: str
    new: str
    may_drop: bool


class Dropped(NamedTuple):
    """This is a commit that a branch has lost, with the commit that the branch was then moved to."""

    commit: str
    likeness: str
    then: str


async def moves_of(git: Git, branch: str) -> list[Move]:
    return await moves_of_ref(git, f"refs/heads/{branch}")


async def moves_of_ref(git: Git, ref: str) -> list[Move]:
    options = ("-g", f"-{_MOVES_RECALLED}", "--no-show-signature", "--format=%H %gs", ref, "--")
    entries = [line.partition(" ") for line in text(await git.attempt("log", *options)).split("\n") if line]
    if entries and ref.startswith(
        "refs/remotes/"
    ):  # a clone logs nothing, so its tip is only where the first move began
        first = await git.attempt("rev-parse", "-q", "--verify", f"{ref}@{{{len(entries)}}}")
        entries += [(text(first), "", "")] * (first.code == 0)
    return [Move(old, new, not _ONLY_ADDS.match(why)) for (new, _, why), (old, _, _) in itertools.pairwise(entries)]


class Rewinds:
    """This caches what each move dropped. The keys are commit ids, so an entry never goes out of date."""

    def __init__(self) -> None:
        self._dropped: LRUCache[Move, list[Dropped]] = LRUCache(4 * _MOVES_RECALLED)

    async def dropped_by(self, git: Git, move: Move) -> list[Dropped]:
        """Returns the commits that a move took off the branch, newest first.

        A squash is given with each likeness that it stands for too, since other sessions may have those commits.
        """
        if move.may_drop and move not in self._dropped:
            listed = await likenesses(git, "--topo-order", "--no-merges", move.old, f"^{move.new}")
            squashes = (
                (await git("for-each-ref", "--format=%(refname:lstrip=3)", SQUASHED_REFS)).split() if listed else []
            )
            originals = {
                commit: (await likenesses(git, "--no-merges", SQUASHED_REFS + commit, f"^{commit}")).values()
                for commit in listed.keys() & squashes
            }
            self._dropped[move] = [
                Dropped(commit, likeness, move.new)
                for commit, own in listed.items()
                for likeness in (own, *originals.get(commit, ()))
            ]
        return self._dropped.get(move, [])


async def has_commit(git: Git, tip: str, commit: str) -> bool:
    """Tells whether the history of `tip` has `commit`, or a squash that stands for it."""
    listed = await git.attempt("for-each-ref", "--contains", commit, "--format=%(refname:lstrip=3)", SQUASHED_REFS)
    for each in (commit, *text(listed).split()):
        if (await git.attempt("merge-base", "--is-ancestor", each, tip)).code == 0:
            return True
    return False


async def likenesses(git: Git, *revisions: str) -> dict[str, str]:
    listed = await git("rev-list", "--no-commit-header", f"--format=%H {comparing.LIKENESS}", *revisions, "--")
    return {commit: likeness for commit, _, likeness in (line.partition(" ") for line in listed.split("\n") if line)}


async def brought_back(git: Git, base: str, result: str, dropped: list[Dropped]) -> list[str]:
    """Returns the files of which moving `base` to `result` would bring back most of what was `dropped`.

    There are none if the branch kept the changes in other commits, as after a rebase, or if they have been undone.
    """
    files, landing = set(), (await _changes(git, base, result)).values()
    for each in dropped:
        lost = await _changes(git, each.then, (await comparing.preview(git, each.then, each.commit)).tree)
        files |= {path for path, lines in lost.items() if any(2 * len(lines & some) > len(lines) for some in landing)}
    return sorted(files)


async def _changes(git: Git, one: str, other: str) -> dict[str, set[str]]:
    """Returns the lines that are added and removed in each file. For one that has no lines, its new content counts."""
    options = ("-r", "-p", "-U0", "--no-renames", "--full-index", "--no-prefix")
    lines: dict[str, set[str]] = defaultdict(set)
    patches = await git("-c", "core.quotePath=false", "diff-tree", *options, one, other)
    for patch in f"\n{patches}".split("\ndiff --git ")[1:]:
        header, _, hunks = patch.partition("\n@@")
        names = header.partition("\n")[0]
        changed = {line.rstrip() for line in hunks.split("\n") if line[:1] in ("+", "-") and line[1:].strip()}
        changed = {line for line in changed if not _CONFLICT_MARKER.match(line)}
        lines[names[: len(names) // 2]] = changed or {header}
    return lines
