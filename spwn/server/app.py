"""What is done for every request to the HTTP API."""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncGenerator

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from spwn import __version__
from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.server.caller import Caller
from spwn.server.routes import EVERYWHERE, FOR_ANY_VERSION, ON_THE_SOCKET_ONLY, Operation
from spwn.server.service import Service

_STATUSES = {
    "denied": 403,
    "not-found": 404,
    "conflict": 409,
    "outdated": 409,
    "too-large": 413,
    "internal": 500,
    "store": 500,
}


def create_app(service: Service, *, on_a_port: bool = False) -> Router:
    offered = EVERYWHERE if on_a_port else EVERYWHERE + ON_THE_SOCKET_ONLY
    routes = [(method, f"/api{path}", does) for method, path, does in offered]
    if on_a_port:
        from spwn.server import webhooks

        routes.append(("POST", f"{webhooks.PATH}{{workflow}}", webhooks.deliver))
    return Router([Route(path, _Endpoint(service, does), methods=[method]) for method, path, does in routes])


class _Endpoint:
    def __init__(self, service: Service, operation: Operation) -> None:
        self._service = service
        self._operation = operation

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._service.requests += 1
        try:
            try:
                answer, status = await self._answer(Request(scope, receive)), 200
            except Exception as error:
                failure = SpwnError.of(error)
                answer, status = {"error": failure.to_json()}, _STATUSES.get(failure.code, 400)
            if isinstance(answer, AsyncGenerator):
                await _stream(answer, receive, send)
            else:
                await Response(json.dumps(answer), status, media_type="application/json")(scope, receive, send)
        finally:
            self._service.requests -= 1
            self._service.activity.notify()

    async def _answer(self, request: Request) -> object:
        service = self._service
        caller = Caller(service, request, await read_body(request, limits.PAYLOAD))
        with contextlib.suppress(SpwnError):  # not every request is about a project
            if caller.is_in_project:
                service.projects.note_variables(caller.project, caller.variables)
        await asyncio.shield(service.resume())
        if self._operation not in FOR_ANY_VERSION and _is_newer(caller.version):
            _make_way(service, caller)
        return await self._operation(service, caller)


async def read_body(request: Request, limit: int) -> bytes:
    """One that is not far over the limit is read to its end, or its sender would never get to read the refusal."""
    body, size = bytearray(), 0
    if int(request.headers.get("content-length", 0)) <= 2 * limit:
        async for chunk in request.stream():
            body += chunk if (size := size + len(chunk)) <= limit else b""
            if size > 2 * limit:
                break
        if size <= limit:
            return bytes(body)
    raise limits.too_large("the request", limit)


def _is_newer(version: str | None) -> bool:
    def numbers(text: str) -> list[int]:
        return [int(part) for part in text.split(".") if part.isdigit()]

    return version is not None and numbers(version) > numbers(__version__)


def _make_way(service: Service, caller: Caller) -> None:
    older = f"the server is spwn {__version__}, older than this command's {caller.version}"
    if service.busy:
        advice = "let its work end, or run `spwn shutdown`: keep-alive runs carry on in the next server"
        raise SpwnError("conflict", f"{older}, and it is busy; {advice}")
    service.ending.set()
    raise SpwnError("outdated", older, pid=os.getpid())


async def _stream(batches: AsyncGenerator[list[object], None], receive: Receive, send: Send) -> None:
    """Not starlette's `StreamingResponse`, whose first use imports anyio's back end during a command's first run."""

    async def write() -> None:
        await send(
            {"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"application/x-ndjson")]}
        )
        async with contextlib.aclosing(batches):
            try:
                async for batch in batches:
                    await send({"type": "http.response.body", "body": _lines(batch), "more_body": True})
                last = b""
            except Exception as error:
                last = _lines([{"error": SpwnError.of(error).to_json()}])
        await send({"type": "http.response.body", "body": last})

    both = [asyncio.ensure_future(write()), asyncio.ensure_future(receive())]  # the next message is the hang-up
    try:
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in both:
            task.cancel()


def _lines(values: list[object]) -> bytes:
    return "".join(f"{json.dumps(value)}\n" for value in values).encode()
