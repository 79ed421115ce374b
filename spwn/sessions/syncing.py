"""Brings the commits of a session's base, or of a remote's branch, into its worktree.

A sync is shielded, so it is finished even if its run is stopped meanwhile.
"""

from typing import Literal, NamedTuple

from typing_extensions import TypeAliasType, TypedDict

from spwn.core.errors import SpwnError
from spwn.core.waiting import shielded
from spwn.git import branch_names, remotes, syncing
from spwn.git.repository import Repository
from spwn.sessions.merge_status import branch_tips
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.session import Session
from spwn.sessions.taken_back import has_new_work
from spwn.sessions.worktree_lock import is_busy, worktree_lock


class UpToDate(TypedDict):
    outcome: Literal["upToDate"]


class Merged(TypedDict):
    outcome: Literal["merged"]
    summary: str


class Conflicted(TypedDict):
    outcome: Literal["conflicted"]
    conflicts: list[str]


class ReplayedResolution(TypedDict):
    outcome: Literal["replayedResolution"]
    files: list[str]


SyncOutcome = TypeAliasType("SyncOutcome", UpToDate | Merged | Conflicted | ReplayedResolution)


class Fetched(NamedTuple):
    """A remote's branch, to be merged in place of the local base."""

    name: str
    commit: str
    is_the_base: bool


async def fetch(
    session: Session, principal: Principal, repositories: ProjectRepositories, remote: str, branch: str | None
) -> Fetched:
    """Fetches `branch` from `remote`. By default it is the branch with the name of the session's base."""
    row, repository = session.row, await repositories.open(principal)
    if (branch := row.base_branch if branch is None else branch) is None:
        raise SpwnError("invalid", f"session {row.short_id} has no base, so say which branch of {remote} to merge")
    git = repository.git.with_env(**await repositories.credentials(principal))
    await branch_names.require_valid(git, branch)
    await remotes.require_known(git, remote)
    async with repository.locks.remotes:
        commit = await git("rev-parse", "--verify", await remotes.fetch_branch(git, remote, branch))
    return Fetched(f"{remote}/{branch}", commit, branch == row.base_branch)


async def sync(session: Session, principal: Principal, repository: Repository, fetched: Fetched | None) -> SyncOutcome:
    """Merges the base, or `fetched`, into the worktree.

    A shelved session that is up to date stays shelved, since a merge queue syncs every session each time that it looks.
    """
    async with session.shelving.looking(principal):
        if session.shelving.is_shelved:
            if not (fetched or is_busy(session)) and await _is_up_to_date(session, repository):
                return {"outcome": "upToDate"}
            await session.shelving.bring_back(principal)
        async with worktree_lock(session, "synced"):
            return await shielded(_sync(session, principal, repository, fetched))


async def abort(session: Session, principal: Principal, repository: Repository) -> None:
    row, worktree = session.row, session.worktree
    async with session.shelving.looking(principal), worktree_lock(session, "reset"):
        if worktree.has_open_merge or syncing.is_aborting(worktree.path):
            await worktree.abort_merge(principal)
            if row.upstream_commit:  # the aborted sync may have advanced it
                had = await repository.git("merge-base", row.upstream_commit, f"refs/heads/{worktree.branch}")
                await _note_upstream(session, had)


async def _is_up_to_date(session: Session, repository: Repository) -> bool:
    head, base, _ = await branch_tips(session, repository.git)
    behind, _, marked = await repository.divergence(base.commit, head)
    return not (behind or marked)


async def _sync(session: Session, principal: Principal, repository: Repository, fetched: Fetched | None) -> SyncOutcome:
    worktree = session.worktree
    made = await worktree.commit_what_is_left(principal)
    if made.conflicts:
        return {"outcome": "conflicted", "conflicts": made.conflicts}
    if fetched:
        name, head, incoming = fetched.name, made.head, fetched.commit
    else:
        head, base, _ = await branch_tips(session, repository.git)
        name, incoming = session.row.base_branch or "", base.commit
    behind, _, marked = await repository.divergence(incoming, head)
    if marked:
        return {"outcome": "conflicted", "conflicts": marked}
    replayed = await _merge_in(session, principal, repository, head, incoming, name) if behind else None
    if fetched and fetched.is_the_base:
        await _note_upstream(session, incoming)
    if not behind:
        return {"outcome": "upToDate"}
    if replayed is None:
        return {"outcome": "merged", "summary": f"Merged {behind} commit{'s' * (behind != 1)} from {name}."}
    if still_open := (await worktree.commit(principal, "A recorded resolution")).conflicts:
        return {"outcome": "conflicted", "conflicts": still_open}
    return {"outcome": "replayedResolution", "files": replayed}


async def _merge_in(
    session: Session, principal: Principal, repository: Repository, head: str, incoming: str, name: str
) -> list[str] | None:
    row, worktree = session.row, session.worktree
    has_nothing_new = row.landed and not await has_new_work(row, repository.git, head, incoming)
    replayed = await worktree.merge_in(principal, head, incoming, name)
    if replayed is None and row.landed and has_nothing_new:  # the sync's own merge commit is not new work either
        row.landed = {**row.landed, "head": await repository.git.commit_of(f"refs/heads/{worktree.branch}")}
        await session.save()
    return replayed


async def _note_upstream(session: Session, commit: str) -> None:
    session.row.upstream_commit = commit
    await session.save()
