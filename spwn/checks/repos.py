"""Checks a contract's clauses about a git checkout: `changed_paths_only` and `repos_clean`."""

import contextlib
import os
from dataclasses import replace

from spwn.checks.contract import CleanRepo
from spwn.checks.report import Unmet
from spwn.checks.workspace import Workspace, uncommitted
from spwn.core.errors import SpwnError
from spwn.git.command import Git

_MOST_SHOWN = 100


async def changed_only(workspace: Workspace, repo: str | None, allowed: list[str]) -> str:
    """Checks that only the `allowed` paths have changed. One that ends in a slash allows everything under it."""
    git, folder = workspace.checkout(repo), workspace.folder(repo).resolve()
    # Git lists paths from the top of the work tree, but other clauses start from the repo's folder, so both are taken.
    named = {
        os.path.relpath(start / path, git.folder) + "/" * path.endswith("/")
        for path in allowed
        for start in (folder, git.folder)
        if start == folder or (start / path).is_relative_to(folder)
    }
    if baseline := workspace.baselines.get(str(git.folder)):
        named.update(baseline.written_by_checks)
    folders, changed = tuple(path for path in named if path.endswith("/")), await workspace.changed_paths(git)
    if strays := [path for path in changed if path not in named and not path.startswith(folders)]:
        raise Unmet("these have changed, and should not have:\n" + "\n".join(strays[:_MOST_SHOWN]))
    return f"{len(changed)} paths have changed"


async def is_clean(workspace: Workspace, entry: CleanRepo) -> str:
    """Checks that a checkout has no uncommitted work and, if the entry asks, that HEAD is at its upstream."""
    git = workspace.checkout(entry.repo)
    found = await uncommitted(git)
    if found.changes:
        raise Unmet("these are not committed:\n" + "\n".join(change.path for change in found.changes[:_MOST_SHOWN]))
    if not entry.pushed:
        return "it is clean"
    if (theirs := await _upstream_commit(git, found.branch, entry)) != found.head:
        raise Unmet(f"HEAD is {found.head[:12]}, and its upstream is at {theirs[:12] or 'no commit'}")
    return "it is clean, and pushed"


async def _upstream_commit(git: Git, branch: str | None, entry: CleanRepo) -> str:
    """Returns the commit of the branch's upstream, or "" if it is at none.

    The remote is asked if the entry allows the network. Otherwise, or if that fails, the last fetch's answer is used.
    """
    wanted = "--format=%(upstream) %(upstream:remotename) %(upstream:remoteref)"
    if not branch or not (upstream := (await git("for-each-ref", wanted, f"refs/heads/{branch}")).split()):
        raise Unmet("its branch has no upstream")
    cached, remote, name = upstream
    if entry.network:
        with contextlib.suppress(SpwnError):  # the remote cannot be reached
            asking = replace(git, timeout=entry.remote_timeout_ms / 1000)
            return (await asking("ls-remote", "--", remote, name)).partition("\t")[0]
    return await git.commit_of(cached) or ""
