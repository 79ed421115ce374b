"""Operations on the server itself, and on the GitHub token that all projects share."""

import os

from typing_extensions import TypedDict

from spwn import __version__
from spwn.api.lifetime import Lifetime
from spwn.api.operation import operation
from spwn.core.home import Home
from spwn.core.models import InputModel
from spwn.github.account import SavedToken
from spwn.runs.live import LiveRuns
from spwn.sessions.manager import Sessions
from spwn.store.runs import RunStatus


class NewToken(InputModel):
    token: str


class LiveRun(TypedDict):
    ref: str
    project: str
    """The project's folder."""
    status: RunStatus
    carriesOn: bool
    """The run would go on in the next server."""
    waitingFor: str | None


class ServerStatus(TypedDict):
    pid: int
    version: str
    home: str
    startedAt: int
    runs: list[LiveRun]
    turns: int


class Released(TypedDict):
    pid: int | None
    """The server's, if it ends now."""


class TokenSaved(TypedDict):
    saved: bool


@operation(http="GET /status", for_newer_clients=True)
async def status(home: Home, lifetime: Lifetime, live: LiveRuns, sessions: Sessions) -> ServerStatus:
    """Describes the server and its live runs."""
    runs: list[LiveRun] = [
        {
            "ref": run.row.ref,
            "project": str(run.project.dir),
            "status": run.row.status,
            "carriesOn": run.row.survives_restart,
            "waitingFor": live.waiting_for(run.row),
        }
        for run in live.runs.values()
    ]
    return {
        "pid": os.getpid(),
        "version": __version__,
        "home": str(home.path),
        "startedAt": lifetime.started_at,
        "runs": runs,
        "turns": sum(session.working for session in sessions.busy),
    }


@operation(http="POST /shutdown", socket_only=True, for_newer_clients=True)
async def shutdown(home: Home, lifetime: Lifetime, live: LiveRuns, sessions: Sessions) -> ServerStatus:
    """Ends the server, and gives its status from just before."""
    before: ServerStatus = await status.function(home, lifetime, live, sessions)
    lifetime.ending.set()
    return before


@operation(http="POST /release", socket_only=True)
async def release(lifetime: Lifetime) -> Released:
    """Has the server end as soon as it has no work, and nobody else is connected."""
    lifetime.is_released = True
    if lifetime.requests > 1 or lifetime.has_work():
        return {"pid": None}
    lifetime.ending.set()
    return {"pid": os.getpid()}


@operation(http="PUT /token", socket_only=True)
async def set_token(params: NewToken, token: SavedToken) -> TokenSaved:
    token.save(params.token)
    return {"saved": True}


@operation(http="DELETE /token", socket_only=True)
async def clear_token(token: SavedToken) -> TokenSaved:
    token.clear()
    return {"saved": False}
