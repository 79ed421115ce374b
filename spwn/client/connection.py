"""This module has a connection to the server that notices when the server has stopped answering.

A request can rightly be silent for hours, so silence proves nothing. After a little of it, a second connection asks
something that a live server answers at once.
"""

import io
import socket
from collections.abc import Callable
from typing import Any

QUIET_SECONDS = 2
# Any answer will do, even a 404. A path under /api would make the server import every route.
_PROBE = b"GET / HTTP/1.0\r\n\r\n"


class Connection(io.RawIOBase):
    """A socket to the server, as a file.

    While the server is unresponsive, `on_silence` is called every few seconds with how long that has lasted. It may
    raise to give up.
    """

    def __init__(self, connected: socket.socket, address: str, on_silence: Callable[[int], None]) -> None:
        self._socket = connected
        self._address = address
        self._on_silence = on_silence
        connected.settimeout(QUIET_SECONDS)

    def send(self, data: bytes) -> None:
        unsent = memoryview(data)
        while unsent:
            unsent = unsent[self._retry_on_timeout(self._socket.send, unsent) :]

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._retry_on_timeout(self._socket.recv_into, buffer)

    def close(self) -> None:
        self._socket.close()
        super().close()

    def _retry_on_timeout(self, transfer: Callable[[Any], int], buffer: Any) -> int:
        while True:
            try:
                return transfer(buffer)
            except TimeoutError:
                pass
            wait_for_answer(self._address, lambda seconds: self._on_silence(QUIET_SECONDS + seconds))


def wait_for_answer(address: str, on_silence: Callable[[int], None]) -> None:
    """Returns once the server at `address` has answered a probe, or cannot be reached, as when it is on its way out."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(QUIET_SECONDS)
        try:
            probe.connect(address)
            probe.sendall(_PROBE)
        except OSError:
            return
        seconds = 0
        while True:
            try:
                probe.recv(1)
                return
            except ConnectionError:
                return
            except TimeoutError:
                seconds += QUIET_SECONDS
            on_silence(seconds)
