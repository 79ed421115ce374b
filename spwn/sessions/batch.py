"""Merges sessions onto their base one after another, as a verification and a landing both do. It moves no branch."""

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
    """Merging `head` onto the commit `onto` gives `result`, which is `onto` itself if that has all of its work."""

    session: Session
    head: str
    onto: str
    result: str


class History(NamedTuple):
    """Says which commits a merge makes."""

    is_a_batch: bool = False
    """Each session is then one commit on the base's first-parent line."""
    message: str | None = None
    """This is for the last session's merge commit, which is made even where none is needed."""
    sign: bool = False


@contextlib.contextmanager
def about(session: Session) -> Iterator[None]:
    """Has an error say which session it is about, so that the others can go on without that one."""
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
    """Gives each one's last commit and the base's tip, all from one moment."""
    _, base, tips = await branch_tips(members[-1], git, *(each.worktree.branch for each in members[:-1]))
    for member in (each for each in members if each.worktree.branch not in tips):
        raise SpwnError("git", f"the branch {member.worktree.branch} no longer exists", session=member.row.id)
    return {member: tips[member.worktree.branch].commit for member in members}, base


async def merge_in_turn(
    repository: Repository, principal: Principal, heads: Mapping[Session, str], base: str, history: History
) -> list[Step]:
    """A conflict raises an error with the code `conflict`."""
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
    """The commits that a fetched base brought along are the base's own line, so it goes forward to them if it can."""
    upstream = session.row.upstream_commit
    if upstream and upstream in (await repository.divergence(onto, head)).ahead:
        return onto if (await repository.divergence(onto, upstream)).behind else upstream
    return onto
