"""Keeps connections to hosts open between requests, which saves a TLS handshake on each request to a model."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from spwn.gateway.dialing import Destination, Dialer
from spwn.gateway.peers import Upstream

_MOST_IDLE = 64
_IDLE_SECONDS = 50  # load balancers commonly drop a connection after 60


class Pool:
    def __init__(self, dialer: Dialer) -> None:
        self._dialer = dialer
        self._idle: dict[Upstream, tuple[Destination, asyncio.TimerHandle]] = {}
        """The idle connections, least recently used first."""

    @contextlib.asynccontextmanager
    async def connection(self, to: Destination) -> AsyncIterator[Upstream]:
        """Lends a connection, which returns to the pool only if its request and response both completed."""
        upstream = self._take(to) or Upstream(await self._dialer.dial(to), to.authority)
        try:
            yield upstream
        finally:
            if upstream.start_next_cycle() and not upstream.unread:
                self._keep(upstream, to)
            else:
                upstream.stream.close()

    def close(self) -> None:
        for upstream in list(self._idle):
            self._drop(upstream)

    def _take(self, to: Destination) -> Upstream | None:
        for upstream in reversed([each for each, (destination, _) in self._idle.items() if destination == to]):
            if upstream.stream.is_open:
                self._idle.pop(upstream)[1].cancel()
                return upstream
            self._drop(upstream)
        return None

    def _keep(self, upstream: Upstream, to: Destination) -> None:
        self._idle[upstream] = to, asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._drop, upstream)
        if len(self._idle) > _MOST_IDLE:
            self._drop(next(iter(self._idle)))

    def _drop(self, upstream: Upstream) -> None:
        self._idle.pop(upstream)[1].cancel()
        upstream.stream.close()
