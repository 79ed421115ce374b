"""Scans the commits that an agent made itself for what must not be published, and rewrites them without it.

The rules of `held_back.py` are applied to every commit, since a file that a later commit removes is published too.
"""

import asyncio
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spwn.core.limits import MB
from spwn.git import credentials, listing, preparation, submodules
from spwn.git.command import Git
from spwn.git.commits import commit_tree
from spwn.git.held_back import LARGEST, SecretScanner, all_in

_READ_AT_ONCE = 15 * MB  # a batch can reach twice this, which is still within the limit on a command's output


class Findings(NamedTuple):
    commits: dict[str, list[str]]
    """The commits that were scanned, oldest first, each with its parents."""
    files: dict[str, set[str]]
    """For each path, the ids of its versions that must not be published."""
    messages: set[str]
    """The commits whose messages hold a secret."""

    @property
    def names(self) -> list[str]:
        return [*sorted(self.files), *(f"the message of {commit[:8]}" for commit in sorted(self.messages))]


class _Entry(NamedTuple):
    path: str
    mode: str
    blob: str
    blob_before: str
    is_new: bool


async def scan(worktree: Git, head: str, others: Sequence[str], scanner: SecretScanner) -> Findings:
    """Scans the commits that `head` has and `others` lack. `worktree` is the session's, if it has one."""
    git = worktree.outside
    order = ("--reverse", "--topo-order", "--parents", "--header", "--ignore-missing")
    listed = (await git("rev-list", *order, head, "--not", *others, "--")).split("\0")
    described = {tuple(each.partition("\n")[0].split()): each for each in listed if each}
    commits = {commit: parents for commit, *parents in described}
    if not commits:
        return Findings({}, {}, set())
    messages = {
        ids[0]
        for ids, text in described.items()
        if scanner.secrets.mask(message := text.partition("\n\n")[2]) != message
    }
    bases = sorted({parent for parents in commits.values() for parent in parents} - commits.keys())
    entries = await _entries(git, commits)
    suspects = await _suspects(worktree, bases, entries, scanner)
    let_through = await scanner.let_through({each.path for each in suspects}) if suspects else []
    files = defaultdict(set)
    suspects = {each for each in suspects if each.path not in let_through}
    for entry in suspects | await _dangling_gitlinks(worktree, head, entries):
        files[entry.path].add(entry.blob)
    return Findings(commits, dict(files), messages)


async def rewrite(git: Git, found: Findings, scanner: SecretScanner, *, sign: bool) -> str:
    """Copies the commits without what `scan` found, and returns the new head.

    A file keeps its last harmless version.
    """
    copies: dict[str, str] = {}
    for commit, parents in found.commits.items():
        new_parents = [copies.get(parent, parent) for parent in parents]
        own = await _versions(git, commit, found.files)
        bad = [path for path, version in own.items() if version.id in found.files.get(path, ())]
        if not bad and new_parents == parents and commit not in found.messages:
            continue
        earlier = await _versions(git, new_parents[0], bad) if parents else {}
        async with preparation.scratch_index(git) as temporary:
            await temporary("read-tree", commit)
            removal = listing.Version("0", "0" * len(commit))
            lines = "".join(f"{' '.join(earlier.get(path, removal))}\t{path}\0" for path in bad)
            await temporary("update-index", "-z", "--index-info", input=lines)
            tree = await temporary("write-tree")
        shown = await git("rev-list", "-1", "--no-commit-header", "--format=%an%n%ae%n%aI%n%B", commit)
        name, email, date, message = shown.split("\n", 3)
        author = git.with_env(GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_AUTHOR_DATE=date)
        copies[commit] = await commit_tree(author, tree, new_parents, scanner.secrets.mask(message).strip(), sign=sign)
    return copies[next(reversed(found.commits))]


async def _entries(git: Git, commits: Collection[str]) -> set[_Entry]:
    """Returns each change that one of `commits` makes. For a merge, that is what differs from all of its parents."""
    options = ("-r", "-c", "--raw", "--root", "-z", "--no-renames", "--no-commit-id", "--ignore-submodules=none")
    fields = (await git("diff-tree", "--stdin", *options, input="\n".join([*commits, ""]))).split("\0")
    entries = set()
    for about, path in zip(fields[::2], fields[1::2], strict=False):
        parents, words = about.count(":"), about.split()
        entries.add(_Entry(path, words[parents], words[-2], words[parents + 1], set(words[-1]) == {"A"}))
    return entries


