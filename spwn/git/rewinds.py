"""Finds changes that a person removed from a branch, and tells whether a merge would bring them back.

A session that started before a `git reset` on its base still has the dropped commits, and landing it would restore
them. The branch's reflog records each such move. Commits are matched by their key (author, date and subject), which
survives a rebase. Changes are matched by their lines, which survive a rename.
"""

import itertools
import re
from collections import defaultdict
from typing import NamedTuple

from cachetools import LRUCache

from spwn.git import comparing
from spwn.git.command import Git, text

SQUASHED_REFS = "refs/spwn/squashed/"
"""Has a ref for each squash commit, named by its id, that points at the commits which it replaced."""
_MOVES_RECALLED = 500
_ONLY_ADDS = re.compile(r"commit( \(merge\))?:|cherry-pick:|revert:|spwn: land|[^:]*: (Fast-forward|Merge made by)")
_CONFLICT_MARKER = re.compile(r"\+(<{7}|={7}|>{7}|\|{7})")


class Move(NamedTuple):
    old: str
    new: str
    may_drop: bool


class Dropped(NamedTuple):
    """A commit that was removed from a branch. `then` is the commit that the branch was moved to."""

    commit: str
    commit_key: str
    then: str


async def moves_of(git: Git, branch: str) -> list[Move]:
    return await moves_of_ref(git, f"refs/heads/{branch}")


async def moves_of_ref(git: Git, ref: str) -> list[Move]:
    options = ("-g", f"-{_MOVES_RECALLED}", "--no-show-signature", "--format=%H %gs", ref, "--")
    entries = [line.partition(" ") for line in text(await git.attempt("log", *options)).split("\n") if line]
    if entries and ref.startswith("refs/remotes/"):
        # A clone writes no reflog entry, so its tip is known only as the start of the first move.
        first = await git.attempt("rev-parse", "-q", "--verify", f"{ref}@{{{len(entries)}}}")
        if first.code == 0:
            entries.append((text(first), "", ""))
    return [Move(old, new, not _ONLY_ADDS.match(why)) for (new, _, why), (old, _, _) in itertools.pairwise(entries)]


class Rewinds:
    """Caches what each move of a branch dropped. The cache keys are commit ids, so an entry never goes out of date."""

    def __init__(self) -> None:
        self._dropped: LRUCache[Move, list[Dropped]] = LRUCache(4 * _MOVES_RECALLED)

    async def dropped_by(self, git: Git, move: Move) -> list[Dropped]:
        """Returns the commits that a move took off the branch, newest first.

        A squash commit is also listed under the key of each commit that it replaced, since other sessions may have
        those.
        """
        if move.may_drop and move not in self._dropped:
            listed = await commit_keys(git, "--topo-order", "--no-merges", move.old, f"^{move.new}")
            squashes = (
                (await git("for-each-ref", "--format=%(refname:lstrip=3)", SQUASHED_REFS)).split() if listed else []
            )
            originals = {
                commit: (await commit_keys(git, "--no-merges", SQUASHED_REFS + commit, f"^{commit}")).values()
                for commit in listed.keys() & squashes
            }
            self._dropped[move] = [
                Dropped(commit, commit_key, move.new)
                for commit, own in listed.items()
                for commit_key in (own, *originals.get(commit, ()))
            ]
        return self._dropped.get(move, [])


async def has_commit(git: Git, tip: str, commit: str) -> bool:
    """Returns whether the history of `tip` has `commit`, or a squash commit that replaced it."""
    listed = await git.attempt("for-each-ref", "--contains", commit, "--format=%(refname:lstrip=3)", SQUASHED_REFS)
    for each in (commit, *text(listed).split()):
        if (await git.attempt("merge-base", "--is-ancestor", each, tip)).code == 0:
            return True
    return False


async def commit_keys(git: Git, *revisions: str) -> dict[str, str]:
    listed = await git("rev-list", "--no-commit-header", f"--format=%H {comparing.COMMIT_KEY}", *revisions, "--")
    return {
        commit: commit_key for commit, _, commit_key in (line.partition(" ") for line in listed.split("\n") if line)
    }


async def brought_back(git: Git, base: str, result: str, dropped: list[Dropped]) -> list[str]:
    """Returns the files in which moving `base` to `result` would restore most of the lines that were `dropped`.

    There are none if the branch kept the changes in other commits, as after a rebase, or if they have been undone.
    """
    files, landing = set(), (await _changes(git, base, result)).values()
    for each in dropped:
        lost = await _changes(git, each.then, (await comparing.preview(git, each.then, each.commit)).tree)
        files |= {path for path, lines in lost.items() if any(2 * len(lines & some) > len(lines) for some in landing)}
    return sorted(files)


async def _changes(git: Git, one: str, other: str) -> dict[str, set[str]]:
    """Returns the lines added and removed in each file. A change with no lines is represented by its diff header."""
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
