"""The HTTP proxy through which a confined session reaches the hosts that it is allowed."""

import contextlib
import re

import h11

from spwn.core import hosts
from spwn.core.network import route_to
from spwn.gateway.access import Access
from spwn.gateway.dialing import Destination, Dialer
from spwn.gateway.filtering import Filter
from spwn.gateway.peers import Client, Upstream, end_to_end_headers, header
from spwn.gateway.pool import Pool
from spwn.gateway.refusal import Refusal
from spwn.gateway.streams import first_of, splice

_URL = re.compile(r"(?P<scheme>https?)://(?:[^/?#]*@)?(?P<authority>[^/?#]*)/?(?P<rest>[^#]*)", re.IGNORECASE)
_USUAL_PORTS = {"http": 80, "https": 443}


class HostProxy:
    def __init__(self, access: Access, dialer: Dialer, pool: Pool) -> None:
        self._access = access
        self._filter = Filter(access)
        self._dialer = dialer
        self._pool = pool

    async def tunnel(self, client: Client, request: h11.Request) -> None:
        to = await self._destination("tunnel", request.target.decode())
        async for _ in client.body():
            raise Refusal(400, "a CONNECT request has no body")
        with contextlib.closing(await self._dialer.dial(to)) as upstream:
            await client.send(h11.Response(status_code=200, headers=[], reason=b"Connection established"))
            await upstream.write(client.unread)
            await splice(client.stream, upstream)

    async def relay(self, client: Client, request: h11.Request) -> None:
        """Forwards a request for a full URL.

        Its own `Host` is dropped, as that could name another site at the address.
        """
        if not (url := _URL.fullmatch(request.target.decode())):
            raise Refusal(400, "this proxy takes CONNECT, and URLs that start with http:// or https://")
        to = await self._destination(url["scheme"].lower(), url["authority"])
        headers = end_to_end_headers(request)
        if header(request, b"transfer-encoding"):
            headers.append((b"Transfer-Encoding", b"chunked"))
        async with self._pool.connection(to) as upstream:
            await upstream.send(to.request(request.method, f"/{url['rest']}".encode(), headers))
            await first_of(_download(upstream, client), _upload(client, upstream))

    async def _destination(self, scheme: str, authority: str) -> Destination:
        host = hosts.parse(authority)
        if not host or "*" in host.name or not (port := host.port or _USUAL_PORTS.get(scheme)):
            raise Refusal(400, "the request does not name a host and a port, such as example.com:443")
        guessed = "http" if port == 80 else "https"
        route = route_to(guessed if scheme == "tunnel" else scheme, host.name, port, self._access.env)
        return Destination(scheme, host.name, port, route, await self._filter.allowed_addresses(host.name, port, route))


async def _upload(client: Client, upstream: Upstream) -> None:
    """Sends the request's body, and then waits until the client has gone."""
    async for piece in client.body():
        with contextlib.suppress(Refusal):  # a host may answer and hang up before it has read everything
            await upstream.send(h11.Data(piece))
    with contextlib.suppress(Refusal):
        await upstream.send(h11.EndOfMessage())
    await client.hang_up()


async def _download(upstream: Upstream, client: Client) -> None:
    response = await upstream.response()
    await client.send(
        h11.Response(status_code=response.status_code, headers=end_to_end_headers(response), reason=response.reason)
    )
    async for piece in upstream.body():
        await client.send(h11.Data(piece))
    await client.send(h11.EndOfMessage())
