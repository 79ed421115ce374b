"""Frees the disk space of idle sessions by shelving their worktrees, when that can lose no work."""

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
    session: Session, principal: Principal, confined_folder: Path, since: float, *, dry_run: bool
) -> int | None:
    """Shelves a session that has not been used after `since`, in seconds. Returns the bytes freed, or None if in use.

    Raises the reason if the session is idle but cannot be shelved. `confined_folder` holds a confined session's home.
    """
    worktree, shelving = session.worktree, session.shelving
    if shelving.is_shelved or not worktree.exists or _recorded_use(session) > since:
        return None
    if (before := await asyncio.to_thread(disk.contents_of, worktree.path)).changed_at > since:
        return None
    # A merge queue may be reading the worktree for a moment.
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(shelving.released.until(lambda: not shelving.users), _PATIENCE_SECONDS)
    if worktree.lock.locked() or session.working:
        return None
    async with worktree.lock:
        if not session.is_open or shelving.users or _recorded_use(session) > since:
            return None
        await _require_removable(session, dry_run=dry_run)
        shelf, why_unclean = await shelving.survey(principal)
        if why_unclean:
            raise SpwnError("conflict", why_unclean)
        kept = await asyncio.to_thread(disk.size_of, *(worktree.path / each for each in shelf.kept))
        caches = await asyncio.to_thread(disk.size_of, *homes.caches_in(confined_folder / "home"))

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


async def _require_removable(session: Session, *, dry_run: bool) -> None:
    """Raises unless the worktree can be removed.

    An idle agent is closed, and will be started again for its next turn.
    """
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
