"""Serves the listening sockets that were made inside sandboxes, and hands each request to the right proxy."""

import asyncio
import contextlib
import functools
import socket

import h11

from spwn.core.errors import SpwnError
from spwn.core.threads import in_thread
from spwn.core.waiting import Tasks
from spwn.gateway import prices
from spwn.gateway.access import Access
from spwn.gateway.addresses import LOCALHOST
from spwn.gateway.dialing import Dialer, connect
from spwn.gateway.listening import Handler, Listening
from spwn.gateway.model import ModelProxy, base_path, destination_of
from spwn.gateway.peers import Client
from spwn.gateway.pool import Pool
from spwn.gateway.proxy import HostProxy
from spwn.gateway.refusal import Refusal
from spwn.gateway.streams import Stream, splice

__all__ = ["Gateway", "Listening", "inner_url"]

_IDLE_SECONDS = 600


def inner_url(port: int, url: str) -> str:
    """Returns the base URL for an agent whose gateway is on `port`, and whose model is really at `url`."""
    return f"http://127.0.0.1:{port}{base_path(url)}"


class Gateway:
    """One gateway serves all sessions. It takes ownership of each socket that it is given."""

    def __init__(self) -> None:
        self._dialer = Dialer()
        self._pool = Pool(self._dialer)
        self._listening: set[Listening] = set()
        self._preparing = Tasks()

    async def serve(self, listener: socket.socket, access: Access) -> Listening:
        """Serves a proxy for the hosts that `access` lists. A request that has only a path is for the model."""
        self._preparing.start(self._prepare(access))
        hosts, model = HostProxy(access, self._dialer, self._pool), ModelProxy(access, self._pool)
        return await self._listen(listener, functools.partial(_serve_connection, hosts, model))

    async def forward(self, listener: socket.socket, host: str, port: int) -> Listening:
        """Forwards each connection to a port on this machine's loopback that `confine.network` allows."""
        return await self._listen(listener, functools.partial(_pipe, host, port))

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._listening))
        await self._preparing.cancel()
        self._pool.close()

    async def _listen(self, listener: socket.socket, handle: Handler) -> Listening:
        listening = Listening(handle, on_close=self._listening.discard)
        await listening.start(listener)
        self._listening.add(listening)
        return listening

    async def _prepare(self, access: Access) -> None:
        """Loads certificates and prices while the agent starts. Errors are left for its first request to report."""
        with contextlib.suppress(Refusal, SpwnError):
            if model := access.model:
                if (route := destination_of(model, access.env).route).uses_tls:
                    await self._dialer.trusted_on(route)
                if model.api:
                    await in_thread(prices, prices.providers)


async def _serve_connection(hosts: HostProxy, model: ModelProxy, stream: Stream) -> None:
    client = Client(stream)
    with contextlib.suppress(OSError):  # the client has gone, or has been silent for too long
        try:
            while await _answer_next(hosts, model, client):
                pass
        except Refusal as refusal:
            await client.refuse(refusal.status, f"{refusal.message}\n".encode())
        except h11.RemoteProtocolError as error:
            await client.refuse(error.error_status_hint, b"spwn: this request is not valid HTTP/1.1, or is too long\n")
        await stream.linger()


async def _answer_next(hosts: HostProxy, model: ModelProxy, client: Client) -> bool:
    """Handles one request, and returns whether the connection can carry another."""
    async with asyncio.timeout(_IDLE_SECONDS):
        request = await client.request()
    if request is None:
        return False
    if request.method == b"CONNECT":
        await hosts.tunnel(client, request)
    elif request.target.startswith(b"/"):
        await model.relay(client, request)
    else:
        await hosts.relay(client, request)
    return client.start_next_cycle()


async def _pipe(host: str, port: int, stream: Stream) -> None:
    try:
        upstream = await connect(LOCALHOST if host == "localhost" else [host], port)
    except OSError:
        return  # nothing listens there, which the client learns as its connection ends
    with contextlib.closing(upstream):
        await splice(stream, upstream)
