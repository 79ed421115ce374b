"""Decides whether a session's folder may go, and has it shelved."""

import asyncio
import contextlib
from pathlib import Path

from spwn.confinement import homes
from spwn.core.checkouts import git_dir_of
from spwn.core.errors import SpwnError
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session
from spwn.upkeep import disk

_PATIENCE_SECONDS = 2


async def shelve_if_idle(
    session: Session, principal: Principal, own: Path, since: float, *, dry_run: bool
) -> int | None:
    """Gives the bytes that were freed, or None if the session has been used after `since`, which is in seconds.

    Raises with the reason if it is idle and must stay all the same. `own` is the folder that it has if it is confined.
    """
    worktree, shelving = session.worktree, session.shelving
    if shelving.is_shelved or not worktree.exists or _recorded_use(session) > since:
        return None
    if (before := await asyncio.to_thread(disk.contents_of, worktree.path)).changed_at > since:
        return None
    with contextlib.suppress(TimeoutError):  # a merge queue may be taking a look
        await asyncio.wait_for(shelving.released.until(lambda: not shelving.users), _PATIENCE_SECONDS)
    if worktree.lock.locked() or session.working:
        return None
    async with worktree.lock:
        if not session.is_open or shelving.users or _recorded_use(session) > since:
            return None
        await _require_at_rest(session, dry_run=dry_run)
        shelf, why_unclean = await shelving.survey(principal)
        if why_unclean:
            raise SpwnError("conflict", why_unclean)
        kept = await asyncio.to_thread(disk.size_of, *(worktree.path / each for each in shelf.kept))
        caches = await asyncio.to_thread(disk.size_of, *homes.caches_in(own / "home"))

        def is_untouched(moved: Path) -> bool:
            return disk.contents_of(moved).fingerprint == before.fingerprint and not disk.program_in(moved)

        if dry_run or await shelving.put_away(principal, shelf, is_untouched):
            return max(before.bytes - kept, 0) + caches
    return None


def _recorded_use(session: Session) -> float:
    row, turn = session.row, session.last_turn
    times = row.created_at, turn and (turn.ended_at or turn.started_at), row.landed and row.landed["at"]
    with contextlib.suppress(FileNotFoundError):
        return max(session.worktree.path.stat().st_mtime, *((each or 0) / 1000 for each in times))
    return float("inf")


async def _require_at_rest(session: Session, *, dry_run: bool) -> None:
    """Closes an agent that is only waiting, which is started again at its next turn."""
    path = session.worktree.path
    if session.mid_turn:
        raise SpwnError("conflict", "it has a turn that was cut off")
    if not session.agent.can_be_closed:
        raise SpwnError("conflict", "its agent would lose its conversation")
    if (git_dir_of(path) / "locked").exists():
        raise SpwnError("conflict", "`git worktree lock` has locked it")
    if not dry_run:
        await session.agent.close()
    if not session.agent.connection and (program := await asyncio.to_thread(disk.program_in, path)):
        raise SpwnError("conflict", f"{program} is running there")
