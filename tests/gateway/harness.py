"""A gateway on a loop of its own, a session for it to serve, and a bare TCP server."""

import asyncio
import contextlib
import socket
import socketserver
import threading
from dataclasses import dataclass, field

import httpx

from spwn.core.environment import Environment
from spwn.gateway.access import ModelAccess
from spwn.gateway.server import Gateway


@dataclass
class Session:
    """An `Access` that records what it is told."""

    hosts: list = field(default_factory=list)
    model: ModelAccess | None = None
    variables: dict = field(default_factory=dict)
    over_budget: Exception | None = None
    refused: list = field(default_factory=list)
    admitted: int = 0
    charges: list = field(default_factory=list)

    @property
    def env(self):
        return Environment(self.variables)

    def note_refusal(self, host):
        self.refused.append(host)

    def admit(self):
        if self.over_budget:
            raise self.over_budget
        self.admitted += 1
        return self.charges.append


class Gate:
    def __init__(self, session):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.gateway = Gateway()
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.listening = self.run(self.gateway.serve(listener, session))

    def run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port))

    def ask(self, request):
        """Sends bytes, and gives all that comes back until the gateway hangs up."""
        with self.connect() as connection:
            connection.sendall(request)
            return read_all(connection)

    def tunnel(self, authority):
        connection = self.connect()
        connection.sendall(f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\n".encode())
        assert read_until(connection, b"\r\n\r\n").startswith(b"HTTP/1.1 200")
        return connection

    def proxied(self, **options):
        return httpx.Client(proxy=self.url, trust_env=False, timeout=None, **{"verify": False, **options})

    def close(self):
        self.run(self.gateway.close())
        self.run(self._loop.shutdown_asyncgens())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@contextlib.contextmanager
def tcp_server(talk):
    """Calls `talk` with each connection, and gives the port."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(ConnectionError):
                talk(self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def echo(connection):
    while data := connection.recv(65536):
        connection.sendall(data)


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


def read_until(connection, end):
    data = b""
    while not data.endswith(end):
        if not (byte := connection.recv(1)):
            raise ConnectionError(f"the connection ended after {data!r}")
        data += byte
    return data


def address_of(server):
    return server.url.partition("//")[2]
