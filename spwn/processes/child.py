"""The plain launcher's `Process`: one child of the server, as asyncio reports on it.

asyncio's own `Process.wait` also waits for the pipes, which a background grandchild can hold open for ever.
"""

import asyncio
import contextlib
import os
import signal
import sys
from typing import cast

from spwn.processes.launcher import Sink

_LAST_OUTPUT_SECONDS = 0.05


def watch_exits_without_threads() -> None:
    """Has Python 3.11 watch children by pidfd, as later versions do. Its thread for each child is slow to start.

    This ties the whole process to the running loop, so it is only for a program that will never have another.
    """
    if sys.version_info < (3, 12) and sys.platform == "linux":
        with contextlib.suppress(OSError, AttributeError):  # a kernel before 5.3
            os.close(os.pidfd_open(os.getpid()))
            watcher = asyncio.PidfdChildWatcher()
            watcher.attach_loop(asyncio.get_running_loop())
            asyncio.set_child_watcher(watcher)


class Child(asyncio.SubprocessProtocol):
    def __init__(self, stdout: Sink, stderr: Sink) -> None:
        self._sinks = {1: stdout, 2: stderr}
        self._exited = asyncio.Event()
        self._closed = asyncio.get_running_loop().create_future()
        self._transport: asyncio.SubprocessTransport

    @property
    def pid(self) -> int:
        return self._transport.get_pid()

    @property
    def running(self) -> bool:
        return not self._exited.is_set()

    @property
    def stdin(self) -> asyncio.WriteTransport:
        return cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    async def wait(self) -> int | None:
        await self._exited.wait()
        if not self._closed.done():
            await asyncio.wait([self._closed], timeout=_LAST_OUTPUT_SECONDS)
        code = self._transport.get_returncode()
        return None if code is None or code < 0 else code

    def ignore_output(self) -> None:
        self._sinks.clear()

    def pause_output(self, is_paused: bool) -> None:
        for pipe in filter(None, map(self._transport.get_pipe_transport, (1, 2))):
            reading = cast(asyncio.ReadTransport, pipe)
            reading.pause_reading() if is_paused and self.running else reading.resume_reading()

    def kill(self) -> None:
        """Not the transport's `kill`, which first polls, and so can take the exit code that asyncio waits for."""
        if self._transport.get_returncode() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if sink := self._sinks.get(fd):
            sink(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.pipe_data_received(fd, b"")

    def process_exited(self) -> None:
        self._exited.set()
        self.pause_output(False)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport.close()
        self._closed.set_result(None)
