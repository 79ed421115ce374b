"""Accepts connections on one listening socket, and closes them when the socket is closed."""

import asyncio
import socket
from collections.abc import Callable, Coroutine
from typing import Any

from spwn.core.waiting import Tasks
from spwn.gateway.streams import Stream

Handler = Callable[[Stream], Coroutine[Any, Any, None]]

MOST_CONNECTIONS = 256
"""The limit for one listener. Any more are closed at once, so that no session can use up the server's descriptors."""


class Listening:
    def __init__(self, handle: Handler, on_close: Callable[["Listening"], None]) -> None:
        self._handle = handle
        self._on_close = on_close
        self._connections = Tasks()
        self._server: asyncio.Server | None = None

    async def start(self, listener: socket.socket) -> None:
        self._server = await asyncio.start_server(
            self._accept, sock=listener, backlog=MOST_CONNECTIONS, start_serving=False
        )
        await self._server.start_serving()

    async def close(self) -> None:
        """Closes the socket and its connections. When it returns, every request on them has been charged."""
        if self._server:
            self._server.close()
            self._server = None
        await self._connections.cancel()
        self._on_close(self)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        stream = Stream(reader, writer)
        if self._server is None or len(self._connections) >= MOST_CONNECTIONS:
            stream.close()
        else:
            self._connections.start(self._handle(stream)).add_done_callback(lambda _: stream.close())
