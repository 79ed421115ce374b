"""Locks a session's worktree for a sync or a landing. If the session is busy, that fails and does not wait."""

import contextlib
from collections.abc import AsyncIterator

from spwn.core.errors import SpwnError
from spwn.sessions.session import Session


@contextlib.asynccontextmanager
async def worktree_lock(session: Session, verb: str) -> AsyncIterator[None]:
    """`verb` says what cannot be done to a busy session, as in "synced"."""
    if is_busy(session):
        raise busy(session, verb)
    async with session.worktree.lock:
        session.require_open()
        yield


def is_busy(session: Session) -> bool:
    return session.mid_turn or session.attached


def busy(session: Session, verb: str) -> SpwnError:
    why = "a person is attached to it" if session.attached else "it is in the middle of a turn"
    return SpwnError("conflict", f"session {session.row.short_id} cannot be {verb} now: {why}", files=[])
