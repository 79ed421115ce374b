"""Makes spwn's commits: a session's work on its branch, and snapshots of work that would otherwise be lost.

Both leave out the files that `held_back.py` picks, such as secrets, and the files that setup hooks made.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from spwn.core.checkouts import git_dir_of
from spwn.core.errors import SpwnError
from spwn.core.files import is_behind_a_link
from spwn.git import bases, conflicts, preparation
from spwn.git.command import Git, failure, object_id, text
from spwn.git.credentials import has_a_secret_name
from spwn.git.held_back import SecretScanner, to_hold_back
from spwn.git.status import Change, Status, status
from spwn.git.transfer import publish
from spwn.processes import Finished

_SIGNING_SECONDS = 30
_FALLBACK_IDENTITY = ("-c", "user.name=spwn", "-c", "user.email=spwn@localhost")


class Committed(NamedTuple):
    """The result of `commit_all`. `commit` is None if nothing was committed."""

    commit: str | None
    held_back: list[str]
    conflicts: list[str]
    """The files that are still in conflict. If there are any, nothing has been committed."""
    head: str


class SortedChanges(NamedTuple):
    """A worktree's changes, sorted by whether a commit takes them or holds them back."""

    taken: list[Change]
    held: set[Change]
    prepared: set[Change]
    """Changes that setup hooks made, which are left out silently. A `.env` that a hook copied is in `held` instead."""

    @property
    def half_done(self) -> list[str]:
        """Returns the tracked files whose change is held back. The rest of the work probably depends on them."""
        return sorted(change.path for change in self.held if not (change.is_new or change.is_submodule))


async def commit_all(
    git: Git,
    branch: str,
    base: str | None,
    message: str,
    scanner: SecretScanner,
    clean_history: Callable[[str], Awaitable[bool]],
    *,
    sign: bool,
    only: Collection[str] | None = None,
) -> Committed:
    """Commits a worktree's changes to `branch`, except for the files that are held back.

    If a merge is open and its conflicts are resolved, the commit concludes it. The worktree's files are never changed.
    `clean_history` is first called with the branch's head, and returns whether it has rewritten the branch.
    With `only`, a change to any other path stays uncommitted.
    """
    found, staged = await asyncio.gather(status(git), conflicts.staged_resolutions(git))
    if git.confined and await bases.checked_out(git.outside, git_dir_of(git.folder)) != branch:
        raise SpwnError("git", f"a person has left {branch} there, or is rebasing it: finish that, and switch back")
    theirs = conflicts.merge_head(git.folder)
    if found.branch != branch:
        await _return_to_branch(git, branch, base, found)
    if still_open := await conflicts.still_open(git, found, staged):
        return Committed(None, [], still_open, found.head)
    if await clean_history(found.head):
        found = await status(git)
    if theirs:
        await git("rerere")  # records the resolutions, if the user has rerere switched on
    changes = await sort_changes(git, found.changes, scanner)
    if only is not None:
        others = {each for each in changes.taken if each.path not in only}
        taken = [each for each in changes.taken if each not in others]
        changes = SortedChanges(taken, changes.held, changes.prepared | others)
    held_back = await _stage(git, changes)
    if not (theirs or changes.taken):
        return Committed(None, held_back, [], found.head)
    tree, before = await asyncio.gather(git("write-tree"), git("rev-parse", f"{found.head}^{{tree}}"))
    if not theirs and tree == before:
        return Committed(None, held_back, [], found.head)
    commit = await commit_tree(git, tree, [found.head, theirs] if theirs else [found.head], message, sign=sign)
    await git("update-ref", "-m", "spwn: commit", f"refs/heads/{branch}", commit, found.head)
    if theirs:
        await git("merge", "--quit")
    return Committed(commit, held_back, [], commit)


async def snapshot(git: Git, message: str, scanner: SecretScanner, merging: str | None = None) -> tuple[str, list[str]]:
    """Commits a worktree's files as they are, on no branch, and without changing the index.

    Returns the commit, which is HEAD if there is nothing to save, and the paths that were held back from it.
    `merging` is the commit that an open merge brings in, which becomes a second parent.
    """
    commit, held_back = await _snapshot(git, message, scanner, merging)
    await publish(git, commit)
    return commit, held_back


async def _snapshot(git: Git, message: str, scanner: SecretScanner, merging: str | None) -> tuple[str, list[str]]:
    found = await status(git)
    if not (found.changes or merging):
        return found.head, []
    changes = await sort_changes(git, found.changes, scanner)
    async with preparation.scratch_index(git, copied=True) as apart:
        held_back = await _stage(apart, changes)
        tree = await apart("write-tree")
    if not merging and tree == await git("rev-parse", f"{found.head}^{{tree}}"):
        return found.head, held_back
    return await commit_tree(git, tree, [found.head, *filter(None, [merging])], message, sign=False), held_back


async def sort_changes(git: Git, changes: list[Change], scanner: SecretScanner) -> SortedChanges:
    prepared = {each for each in preparation.among(git.folder, changes) if not _is_new_secret(each)}
    held = await to_hold_back(git, [change for change in changes if change not in prepared], scanner)
    return SortedChanges(
        [change for change in changes if change not in held and change not in prepared], held, prepared
    )


async def commit_tree(git: Git, tree: str, parents: list[str], message: str, *, sign: bool) -> str:
    if sign and git.confined:  # the signing key is outside the sandbox
        await publish(git, tree, *parents)
        git = git.outside
    arguments = ("commit-tree", *(f"-p{parent}" for parent in parents), tree)
    made = await committing(git, *arguments, sign=sign, input=message.replace("\0", "") + "\n")
    if made.code != 0:
        raise failure(arguments, made)
    return object_id(text(made))


async def committing(git: Git, command: str, *arguments: str, sign: bool, input: str | None = None) -> Finished:
    """Runs a git command that makes a commit, as the user or, if git has no identity for the user, as spwn."""
    if sign:  # a signing program that waits for a passphrase would wait for ever
        git = replace(git, timeout=min(git.timeout, _SIGNING_SECONDS), description="signing the commit")
    arguments = ("-c", "maintenance.auto=false", command, "-S" if sign else "--no-gpg-sign", *arguments)
    made = await git.attempt(*arguments, input=input)
    if made.code != 0 and (b"identity unknown" in made.stderr or b"empty ident" in made.stderr):
        return await git.attempt(*_FALLBACK_IDENTITY, *arguments, input=input)
    return made


def _is_new_secret(change: Change) -> bool:
    return change.is_new and has_a_secret_name(change.path)


async def _stage(git: Git, changes: SortedChanges) -> list[str]:
    """Stages the changes that are taken, and unstages the rest. Returns the paths that are held back."""
    if staged := [change.path for change in changes.held | changes.prepared if change.state not in ("??", ".M")]:
        await unstage(git, staged)
    deleted = (change.path for change in changes.taken if change.state[1] == "D")
    if gone := {path for path in deleted if is_behind_a_link(git.folder, path)}:
        # A parent folder is now a symlink.
        await git("update-index", "--force-remove", "-z", "--stdin", input="\0".join(gone))
    if paths := [each.path.rstrip("/") for each in changes.taken if each.state[1] != "." and each.path not in gone]:
        await git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", input="\0".join(paths))
    return sorted({change.path for change in changes.held})


async def unstage(git: Git, paths: Iterable[str]) -> None:
    await git("reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul", "HEAD", input="\0".join(paths))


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
