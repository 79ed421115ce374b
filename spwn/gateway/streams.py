"""Moves bytes over TCP connections, with backpressure."""

import asyncio
import contextlib
import socket
from collections.abc import Coroutine
from typing import Any

_PIECE = 64 << 10
_LINGER_SECONDS = 5


class Stream:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        # With no write buffer, `drain` waits until the kernel has the bytes, so `close` cannot lose them.
        writer.transport.set_write_buffer_limits(0)
        with contextlib.suppress(OSError):  # it has been reset already, or is not TCP
            connection = writer.get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # asyncio skips an accepted socket

    @property
    def is_open(self) -> bool:
        return not self.reader.at_eof() and not self.writer.is_closing()

    async def read(self) -> bytes:
        return await self.reader.read(_PIECE)

    async def write(self, data: bytes) -> None:
        if self.writer.is_closing():
            raise ConnectionResetError("the connection was closed")
        self.writer.write(data)
        await self.writer.drain()

    def end_writing(self) -> None:
        if self.writer.can_write_eof():
            self.writer.write_eof()
        else:  # TLS has no half-close
            self.writer.close()

    async def linger(self) -> None:
        """Discards input until the other end closes.

        Closing with unread bytes resets the connection and loses the response.
        """
        with contextlib.suppress(OSError):
            self.end_writing()
            async with asyncio.timeout(_LINGER_SECONDS):
                while await self.read():
                    pass

    def close(self) -> None:
        self.writer.transport.abort()


async def splice(one: Stream, other: Stream) -> None:
    """Copies both ways, until both have ended or either has failed."""
    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(_copy(one, other))
            group.create_task(_copy(other, one))
    except* OSError:
        pass


async def _copy(source: Stream, sink: Stream) -> None:
    while data := await source.read():
        await sink.write(data)
    sink.end_writing()


async def first_of(*works: Coroutine[Any, Any, None]) -> None:
    """Runs `works` until one finishes, cancels the others, and raises if that one raised."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    next(task for task in tasks if task in done).result()
