"""Finds the saved refs that are no longer needed, since their session's base now has all of their commits."""

from collections.abc import Mapping

from spwn.git import rewinds
from spwn.git.command import Git, text
from spwn.git.session_branches import SessionBranches

SAVED = tuple(f"refs/spwn/{kind}/" for kind in ("deleted", "aborted", "rewritten", "aside"))
"""After each of these comes a session's short id."""
RESTORED = "refs/spwn/restored/"
"""Under its own id, this keeps a commit from a backup that could not have the ref which it had."""


async def listed(git: Git, *prefixes: str) -> dict[str, str]:
    """Gives each ref's commit, by the ref's name."""
    lines = (await git("for-each-ref", "--format=%(refname) %(objectname)", *prefixes)).splitlines()
    return {name: commit for name, _, commit in (line.rpartition(" ") for line in lines)}


async def earlier_values(git: Git, ref: str) -> list[str]:
    """A ref that has been saved twice has the first save only in its reflog."""
    return text(await git.attempt("rev-list", "-g", ref, "--")).split()


async def landed(git: Git, bases: Mapping[str, str]) -> dict[str, str]:
    """`bases` has the base branch by a session's short id. A base that is a session's branch has landed nothing."""
    found, branches = {}, SessionBranches.of(git)
    for ref, commit in (await listed(git, *SAVED)).items():
        base = bases.get(ref.split("/")[3])
        if base and not await branches.includes(git, base):
            commits = {commit, *await earlier_values(git, ref)}
            if all([await rewinds.has_commit(git, f"refs/heads/{base}", each) for each in commits]):
                found[ref] = commit
    return found
