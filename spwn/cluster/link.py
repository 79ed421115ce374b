"""The server's connection to one node, which lasts until that node is lost."""

import asyncio
import contextlib
import itertools
import os
import socket
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from spwn.cluster.channel import Channel, Message
from spwn.cluster.tunnel import Tunnel
from spwn.confinement.sandbox import Listening
from spwn.core.errors import SpwnError
from spwn.core.waiting import Tasks


class Host(Protocol):
    async def serve(self, port: int, listener: socket.socket) -> Listening:
        """Serves `listener` as if it were `port` of the folder's sandbox on this machine."""


class _Served(NamedTuple):
    path: Path
    listening: Listening
    host: Host
    """Keeps the host alive for as long as the sandbox on the node runs, since `Link.hosts` is weak."""


class Link:
    """The server's end of a node's channel. The node calls `note_start` and the methods below it.

    `sockets` is a folder that only the user can open.
    """

    folder: Path
    """The node's folder for this coordinator. The handshake sets it, with the node's `python` and spwn's `package`."""
    python: str
    package: Path

    def __init__(
        self, name: str, machine: str, sockets: Path, send: Callable[[Message], None], on_change: Callable[[], None]
    ) -> None:
        self.name = name
        self.machine = machine
        """The node's persistent id. Ray's own id for a node changes at each restart."""
        self.channel = Channel(send, self)
        self.is_ready = False
        self.problem: str | None = None
        self.busy = 0
        self.numbers = itertools.count()
        self.starting: dict[int, asyncio.Future[int]] = {}
        self.hosts: weakref.WeakValueDictionary[str, Host] = weakref.WeakValueDictionary()
        """What serves each replica's ports, by the replica's name."""
        self.tips: dict[str, dict[str, None]] = {}
        """For each repository, the commits that the node's cache has, with the latest last."""
        self.caching = asyncio.Lock()
        self._sockets = sockets
        self._served: dict[tuple[str, int], _Served] = {}
        self._on_change = on_change
        self._lease_ends_at = 0.0
        self._tasks = Tasks()

    @property
    def is_lost(self) -> bool:
        return self.channel.failure is not None

    async def handshake(self, replicas: list[str]) -> None:
        with contextlib.suppress(SpwnError):  # the node has already been lost
            self.folder, self.python, self.package = await self.channel.call("handshake", replicas)
            self.is_ready = True
            self._on_change()

    async def call(self, method: str, *arguments: object) -> Any:
        try:
            return await self.channel.call(method, *arguments)
        except SpwnError as error:
            if error.is_lost_machine:
                raise
            raise SpwnError(error.code, f"on {self.name}, {error}", **error.details) from None

    async def end(self, mark: str) -> bool:
        with contextlib.suppress(SpwnError):  # a lost node ends its own processes when its lease expires
            return bool(await self.channel.call("end", mark))
        return False

    def lose(self, lease_seconds: float) -> None:
        self._lease_ends_at = time.monotonic() + lease_seconds
        self.channel.close(SpwnError("machine", f"the machine {self.name} was lost", reason="lost"))
        for replica, port in list(self._served):
            self.hang_up(replica, port)

    async def wait_for_lease_expiry(self) -> None:
        """Returns once none of a lost node's processes can be running."""
        await asyncio.sleep(self._lease_ends_at - time.monotonic())

    def note_start(self, number: int, pid: int) -> None:
        if (started := self.starting.get(number)) and not started.done():
            started.set_result(pid)

    def note_problem(self, problem: str | None) -> None:
        self.problem = problem
        self._on_change()

    async def listen(self, replica: str, port: int) -> None:
        host, path = self.hosts[replica], self._sockets / f"{os.urandom(6).hex()}.port"
        (listener := socket.socket(socket.AF_UNIX)).bind(str(path))
        listener.listen(512)
        self.hang_up(replica, port)
        self._served[replica, port] = _Served(path, await host.serve(port, listener), host)

    def hang_up(self, replica: str, port: int) -> None:
        if served := self._served.pop((replica, port), None):
            served.path.unlink(missing_ok=True)
            self._tasks.start(served.listening.close())

    def connect(self, replica: str, port: int, stream: str) -> None:
        self._tasks.start(self._connect(replica, port, Tunnel(self.channel, stream, self._tasks, lambda _: None)))

    async def _connect(self, replica: str, port: int, tunnel: Tunnel) -> None:
        try:
            path = self._served[replica, port].path
            await asyncio.get_running_loop().create_unix_connection(lambda: tunnel, str(path))
        except (KeyError, OSError) as error:
            tunnel.connection_lost(error)
