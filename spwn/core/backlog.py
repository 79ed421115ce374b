"""This module bounds the memory for output that is on its way to one run: from commands, responses and files.

Output that is still arriving goes to disk once the run holds too much, so a command is never made to wait, and two that
wait for each other cannot deadlock. Output that is complete is handed over only as fast as the run's code takes it.
"""

import asyncio
import contextlib
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import IO, Self

from spwn.core import limits
from spwn.core.errors import SpwnError

_ARRIVING = 32 * limits.MB
_HANDED_OVER = 16 * limits.MB


class Backlog:
    """Counts the bytes of output that one run has not read yet.

    `catch_up` returns once the run's code has read everything it was sent so far. Output that does not fit in memory
    goes to temporary files in `folder`.
    """

    def __init__(self, catch_up: Callable[[], Awaitable[object]], folder: Path) -> None:
        self.folder = folder
        self.arriving = 0
        """This is the number of bytes that the run's spools hold in memory."""
        self._catch_up = catch_up
        self._handed_over = 0
        self._handing_over = asyncio.Lock()

    async def make_room(self, size: int) -> None:
        """Waits until the run can be given `size` more bytes. The caller must then give them without waiting again."""
        async with self._handing_over:
            if self._handed_over > _HANDED_OVER:
                await self._catch_up()
                self._handed_over = 0
            self._handed_over += size


class Spool:
    """Buffers one stream of output: in memory while the run's backlog has room, and in a temporary file after that."""

    def __init__(self, backlog: Backlog | None) -> None:
        self.size = 0
        self._backlog = backlog
        self._memory = bytearray()
        self._file: IO[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._free_memory()
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()

    def write(self, chunk: bytes) -> None:
        """Adds a chunk. Raises `too-large` if it has to go to disk, and the disk does not take it."""
        backlog = self._backlog
        if backlog and (self._file or backlog.arriving + len(chunk) > _ARRIVING):
            self._write_to_disk(chunk, backlog.folder)
        else:
            self._memory += chunk
            if backlog:
                backlog.arriving += len(chunk)
        self.size += len(chunk)

    def read(self, last: int | None = None) -> bytes:
        """Gives everything that was written, or only its `last` bytes."""
        start = 0 if last is None else max(self.size - last, 0)
        if self._file is None:
            return bytes(memoryview(self._memory)[start:])
        self._file.seek(start)
        return self._file.read()

    def _write_to_disk(self, chunk: bytes, folder: Path) -> None:
        try:
            self._file = self._file or tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
            self._file.writelines([self._memory, chunk])
            self._file.flush()
        except OSError as error:
            why = f"the run has more output than memory may hold, and it cannot be kept in {folder}: {error.strerror}"
            raise SpwnError("too-large", why) from None
        self._free_memory()

    def _free_memory(self) -> None:
        if self._backlog:
            self._backlog.arriving -= len(self._memory)
        self._memory = bytearray()
