"""Finds a session's base: the commit that its branch starts from, and the branch that it lands on."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from spwn.core.checkouts import Checkout
from spwn.core.errors import SpwnError
from spwn.git.command import Git, text
from spwn.git.remotes import fetch_branch
from spwn.git.session_branches import SessionBranches


class Base(NamedTuple):
    commit: str
    branch: str | None
    """The branch to land on, or None if the session starts from a tag or a bare commit."""
    is_upstream: bool = False
    """True if the commit comes from a remote's branch, and so may have history that the local branch lacks."""


async def checked_out(git: Git, git_dir: Path | None = None) -> str | None:
    """Returns the branch that is checked out, or None if HEAD is detached or there is no repository."""
    if git_dir := git_dir or ((checkout := Checkout.around(git.folder)) and checkout.git_dir):
        with contextlib.suppress(OSError, ValueError):  # reading HEAD usually saves starting git
            head = (git_dir / "HEAD").read_text().strip()
            if head.startswith("ref: refs/heads/") and not head.endswith("/.invalid"):  # a reftable's dummy HEAD
                return head.removeprefix("ref: refs/heads/")
    return text(await git.attempt("symbolic-ref", "-q", "HEAD")).removeprefix("refs/heads/") or None


async def is_branch(git: Git, name: str) -> bool:
    """Returns whether `name` is a local branch. One that is checked out counts even before its first commit."""
    found = await git.attempt("show-ref", "-q", "--verify", f"refs/heads/{name}")
    return found.code == 0 or name == await checked_out(git)


async def ref_of(git: Git, branch: str) -> str | None:
    """Returns a ref for a base branch, which may exist only on a remote, or None if it is gone."""
    if await is_branch(git, branch):
        return branch
    return await git("for-each-ref", "--count=1", "--format=%(refname)", f"refs/remotes/*/{branch}") or None


async def default_names(git: Git) -> list[str]:
    """Returns the names that the repository's default branch may have, the likeliest first."""
    remotes_head = text(await git.attempt("symbolic-ref", "-q", "refs/remotes/origin/HEAD"))
    configured = text(await git.attempt("config", "init.defaultBranch"))
    return list(filter(None, (remotes_head.removeprefix("refs/remotes/origin/"), configured, "main", "master")))


async def branch_or_default(git: Git, branch: str) -> str | None:
    """Returns `branch` or, if it has been deleted, the repository's default branch. Returns None if neither exists.

    A branch counts as deleted even if a session has since taken its name.
    """
    if branch not in SessionBranches.of(git).marked("local") and await is_branch(git, branch):
        return branch
    for name in await default_names(git):
        if await is_branch(git, name):
            return name
    return None


async def resolve(git: Git, ref: str | None) -> Base:
    """Returns the base that `ref` names or, with no `ref`, what the project has checked out.

    A session that starts from a remote's branch, such as `origin/main`, lands on the local one, `main`.
    """
    ref = ref if ref is not None else _interrupted_branch(git.folder)
    if ref and await git.commit_of(f"refs/heads/{ref}"):  # a tag may have the same name
        ref = f"refs/heads/{ref}"
    elif ref is not None and (ref.startswith("-") or not await git.commit_of(ref)):
        raise SpwnError("git", f"the base '{ref}' names no commit in {git.folder}")
    found = await git.attempt("rev-parse", f"{ref or 'HEAD'}^{{commit}}", "--symbolic-full-name", ref or "HEAD", "--")
    if found.code != 0:
        advice = "a session's branch starts from one, so make a first commit"
        raise SpwnError("git", f"the repository at {git.folder} has no commit yet: {advice}")
    commit, name, *_ = text(found).split("\n")
    if name.startswith("refs/remotes/"):
        return Base(commit, name.split("/", 3)[3], is_upstream=True)
    return Base(commit, name.removeprefix("refs/heads/") if name.startswith("refs/heads/") else None)


async def fetch_and_resolve(git: Git, ref: str | None) -> Base:
    """Fetches from the remote, and then returns the base that `ref` names.

    A local branch is never moved. If it lacks commits that its upstream has, the session starts from the upstream.
    """
    remotes = (await git("remote")).split()
    if not remotes:
        raise SpwnError("git", f"cannot fetch: {git.folder} has no remote")
    default = "origin" if "origin" in remotes else remotes[0]
    if ref and (remote := next((name for name in remotes if ref.startswith(f"{name}/")), None)):
        return await resolve(git, await fetch_branch(git, remote, ref.removeprefix(f"{remote}/")))
    local = await resolve(git, ref) if ref is None or await git.commit_of(f"refs/heads/{ref}") else None
    if not (local and local.branch):
        await git("fetch", "-q", "--no-write-fetch-head", "--", default)
        is_remote_branch = ref and await git.commit_of(f"refs/remotes/{default}/{ref}")
        return await resolve(git, f"refs/remotes/{default}/{ref}" if is_remote_branch else ref)
    upstream = "--format=%(upstream:remotename) %(upstream:remoteref)"
    remote, _, name = (await git("for-each-ref", upstream, f"refs/heads/{local.branch}")).partition(" ")
    if remote not in remotes:
        remote, name = default, local.branch
    theirs = await resolve(git, await fetch_branch(git, remote, name.removeprefix("refs/heads/")))
    is_up_to_date = await git.succeeds("merge-base", "--is-ancestor", theirs.commit, local.commit)
    return local if is_up_to_date else theirs._replace(branch=local.branch)


def _interrupted_branch(folder: Path) -> str | None:
    """Returns the branch that a rebase or a bisection has detached HEAD from, and will return to."""
    if checkout := Checkout.around(folder):
        for name in ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"):
            with contextlib.suppress(OSError):
                if (found := os.fsdecode((checkout.git_dir / name).read_bytes()).strip()) != "detached HEAD":
                    return found
    return None


async def before_any_sessions_work(git: Git, commit: str) -> str:
    """Returns `commit`, or if only sessions' branches have it, its latest ancestor on a person's branch or tag."""
    branches = SessionBranches.of(git)
    others = (*branches.other_branches, *branches.other_remote_branches, "--tags", "HEAD")
    if not (listed := (await git("rev-list", "--boundary", commit, "--not", *others, "--")).split()):
        return commit
    return next((each[1:] for each in listed if each[0] == "-"), None) or await git("rev-parse", "HEAD")
