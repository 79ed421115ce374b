"""Turns an HTTP request into a call of an operation, on the Unix socket and on the port alike."""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncGenerator, Mapping
from pathlib import Path
from typing import NamedTuple

from starlette.requests import Request
from starlette.routing import Mount, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from spwn import __version__
from spwn.api.caller import Person
from spwn.api.operation import Channel, Followed, Operation
from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.core.models import Json
from spwn.core.versions import is_newer
from spwn.server.responses import LinesResponse, error_response, json_response, read_body, unless_hung_up
from spwn.server.routes import api_router
from spwn.server.service import Service


class Command(NamedTuple):
    """The command behind a request. On the socket, each request describes its own in the `Spwn-Caller` header."""

    cwd: str | None
    env: Mapping[str, str]
    version: str | None = None


def socket_app(service: Service, *more_modules: str) -> ASGIApp:
    router = api_router("socket", lambda operation: Endpoint(service, operation, None), more_modules)
    return Router([Mount("/api", router)])


class Endpoint:
    """The ASGI app for one operation. On the port, every request counts as coming from the command `served_by`."""

    def __init__(self, service: Service, operation: Operation, served_by: Command | None) -> None:
        self._service = service
        self._operation = operation
        self._served_by = served_by

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._service.lifetime.requests += 1
        try:
            try:
                response = await self._respond(Request(scope, receive))
            except Exception as error:
                response = error_response(SpwnError.of(error))
            await response(scope, receive, send)
        finally:
            self._service.lifetime.requests -= 1
            self._service.activity.notify()

    async def _respond(self, request: Request) -> ASGIApp:
        service, operation = self._service, self._operation
        body, query = await read_body(request, limits.PAYLOAD), dict(request.query_params)
        command = self._served_by or _command_in(request)
        channel: Channel = "port" if self._served_by else "socket"
        caller = Person(
            channel, service.projects, service.environments, command.cwd, command.env, query.pop("project", None)
        )
        await asyncio.shield(service.resume())
        if service.lifetime.ending.is_set() and channel == "socket" and not operation.for_newer_clients:
            raise SpwnError("outdated", "the server is shutting down: try again", pid=os.getpid())
        if command.cwd:
            with contextlib.suppress(SpwnError, OSError):  # as on a full disk, which must not fail a request to read
                caller.project_at_cwd = await service.moves.notice(Path(command.cwd))
        if not operation.for_newer_clients and command.version and is_newer(command.version):
            raise self._exit_for_newer_client(command.version)
        call = service.dispatcher.call(operation, caller, {**query, **_json_object(body), **request.path_params})
        answer = await (unless_hung_up(request, call) if operation.ends_on_hang_up else call)
        value = answer and answer.value
        value = value.lines if isinstance(value, Followed) else value
        return LinesResponse(value) if isinstance(value, AsyncGenerator) else json_response(value)

    def _exit_for_newer_client(self, version: str | None) -> SpwnError:
        """Shuts an idle server down so that a newer client can start its own. Returns the error to answer with."""
        older = f"the server is spwn {__version__}, older than this command's {version}"
        if self._service.busy:
            advice = "let its work end, or run `spwn shutdown`: keep-alive runs carry on in the next server"
            return SpwnError("conflict", f"{older}, and it is busy; {advice}")
        self._service.lifetime.ending.set()
        return SpwnError("outdated", older, pid=os.getpid())


def _command_in(request: Request) -> Command:
    about = json.loads(request.headers.get("spwn-caller", "{}"))
    return Command(about.get("cwd"), about.get("env", {}), about.get("version"))


def _json_object(body: bytes) -> dict[str, Json]:
    try:
        return {**json.loads(body or "{}")}
    except (ValueError, TypeError, RecursionError):
        raise SpwnError("invalid", "the request's body is not a JSON object") from None
