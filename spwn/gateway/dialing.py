"""Opens a connection to a host, directly or through the user's own proxy.

httpx cannot do this for the gateway: it has no raw tunnels, and would resolve a name again after it had been checked.
"""

import asyncio
import base64
import contextlib
import ssl
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

import h11
from socksio import SOCKSError, socks5

from spwn.core import hosts
from spwn.core.errors import SpwnError
from spwn.core.network import Route
from spwn.gateway.peers import Headers
from spwn.gateway.refusal import Refusal
from spwn.gateway.streams import Stream

_SECONDS_TO_CONNECT = 30
_SECONDS_BEFORE_THE_NEXT_ADDRESS = 4
_PROXY_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_SOCKS_IPV4, _SOCKS_IPV6 = 1, 4


class Proxy(NamedTuple):
    scheme: str
    name: str
    port: int
    login: tuple[bytes, bytes] | None

    @classmethod
    def at(cls, text: str) -> "Proxy":
        with contextlib.suppress(ValueError):
            url = urlsplit(text)
            if url.hostname and url.scheme in _PROXY_PORTS:
                login = (unquote_to_bytes(url.username), unquote_to_bytes(url.password or "")) if url.username else None
                return cls(url.scheme, url.hostname, url.port or _PROXY_PORTS[url.scheme], login)
        raise Refusal(502, "the person's HTTP_PROXY, HTTPS_PROXY or ALL_PROXY is not the URL of a proxy")

    @property
    def speaks_http(self) -> bool:
        return self.scheme in ("http", "https")

    @property
    def headers(self) -> Headers:
        return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(b":".join(self.login)))] if self.login else []


class Destination(NamedTuple):
    """Where a request goes. Requests with the same destination can share connections."""

    scheme: str
    """"http", "https", or "tunnel" for bytes that the gateway does not read."""
    name: str
    port: int
    route: Route
    addresses: tuple[str, ...] = ()
    """The checked addresses to connect to. If there are none, `name` is used unchecked."""

    @property
    def authority(self) -> str:
        is_usual = (self.scheme, self.port) in (("http", 80), ("https", 443))
        return hosts.bracketed(self.name) + ("" if is_usual else f":{self.port}")

    @property
    def relay(self) -> Proxy | None:
        """The proxy to send plain HTTP requests to, if any. Few proxies will make a tunnel to port 80."""
        proxy = Proxy.at(self.route.proxy) if self.route.proxy and self.scheme == "http" else None
        return proxy if proxy and proxy.speaks_http else None

    def request(self, method: bytes, target: bytes, headers: Headers) -> h11.Request:
        host = self.authority.encode()
        if relay := self.relay:
            target, headers = b"http://" + host + target, [*headers, *relay.headers]
        return h11.Request(method=method, target=target, headers=[(b"Host", host), *headers])


class Dialer:
    def __init__(self) -> None:
        self._trusted: dict[Route, asyncio.Future[ssl.SSLContext]] = {}

    async def dial(self, to: Destination) -> Stream:
        proxy = Proxy.at(to.route.proxy) if to.route.proxy else None
        with _errors_as_refusals(f"{to.authority} through the person's proxy" if proxy else to.authority):
            async with asyncio.timeout(_SECONDS_TO_CONNECT):
                stream = await (
                    connect([proxy.name], proxy.port) if proxy else connect(to.addresses or [to.name], to.port)
                )
                try:
                    await self._handshake(stream, to, proxy)
                except BaseException:
                    stream.close()
                    raise
        return stream

    async def trusted_on(self, route: Route) -> ssl.SSLContext:
        route = route._replace(proxy=None)
        loading = self._trusted.get(route)
        if loading is None or (loading.done() and loading.exception()):
            loading = self._trusted[route] = asyncio.ensure_future(asyncio.to_thread(_load_authorities, route))
        return await asyncio.shield(loading)

    async def _handshake(self, stream: Stream, to: Destination, proxy: Proxy | None) -> None:
        if proxy and proxy.scheme == "https":
            await stream.writer.start_tls(await self.trusted_on(to.route), server_hostname=proxy.name)
        if proxy and not to.relay:
            await (_tunnel_by_http if proxy.speaks_http else _tunnel_by_socks)(stream, proxy, to)
        if to.scheme == "https":
            await stream.writer.start_tls(await self.trusted_on(to.route), server_hostname=to.name)


async def connect(addresses: Sequence[str], port: int) -> Stream:
    """Connects to the first of the addresses that answers."""
    for address in addresses[:-1]:
        with contextlib.suppress(OSError):
            async with asyncio.timeout(_SECONDS_BEFORE_THE_NEXT_ADDRESS):
                return await connect([address], port)
    return Stream(*await asyncio.open_connection(addresses[-1], port, happy_eyeballs_delay=0.25))


def _load_authorities(route: Route) -> ssl.SSLContext:
    from spwn.core.certificates import trusted_on

    return trusted_on(route)


@contextlib.contextmanager
def _errors_as_refusals(what: str) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise Refusal(504, f"cannot connect to {what}: it did not answer in time") from None
    except (EOFError, asyncio.LimitOverrunError, h11.ProtocolError, SOCKSError):
        raise Refusal(502, f"cannot connect to {what}: it did not answer as a proxy does") from None
    except (OSError, UnicodeError, SpwnError) as error:
        raise Refusal(502, f"cannot connect to {what}: {str(error) or type(error).__name__}") from None


async def _tunnel_by_http(stream: Stream, proxy: Proxy, to: Destination) -> None:
    target = f"{hosts.bracketed(to.name)}:{to.port}".encode()
    http = h11.Connection(h11.CLIENT)
    await stream.write(
        http.send(h11.Request(method="CONNECT", target=target, headers=[(b"Host", target), *proxy.headers]))
    )
    http.receive_data(await stream.reader.readuntil(b"\r\n\r\n"))  # read no further: the host may speak first
    status = answer.status_code if isinstance(answer := http.next_event(), h11.Response) else 0
    if not 200 <= status < 300:
        raise ConnectionError(f"the proxy answered {status}")


async def _tunnel_by_socks(stream: Stream, proxy: Proxy, to: Destination) -> None:
    read = stream.reader.readexactly
    method = socks5.SOCKS5AuthMethod.USERNAME_PASSWORD if proxy.login else socks5.SOCKS5AuthMethod.NO_AUTH_REQUIRED
    await stream.write(socks5.SOCKS5AuthMethodsRequest([method]).dumps())
    is_let_in = socks5.SOCKS5AuthReply.loads(await read(2)).method == method
    if is_let_in and proxy.login:
        await stream.write(socks5.SOCKS5UsernamePasswordRequest(*proxy.login).dumps())
        is_let_in = socks5.SOCKS5UsernamePasswordReply.loads(await read(2)).success
    if not is_let_in:
        raise ConnectionError("the proxy wants another user name or password")
    await stream.write(
        socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, (to.name, to.port)).dumps()
    )
    _, failure, _, address_type = await read(4)
    if failure:
        raise ConnectionError(f"the proxy answered with SOCKS error {failure}")
    address_size = {_SOCKS_IPV4: 4, _SOCKS_IPV6: 16}.get(address_type) or (await read(1))[0]
    await read(address_size + 2)  # the proxy's own address and port
