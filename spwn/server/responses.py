"""Reads the body of a request, and writes an answer: as JSON, as an error, or as lines of JSON."""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Mapping, Sequence
from typing import TypeVar

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from spwn.api.operation import LINES_TYPE, Lines
from spwn.core import limits
from spwn.core.errors import SpwnError

T = TypeVar("T")

_STATUSES = {
    "denied": 403,
    "not-found": 404,
    "conflict": 409,
    "outdated": 409,
    "too-large": 413,
    "internal": 500,
    "store": 500,
}


async def read_body(request: Request, limit: int) -> bytes:
    """Reads a request's body, or raises `too-large`.

    A body up to twice the limit is still read to its end, since otherwise the sender might never see the refusal.
    """
    body, size = bytearray(), 0
    if int(request.headers.get("content-length", 0)) <= 2 * limit:
        async for chunk in request.stream():
            body += chunk if (size := size + len(chunk)) <= limit else b""
            if size > 2 * limit:
                break
        if size <= limit:
            return bytes(body)
    raise limits.too_large("the request", limit)


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Returns a JSON response. Starlette's `JSONResponse` is not used, since it cannot encode a lone surrogate."""
    return Response(json.dumps(value), status, headers, "application/json")


def error_response(error: SpwnError, status: int | None = None) -> Response:
    return json_response({"error": error.to_json()}, status or _STATUSES.get(error.code, 400))


class LinesResponse:
    """Sends each value as a line of JSON, until the lines end or the caller hangs up. A failure is the last line.

    Starlette's `StreamingResponse` is not used, as it would import anyio's back end during a command's first run.
    """

    def __init__(self, batches: Lines[object]) -> None:
        self._batches = batches

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The body has been read, so `receive` returns only when the caller hangs up.
        both = [asyncio.ensure_future(self._write(send)), asyncio.ensure_future(receive())]
        try:
            await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in both:
                task.cancel()

    async def _write(self, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", LINES_TYPE.encode())]})
        async with contextlib.aclosing(self._batches):
            try:
                async for batch in self._batches:
                    await send({"type": "http.response.body", "body": _encoded(batch), "more_body": True})
                last = b""
            except Exception as error:
                last = _encoded([{"error": SpwnError.of(error).to_json()}])
        await send({"type": "http.response.body", "body": last})


async def unless_hung_up(request: Request, work: Awaitable[T]) -> T | None:
    """Gives the result of `work`, or cancels it and gives None if the caller goes away. Read the body first."""
    task, hang_up = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    hang_up.add_done_callback(lambda _: task.cancel())
    try:
        await asyncio.wait([task])
    finally:
        hang_up.cancel()
    return None if task.cancelled() else task.result()


def _encoded(values: Sequence[object]) -> bytes:
    return "".join(f"{json.dumps(value)}\n" for value in values).encode()
