"""Hands a session to a person's terminal, for `spwn session attach`."""

import contextlib
from collections.abc import AsyncIterator

from spwn.core.errors import SpwnError
from spwn.core.waiting import shielded
from spwn.processes import TerminalCommand
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session


@contextlib.asynccontextmanager
async def attached(session: Session, principal: Principal) -> AsyncIterator[TerminalCommand]:
    """Hands the conversation to the agent's own command line, and commits the person's changes afterwards.

    Meanwhile prompts queue, since a conversation with two writers loses turns.
    """
    name = session.row.short_id
    await session.shelving.bring_back(principal)
    if session.worktree.lock.locked() or session.mid_turn:
        advice = f"wait for it, or run `spwn session interrupt {name}`"
        raise SpwnError("conflict", f"session {name} is in the middle of a turn, or attached elsewhere: {advice}")
    async with session.worktree.lock:
        session.attached = True
        try:
            async with session.agent.attaching(principal) as command:
                yield command
        finally:
            session.attached = False
            await shielded(session.worktree.commit(principal, "A person's turn", screens_history=True))
