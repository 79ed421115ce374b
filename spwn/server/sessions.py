"""Operations on sessions."""

from spwn.server.caller import Caller
from spwn.server.service import Service
from spwn.sessions import views


async def listed(service: Service, caller: Caller) -> object:
    return [views.summary(session) for session in service.sessions.list(caller.sponsor, everyones=True)]
