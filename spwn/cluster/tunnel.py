"""Joins a socket to a channel's stream. One at each end takes a connection from a node's sandbox to the gateway."""

import asyncio
import contextlib
import socket
from collections.abc import Callable
from typing import cast

from spwn.cluster.channel import Channel, Stream
from spwn.core.waiting import Tasks


class Tunnel(asyncio.Protocol):
    """It takes what comes for `name` at once, and keeps that until it has its socket."""

    def __init__(self, channel: Channel, name: str, tasks: Tasks, on_end: Callable[["Tunnel"], None]) -> None:
        self._stream = Stream(channel, name, self._deliver)
        self._stream.on_abort = self.close
        self._stream.pause(True)
        self._tasks = tasks
        self._on_end = on_end
        self._transport: asyncio.Transport | None = None
        self._early: list[bytes] = []
        self._is_closed = False
        self._directions_open = 2

    def close(self) -> None:
        """What has come for the socket is still written to it."""
        self._is_closed = True
        if self._transport:
            self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = own = cast(asyncio.Transport, transport)
        with contextlib.suppress(OSError):  # it is not TCP
            own.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._stream.on_full = lambda is_full: own.pause_reading() if is_full else self._resume_reading(own)
        self._stream.pause(False)
        while self._early:
            self._deliver(self._early.pop(0))
        if self._is_closed:
            own.close()

    def data_received(self, data: bytes) -> None:
        self._stream.write(data)

    def eof_received(self) -> bool:
        self._stream.close()
        self._end_a_direction()
        return True

    def pause_writing(self) -> None:
        self._stream.pause(True)

    def resume_writing(self) -> None:
        self._stream.pause(False)

    def connection_lost(self, exc: Exception | None) -> None:
        self._tasks.start(self._end())

    async def _end(self) -> None:
        await self._stream.drain()
        self._stream.abort()
        self._on_end(self)

    def _resume_reading(self, transport: asyncio.Transport) -> None:
        if not self._stream.is_closing():
            transport.resume_reading()

    def _deliver(self, chunk: bytes) -> None:
        if not self._transport:
            self._early.append(chunk)
        elif chunk and not self._transport.is_closing():
            self._transport.write(chunk)
        elif not chunk:
            with contextlib.suppress(OSError):  # it has been reset
                self._transport.write_eof()
            self._end_a_direction()

    def _end_a_direction(self) -> None:
        self._directions_open -= 1
        if not self._directions_open:
            self.close()
