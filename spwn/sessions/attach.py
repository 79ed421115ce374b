"""Handing a session's conversation to its agent's own command line, and taking it back."""

import contextlib
from collections.abc import AsyncIterator

from spwn.core.errors import SpwnError
from spwn.core.waiting import shielded
from spwn.sessions.session import Session


@contextlib.asynccontextmanager
async def handed_over(session: Session) -> AsyncIterator[dict[str, object]]:
    """Gives the command to run. Meanwhile prompts queue, since a conversation with two writers loses turns."""
    row, desk = session.row, session.desk
    agent = desk.shared.agents(desk.principal.project, desk.principal.env).get(row.agent)
    if not agent.definition.attach:
        raise SpwnError("invalid", f"{agent.name} has no `attach` command in its definition")
    if not (row.conversation and session.last_turn):
        raise SpwnError("invalid", f"session {row.id[:8]} has no conversation yet: send it a prompt first")
    if session.floor.locked() or session.mid_turn:
        advice = f"wait for it, or run `spwn session interrupt {row.id[:8]}`"
        raise SpwnError("conflict", f"session {row.id[:8]} is in the middle of a turn, or attached elsewhere: {advice}")
    async with session.floor:
        await desk.conversation.close()
        desk.attached = True
        try:
            command = [word.replace("{sessionId}", row.conversation) for word in agent.definition.attach]
            yield {"command": command, "cwd": row.cwd, "env": agent.definition.env}
        finally:
            desk.attached = False
            desk.conversation.note_takeover()
            await shielded(desk.commit(desk.principal, "A person's turn"))
