"""Gets a message to the turn that is under way, without ending it."""

import asyncio

from spwn.core.errors import SpwnError
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session

_RETRY_SECONDS = 0.1


async def steer(session: Session, principal: Principal, text: str) -> None:
    """Returns once the agent has `text`. If the turn is starting, or is between two corrections, this waits for it."""
    if not text.strip():
        raise SpwnError("invalid", "there is nothing to steer with: the text is empty")
    session.require_open()
    session.carry_on(principal)
    while session.working:
        changed, exchange, connection = session.changed.changed(), session.exchange, session.agent.connection
        if connection and not connection.can_steer and exchange and exchange.is_prompted:
            raise SpwnError("invalid", f"{connection.agent.name} cannot be steered: interrupt it, or send a prompt")
        if connection and exchange and exchange.is_prompted and await connection.steer(session.agent.redact(text)):
            session.agent.transcript.add_steering(text)
            session.changed.notify()
            return await session.agent.transcript.save()
        await asyncio.wait([changed], timeout=_RETRY_SECONDS if exchange and exchange.is_prompted else None)
    raise SpwnError("conflict", f"session {session.row.short_id} has no turn under way to steer: send it a prompt")
