"""Finds the saved refs that are no longer needed, since their session's base now has all of their commits."""

from collections.abc import Mapping

from spwn.git import rewinds
from spwn.git.command import Git, text
from spwn.git.session_branches import SessionBranches

SAVED = tuple(f"refs/spwn/{kind}/" for kind in ("deleted", "aborted", "rewritten", "aside"))
"""The prefixes of the refs under which spwn saves a session's commits. A session's short id follows each."""
RESTORED = "refs/spwn/restored/"
"""The prefix for a restored commit whose original ref was taken. The commit's id follows it."""


async def listed(git: Git, *prefixes: str) -> dict[str, str]:
    """Gives each ref's commit, by the ref's name."""
    lines = (await git("for-each-ref", "--format=%(refname) %(objectname)", *prefixes)).splitlines()
    return {name: commit for name, _, commit in (line.rpartition(" ") for line in lines)}


async def earlier_values(git: Git, ref: str) -> list[str]:
    """Returns the commits in a ref's reflog. A ref that was saved twice has its first save only there."""
    return text(await git.attempt("rev-list", "-g", ref, "--")).split()


async def landed(git: Git, bases: Mapping[str, str]) -> dict[str, str]:
    """Returns the saved refs whose commits are all on their session's base, each with its commit.

    `bases` maps a session's short id to its base branch. Reaching another session's branch does not count as landing.
    """
    found, branches = {}, SessionBranches.of(git)
    for ref, commit in (await listed(git, *SAVED)).items():
        base = bases.get(ref.split("/")[3])
        if base and not await branches.includes(git, base):
            commits = {commit, *await earlier_values(git, ref)}
            if all([await rewinds.has_commit(git, f"refs/heads/{base}", each) for each in commits]):
                found[ref] = commit
    return found
