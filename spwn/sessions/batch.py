"""Works out the result of merging sessions onto their base, one after another, without moving any branch.

Verifying and landing both use this, so that what lands is what was verified.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from spwn.core.errors import SpwnError
from spwn.git import landing
from spwn.git.command import Git
from spwn.git.comparing import Tip
from spwn.git.repository import Repository
from spwn.sessions.merge_status import branch_tips
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session

MOST_MEMBERS = 1000


class Step(NamedTuple):
    """One merge: `head` onto the commit `onto` gives `result`. That equals `onto` if there was nothing to merge."""

    session: Session
    head: str
    onto: str
    result: str


class History(NamedTuple):
    """Options that decide which commits the merges make."""

    is_a_batch: bool = False
    """If true, each session becomes one commit on the base's first-parent line."""
    message: str | None = None
    """The message for the last session's merge commit. With one, that commit is made even if a fast-forward would do.
    """
    sign: bool = False


@contextlib.contextmanager
def about(session: Session) -> Iterator[None]:
    """Adds the session's id to any error in the block, so that the caller can go on without that session."""
    try:
        yield
    except SpwnError as error:
        raise SpwnError(error.code, error.message, **{"session": session.row.id, **error.details}) from None


def require_one_base(members: Sequence[Session]) -> None:
    base, seen = members[-1].row.base_branch, set()
    for member in members:
        with about(member):
            member.require_open()
            member.worktree.require_branch()
            if member in seen:
                raise SpwnError("invalid", f"session {member.row.short_id} is in the batch twice")
            if member.row.base_branch != base:
                why = f"session {member.row.short_id} lands on {member.row.base_branch}, and not on {base}"
                raise SpwnError("invalid", f"{why}: a batch has one base")
        seen.add(member)


async def heads_of(members: Sequence[Session], git: Git) -> tuple[dict[Session, str], Tip]:
    """Returns each session's last commit and the base's tip, all read at one moment."""
    _, base, tips = await branch_tips(members[-1], git, *(each.worktree.branch for each in members[:-1]))
    for member in (each for each in members if each.worktree.branch not in tips):
        raise SpwnError("git", f"the branch {member.worktree.branch} no longer exists", session=member.row.id)
    return {member: tips[member.worktree.branch].commit for member in members}, base


async def merge_in_turn(
    repository: Repository, principal: Principal, heads: Mapping[Session, str], base: str, history: History
) -> list[Step]:
    """Merges each of `heads` onto the result of the one before. A conflict raises an error with the code `conflict`."""
    steps: list[Step] = []
    for session, head in heads.items():
        onto, message = steps[-1].result if steps else base, history.message if len(steps) + 1 == len(heads) else None
        start = await _with_its_upstream(repository, session, onto, head) if history.is_a_batch else onto
        is_one_commit = len((await repository.divergence(start, head)).ahead) == 1
        with about(session):
            try:
                result = await landing.merged(
                    repository,
                    start,
                    head,
                    message or f"Merge {session.worktree.branch}: {session.worktree.commit_subject(principal)}",
                    sign=history.sign,
                    may_fast_forward=not message and (is_one_commit or not history.is_a_batch),
                )
            except SpwnError as error:
                if error.code != "conflict" or onto == base:
                    raise
                files = ", ".join(map(str, error.details["files"]))  # type: ignore[call-overload]
                why = f"{session.worktree.branch} conflicts in {files} with its base or a session before it"
                raise SpwnError("conflict", why, **error.details) from None
        steps.append(Step(session, head, onto, result))
    return steps


async def _with_its_upstream(repository: Repository, session: Session, onto: str, head: str) -> str:
    """Returns `onto`, fast-forwarded if possible to the upstream commit that the session started from.

    Those fetched commits then stay on the base's first-parent line.
    """
    upstream = session.row.upstream_commit
    if upstream and upstream in (await repository.divergence(onto, head)).ahead:
        return onto if (await repository.divergence(onto, upstream)).behind else upstream
    return onto
