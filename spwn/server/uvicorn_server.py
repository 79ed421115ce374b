"""Runs uvicorn on a socket that is already listening, for as long as the caller decides."""

import asyncio
import contextlib
import os
import socket
from collections.abc import Awaitable, Callable, Iterator

import uvicorn
from starlette.types import ASGIApp

from spwn.core.errors import SpwnError

# A request's head carries the caller's whole environment.
_LARGEST_HEAD = 4 << 20


def listen_on_loopback(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port), backlog=1024)
    except OSError as error:
        raise SpwnError("conflict", f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None
    # Otherwise a body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Uvicorn(uvicorn.Server):
    """Serves until `lifetime` returns. This replaces uvicorn's main loop, which polls ten times a second."""

    def __init__(self, app: ASGIApp, lifetime: Callable[[], Awaitable[object]]) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
            h11_max_incomplete_event_size=_LARGEST_HEAD,
        )
        super().__init__(config)
        self._lifetime = lifetime

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        await self._lifetime()
        asyncio.get_running_loop().call_later(1, self._hang_up)

    def _hang_up(self) -> None:
        """Ends the streams that would go on for ever, such as a panel's, before uvicorn cancels them as an error."""
        for connection in list(self.server_state.connections):
            connection.transport.close()
