"""One child process, as asyncio reports on it.

asyncio's own `Process.wait` also waits for the pipes, which a background grandchild can hold open for ever.
"""

import asyncio
import contextlib
import os
import sys
from collections.abc import Callable
from typing import cast

Sink = Callable[[bytes], None]

_LAST_OUTPUT_SECONDS = 0.05


def watch_exits_without_threads() -> None:
    """Python 3.11 starts a thread for each child, which takes as long as starting the child. Later ones do this."""
    if sys.version_info < (3, 12) and sys.platform == "linux":
        with contextlib.suppress(OSError, AttributeError):  # a kernel before 5.3
            os.close(os.pidfd_open(os.getpid()))
            watcher = asyncio.PidfdChildWatcher()
            watcher.attach_loop(asyncio.get_running_loop())
            asyncio.set_child_watcher(watcher)


class Child(asyncio.SubprocessProtocol):
    """`stdout` and `stderr` are given each chunk, and then an empty one when the pipe closes."""

    def __init__(self, stdout: Sink, stderr: Sink) -> None:
        self._sinks = {1: stdout, 2: stderr}
        self._exited = asyncio.Event()
        self._closed = asyncio.get_running_loop().create_future()
        self.transport: asyncio.SubprocessTransport

    @property
    def pid(self) -> int:
        return self.transport.get_pid()

    @property
    def running(self) -> bool:
        return not self._exited.is_set()

    @property
    def stdin(self) -> asyncio.WriteTransport:
        return cast(asyncio.WriteTransport, self.transport.get_pipe_transport(0))

    async def wait(self) -> int | None:
        """The exit code, or None after a signal, once what the process wrote has been read."""
        await self._exited.wait()
        if not self._closed.done():
            await asyncio.wait([self._closed], timeout=_LAST_OUTPUT_SECONDS)
        code = self.transport.get_returncode()
        return None if code is None or code < 0 else code

    def ignore_output(self) -> None:
        """Goes on emptying the pipes, so that a grandchild that still writes to them neither blocks nor dies."""
        self._sinks.clear()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if sink := self._sinks.get(fd):
            sink(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.pipe_data_received(fd, b"")

    def process_exited(self) -> None:
        self._exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.transport.close()
        self._closed.set_result(None)
