"""Operations on the server itself, and on what all projects share."""

import os

from spwn import __version__
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel
from spwn.server.caller import Caller
from spwn.server.runs import waiting_for
from spwn.server.service import Service


class NewToken(InputModel):
    token: str


async def status(service: Service, caller: Caller) -> object:
    runs = [
        {
            "ref": run.row.ref,
            "project": str(service.projects.with_id(run.row.project).dir),
            "status": run.row.status,
            "carriesOn": run.row.carries_on,
            "waitingFor": waiting_for(service, run.row),
        }
        for run in service.live.runs.values()
    ]
    about = {"pid": os.getpid(), "version": __version__, "home": str(service.home.path)}
    return {**about, "startedAt": service.started_at, "runs": runs, "turns": len(service.sessions.busy)}


async def shutdown(service: Service, caller: Caller) -> object:
    """Gives the status from just before."""
    before = await status(service, caller)
    service.ending.set()
    return before


async def doctor(service: Service, caller: Caller) -> object:
    from spwn.server.doctor import examine

    return await examine(service, caller)


async def listen(service: Service, caller: Caller) -> object:
    from spwn.server import listener

    return await listener.listen(service, caller)


async def packet(service: Service, caller: Caller) -> object:
    from spwn.server import packets

    name = caller.request.path_params.pop("operation")
    if name not in packets.OPERATIONS:
        raise SpwnError("not-found", f"there is no operation '{name}' on packets")
    return await packets.OPERATIONS[name](service, caller)


async def set_token(service: Service, caller: Caller) -> object:
    service.token.save(caller.given(NewToken).token)
    return {"saved": True}


async def clear_token(service: Service, caller: Caller) -> object:
    service.token.clear()
    return {"saved": False}
