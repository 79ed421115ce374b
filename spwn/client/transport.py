"""A minimal HTTP client for the server's Unix socket, which starts the server if none is running.

Importing `http.client` would double a command's run time, so this uses the socket directly. HTTP/1.0 keeps that short:
there is one request for each connection, and the body ends when the connection does.
"""

import io
import json
import os
import socket
import time
from collections.abc import Callable, Generator
from typing import Any, BinaryIO

from spwn import __version__
from spwn.client.connection import QUIET_SECONDS, Connection, wait_for_answer
from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.core.home import Home

_PATIENCE_SECONDS = 30
_WARN_SECONDS = 4
_GIVE_UP_SECONDS = 10


class Transport:
    def __init__(self, home: Home | None = None, folder: str | None = None) -> None:
        self._folder = folder
        self.home = home or Home()
        self.warn: Callable[[str], None] = _log_warning
        """This is told when the server has stopped answering. The request goes on waiting."""
        self._log_size = 0

    def require_answer(self) -> None:
        """Raises `timeout` if there is a server and it is suspended or hung, for a request that should not wait."""

        def on_silence(seconds: int) -> None:
            if seconds >= _GIVE_UP_SECONDS:
                raise self._unresponsive(seconds)
            self._on_silence(seconds)

        wait_for_answer(str(self.home.socket), on_silence)

    def is_up(self) -> bool:
        if connection := self._try_to_connect():
            connection.close()
        return connection is not None

    def request(self, method: str, path: str, /, **given: object) -> Any:
        with self._open(method, path, given) as response:
            return self._parse(response.read())

    def stream(self, method: str, path: str, /, **given: object) -> Generator[dict[str, Any], None, None]:
        with self._open(method, path, given) as response:
            for line in response:
                if "error" in (event := self._parse(line)):
                    raise SpwnError.from_json(event["error"])
                yield event

    def wait_until_gone(self, pid: object) -> None:
        """Waits until the server with this pid has released the lock. Another server may take it at once."""
        from spwn.core import rendezvous

        give_up = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < give_up:
            if (lock := rendezvous.lock(self.home, wait=False)) is not None:
                return os.close(lock)
            if self.home.lock.read_text() != str(pid):
                return None
            time.sleep(0.005)
        raise SpwnError("timeout", f"the server has not exited after {_PATIENCE_SECONDS} s; see {self.home.log}")

    def gone(self) -> SpwnError:
        """Returns the error for a server that ended during a request, quoting the last line that it logged."""
        said = self.home.log.read_bytes()[self._log_size :].decode(errors="replace").strip().rpartition("\n")[2]
        return SpwnError(
            "internal", f"the server went away{said and f': {said}'} (its log is {self.home.log})", reason="unreachable"
        )

    def _open(self, method: str, path: str, given: dict[str, object], *, may_replace: bool = True) -> BinaryIO:
        if len(body := json.dumps(given).encode()) > limits.PAYLOAD:
            raise limits.too_large("the request", limits.PAYLOAD)
        status, response = self._exchange(method, path, body)
        if status == b"200":
            return response
        with response:
            error = SpwnError.from_json(self._parse(response.read())["error"])
        if error.code != "outdated" or not may_replace:
            raise error
        self.wait_until_gone(error.details["pid"])
        return self._open(method, path, given, may_replace=False)

    def _exchange(self, method: str, path: str, body: bytes) -> tuple[bytes, BinaryIO]:
        """Sends a request and returns the status and the response's body.

        A reset connection means that the server exited without reading the request, so it is safe to send it again.
        """
        for _ in range(2):
            try:
                response = self._send(method, path, body)
                status = response.readline()
            except ConnectionError:
                continue
            if not status:
                break
            while response.readline().strip():  # the headers
                pass
            return status.split()[1], response
        raise self.gone()

    def _send(self, method: str, path: str, body: bytes) -> BinaryIO:
        try:
            folder: str | None = self._folder or os.getcwd()  # noqa: PTH109
        except FileNotFoundError:
            folder = None
        caller = json.dumps({"version": __version__, "cwd": folder, "env": dict(os.environ)})
        head = f"{method} /api{path} HTTP/1.0\r\nSpwn-Caller: {caller}\r\nContent-Length: {len(body)}\r\n\r\n"
        self._log_size = self.home.log.stat().st_size if self.home.log.exists() else 0
        connection = Connection(self._connect(), str(self.home.socket), self._on_silence)
        try:
            connection.send(head.encode() + body)
        except BaseException:
            connection.close()
            raise
        return io.BufferedReader(connection)

    def _on_silence(self, seconds: int) -> None:
        if seconds == _WARN_SECONDS:
            self.warn(f"the server (pid {self._pid()}) has not answered for {seconds} s; still waiting")

    def _unresponsive(self, seconds: int) -> SpwnError:
        pid = self._pid()
        advice = f"If it is suspended, `kill -CONT {pid}` resumes it. If it is hung, `kill -KILL {pid}` ends it"
        message = f"the server (pid {pid}) has not answered for {seconds} s. {advice}; its log is {self.home.log}"
        return SpwnError("timeout", message, reason="unreachable", pid=pid)

    def _pid(self) -> int | None:
        written = self.home.lock.read_text()
        return int(written) if written.isdecimal() else None

    def _connect(self) -> socket.socket:
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while not (connection := self._try_to_connect()):
            from spwn.client.launch import launch

            if not launch(self.home):
                time.sleep(0.005)
            if time.monotonic() > give_up:
                raise SpwnError("timeout", f"a server holds {self.home.lock} but does not answer; see {self.home.log}")
        return connection

    def _try_to_connect(self) -> socket.socket | None:
        give_up = time.monotonic() + _GIVE_UP_SECONDS
        while time.monotonic() < give_up:
            connection = socket.socket(socket.AF_UNIX)
            connection.settimeout(QUIET_SECONDS)
            try:
                connection.connect(str(self.home.socket))
                return connection
            except (FileNotFoundError, ConnectionRefusedError):
                connection.close()
                return None
            except (BlockingIOError, TimeoutError):  # the socket's backlog is full of requests that nobody has read
                connection.close()
                time.sleep(0.05)
        raise self._unresponsive(_GIVE_UP_SECONDS)

    def _parse(self, data: bytes) -> Any:
        try:
            return json.loads(data)
        except ValueError:
            raise self.gone() from None


def _log_warning(text: str) -> None:
    import logging

    logging.getLogger("spwn").warning(text)


def segment(text: str) -> str:
    """Percent-encodes `text` as one segment of a URL's path."""
    return "".join(chr(byte) if chr(byte).isalnum() and byte < 128 else f"%{byte:02X}" for byte in os.fsencode(text))