async def _suspects(worktree: Git, bases: list[str], entries: set[_Entry], scanner: SecretScanner) -> set[_Entry]:
    git, brought_in = worktree.outside, _brought_in(entries)
    files = [each for each in entries if each.mode not in ("000000", listing.GITLINK)]
    sizes = await _sizes(git, {each.blob for each in files})
    prepared = preparation.recorded(worktree.folder)
    suspects = {each for each in files if each.path in prepared and prepared[each.path].blob == each.blob}
    for each in files:
        is_odd = sizes[each.blob] > LARGEST or (
            each.mode != listing.SYMLINK and credentials.has_a_secret_name(each.path)
        )
        if is_odd and each.path in brought_in:
            suspects.add(each)
    async for contents in _contents(git, sizes):
        here = [each for each in files if each.blob in contents]
        found = await asyncio.to_thread(_credentials, here, contents, scanner)
        suspects |= {each for each, values in found.items() if not await all_in(git, bases, each.path, values)}
    return suspects


def _brought_in(entries: set[_Entry]) -> set[str]:
    """Returns the paths that the commits add, other than by moving a file that the base has, perhaps with an edit."""
    added = [each for each in entries if each.is_new]
    sources = defaultdict(set)
    for gone in (each for each in entries if each.mode == "000000"):
        sources[gone.blob_before].add(gone.path)
        if credentials.has_a_secret_name(gone.path):
            sources[Path(gone.path).name].add(gone.path)
    origins = {each: (sources[each.blob] | sources[Path(each.path).name]) - {each.path} for each in added}
    found = {each.path for each in added if not origins[each]}
    while more := {each.path for each in added if origins[each] & found} - found:
        found |= more
    return found


async def _dangling_gitlinks(git: Git, head: str, entries: set[_Entry]) -> set[_Entry]:
    """Returns the gitlinks that nobody else could check out: nested repositories and unpublished submodule commits."""
    pointers = [each for each in entries if each.mode == listing.GITLINK]
    known = await submodules.listed(git.outside, head) if pointers else []
    return {
        each
        for each in pointers
        if each.path not in known or await submodules.is_unpublished(git, each.path, each.blob)
    }


def _credentials(entries: list[_Entry], contents: dict[str, bytes], scanner: SecretScanner) -> dict[_Entry, set[bytes]]:
    return {each: found for each in entries if (found := scanner.credentials_in(each.path, contents[each.blob]))}


async def _sizes(git: Git, blobs: Collection[str]) -> dict[str, int]:
    if not blobs:
        return {}
    listed = await git("cat-file", "--batch-check=%(objectname) %(objectsize)", input="\n".join([*blobs, ""]))
    return {blob: int(size) for blob, size in map(str.split, listed.splitlines())}


async def _contents(git: Git, sizes: dict[str, int]) -> AsyncIterator[dict[str, bytes]]:
    """Reads the blobs in batches. A blob that is too large for a batch is read through a temporary file."""
    for blob in (blob for blob, size in sizes.items() if _READ_AT_ONCE < size <= LARGEST):
        with tempfile.TemporaryDirectory() as scratch:
            temporary = replace(git, folder=Path(scratch)).with_env(
                GIT_DIR=await git("rev-parse", "--absolute-git-dir")
            )
            yield {blob: await asyncio.to_thread((temporary.folder / await temporary("unpack-file", blob)).read_bytes)}
    batches: dict[int, list[str]] = defaultdict(list)
    total = 0
    for blob in (blob for blob, size in sizes.items() if size <= _READ_AT_ONCE):
        batches[total // _READ_AT_ONCE].append(blob)
        total += sizes[blob] + 100
    for batch in batches.values():
        output = (await git.attempt("cat-file", "--batch", input="\n".join([*batch, ""]))).stdout
        contents, at = {}, 0
        for blob in batch:
            start = output.index(b"\n", at) + 1
            contents[blob], at = output[start : start + sizes[blob]], start + sizes[blob] + 1
        yield contents


async def _versions(git: Git, commit: str, paths: Collection[str]) -> dict[str, listing.Version]:
    """Returns what `commit` has for each of `paths` that it has."""
    files = await listing.in_commit(git, commit) if paths else {}
    return {path: version for path, version in files.items() if path in paths}
