"""Serves `spwn prompt` to hooks in a sandbox, which cannot reach the server's own socket.

A request is one line of JSON, with the hook's ticket and its question. The answer is one line of JSON too.
"""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable
from socket import socket

from spwn.core.errors import SpwnError
from spwn.core.models import parse
from spwn.hooks.runner import AskFromHook

_REQUEST_SECONDS = 10
_AT_ONCE = 8


class HookPrompts:
    def __init__(self, ask: Callable[[AskFromHook], Awaitable[str | None]]) -> None:
        self._ask = ask
        self._callers: set[asyncio.StreamWriter] = set()
        self._server: asyncio.Server

    async def listen(self, listener: socket) -> "HookPrompts":
        self._server = await asyncio.start_server(self._serve, sock=listener)
        return self

    async def close(self) -> None:
        self._server.close()
        for caller in self._callers:
            caller.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._callers.add(writer)
        try:
            with contextlib.suppress(OSError, ValueError, RecursionError):
                if len(self._callers) <= _AT_ONCE:
                    request = json.loads(await asyncio.wait_for(reader.readline(), _REQUEST_SECONDS))
                    writer.write(json.dumps(await self._answer(request)).encode() + b"\n")
        finally:
            self._callers.discard(writer)
            writer.close()

    async def _answer(self, request: object) -> dict[str, object]:
        try:
            return {"answer": await self._ask(parse(AskFromHook, request, "spwn prompt"))}
        except SpwnError as error:
            return {"error": error.to_json()}
