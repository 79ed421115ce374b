"""This module makes the server's HTTP requests, each by the route that its own run's variables give."""

import asyncio
import codecs
import contextlib
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from spwn import __version__
from spwn.core import compression, limits
from spwn.core.backlog import Backlog, Spool
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.network import Route, route_to
from spwn.core.waiting import Tasks, deadline

if TYPE_CHECKING:
    import ssl

    import httpx

HostCheck = Callable[[str, int], None]
"""A callback that gets the host and port of a request and of each redirect, and raises to refuse one."""

_REDIRECTS = 20
_MOST_CLIENTS = 8


def is_read(method: str) -> bool:
    return method.upper() in ("GET", "HEAD", "OPTIONS")


class Raw(NamedTuple):
    """A response as it arrived: decompressed, but not decoded to text."""

    content: bytes
    headers: list[tuple[str, str]]
    """A name may come more than once. Each character stands for one byte."""
    redirected_to: str | None = None


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    """The headers, by lower-case name."""
    text: str
    status_text: str = ""
    is_text: bool = True
    """False if the body had invalid bytes, which `text` shows as U+FFFD."""
    cached: bool = False
    raw: Raw | None = None


class Http:
    """Makes HTTP requests, keeping a connection pool for each recently used `Route`."""

    def __init__(self) -> None:
        self._clients: dict[Route, asyncio.Future[httpx.AsyncClient]] = {}
        """The clients by route, least recently used first."""
        self._requests: Counter[Route] = Counter()
        self._closing = Tasks()

    async def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: str | None,
        timeout: float,
        *,
        env: Environment,
        keep_method: bool = False,
        check_host: HostCheck | None = None,
        backlog: Backlog | None = None,
        follow: bool = True,
        raw: bool = False,
        keep_last: int | None = None,
    ) -> Response:
        """Makes a request and returns the response, whatever its status.

        - `body` can carry bytes that are not UTF-8 as surrogate escapes.
        - `keep_method` repeats a write after a 301 or 302, which a browser would turn into a GET.
        - `backlog` counts the response's body against the memory of the run that it is for.
        - `follow=False` returns a redirect itself. Otherwise, one to another origin drops the `Authorization` header.
        - `raw` returns the body and the headers in `Response.raw`, undecoded.
        - `keep_last` accepts a body of any size, and keeps only that many of its last bytes.
        """
        async with self._client(Route()) as builder:
            import httpx
            from socksio import SOCKSError

            with Spool(backlog) as content:
                try:
                    sent = None if body is None else body.encode(errors="surrogateescape")
                    request = builder.build_request(method, url, headers=headers, content=sent)
                    what = f"{request.method} {request.url.copy_with(query=None, userinfo=b'')}"
                    async with deadline(timeout, f"{what} was not answered"):
                        response = await self._follow(
                            request, content, what, env, keep_method, check_host, follow, keep_last
                        )
                except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeError) as error:
                    # The error's own text may quote a header's value, which may be a secret.
                    is_header = isinstance(error, UnicodeError) or "header" in str(error)
                    why = "a header holds a line break or a character that is not ASCII" if is_header else error
                    raise SpwnError("invalid", f"cannot make this request: {why}") from None
                except SOCKSError:
                    why = "the proxy did not answer as a SOCKS5 proxy does"
                    raise SpwnError("http", f"{what} failed: {why}", status=None) from None
                except (httpx.HTTPError, OSError) as error:  # httpx lets through a TLS error that follows the handshake
                    why = str(error) or type(error).__name__
                    raise SpwnError("http", f"{what} failed: {why}", status=None) from None
                if backlog:
                    await backlog.make_room(content.size)
                if raw:
                    pairs = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in response.headers.raw]
                    arrived = Raw(content.read(), pairs, None if response.request is request else str(response.url))
                    return Response(response.status_code, {}, "", response.reason_phrase, raw=arrived)
                text, is_text = _decoded(content.read(), response.encoding)
        text = text.removeprefix("\ufeff")
        return Response(response.status_code, dict(response.headers), text, response.reason_phrase, is_text)

    async def close(self) -> None:
        while self._clients:
            self._closing.start(_close(self._clients.popitem()[1]))
        await self._closing.finish()

    async def _follow(
        self,
        request: "httpx.Request",
        content: Spool,
        what: str,
        env: Environment,
        keep_method: bool,
        check_host: HostCheck | None,
        follow: bool,
        keep_last: int | None,
    ) -> "httpx.Response":
        """Gives the last response, with its body in `content`.

        httpx's own `follow_redirects` would read each redirect's body whatever its size, and keep to the first route.
        """
        for _ in range(_REDIRECTS):
            url = request.url
            port = url.port or (443 if url.scheme == "https" else 80)
            if not 0 < port < 65536:
                raise SpwnError("invalid", f"cannot make this request: there is no port {port}")
            if check_host:
                check_host(url.host, port)
            async with self._client(route_to(url.scheme, url.host, port, env)) as client:
                response = await client.send(request, stream=True)
                async with contextlib.aclosing(response):
                    if (after := response.next_request) is None or not follow:
                        await _read(response, content, what, keep_last)
                        return response
                if keep_method and after.method != request.method and response.status_code != 303:
                    after = client.build_request(
                        request.method, after.url, headers=after.headers, content=request.read()
                    )
                request = after
        raise SpwnError("http", f"{what} was redirected more than {_REDIRECTS} times", status=response.status_code)

    @contextlib.asynccontextmanager
    async def _client(self, route: Route) -> AsyncIterator["httpx.AsyncClient"]:
        """Yields the client for a route. A client that is in use is never closed to make room for another."""
        client = self._clients.pop(route, None)
        if client is None or (client.done() and client.exception()):
            client = asyncio.ensure_future(asyncio.to_thread(_new_client, route))
        self._clients[route] = client
        self._requests[route] += 1
        try:
            yield await asyncio.shield(client)
        finally:
            self._requests -= Counter([route])
            for idle in [each for each in self._clients if each not in self._requests][:-_MOST_CLIENTS]:
                self._closing.start(_close(self._clients.pop(idle)))


def _new_client(route: Route) -> "httpx.AsyncClient":
    """Makes a client that reads none of the server's own variables. This is slow, so it is done off the loop."""
    from http.cookiejar import CookieJar, DefaultCookiePolicy

    import httpx

    from spwn.core.certificates import trusted_on

    trusted = trusted_on(route)
    return httpx.AsyncClient(
        headers={"user-agent": f"spwn/{__version__}", "accept-encoding": compression.ACCEPTED},
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # one run's cookies are not another's
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
        timeout=None,
        trust_env=False,
        verify=trusted,
        proxy=_proxy(route.proxy, trusted) if route.proxy else None,
    )


def _proxy(url: str, trusted: "ssl.SSLContext") -> "httpx.Proxy":
    import httpx

    with contextlib.suppress(ValueError, httpx.InvalidURL):
        proxy = httpx.Proxy(url, ssl_context=trusted if url.startswith("https:") else None)
        if proxy.url.host and 0 <= (proxy.url.port or 0) < 65536:
            return proxy
    # The URL is not shown, since it may hold a password.
    examples = "http://proxy.example:3128 or socks5://proxy.example:1080"
    raise SpwnError("invalid", f"HTTP_PROXY, HTTPS_PROXY or ALL_PROXY is not the URL of a proxy, such as {examples}")


async def _close(client: "asyncio.Future[httpx.AsyncClient]") -> None:
    # Creating the client may have failed, which leaves nothing to close.
    with contextlib.suppress(SpwnError):
        await (await client).aclose()


def _decoded(content: bytes, charset: str | None) -> tuple[str, bool]:
    """Returns a body's text, and whether every byte was part of a character.

    It falls back on UTF-8 for a charset that Python knows as some other kind of codec, such as "hex" or "punycode".
    """
    # Decoding punycode takes quadratic time.
    if charset and codecs.lookup(charset).name != "punycode":
        with contextlib.suppress(LookupError, UnicodeError):
            return _decoded_as(content, charset)
    return _decoded_as(content, "utf-8")


def _decoded_as(content: bytes, charset: str) -> tuple[str, bool]:
    with contextlib.suppress(UnicodeDecodeError):
        return content.decode(charset), True
    return content.decode(charset, errors="replace"), False


async def _read(response: "httpx.Response", content: Spool, what: str, keep_last: int | None) -> None:
    encoding, tail = response.headers.get("content-encoding", ""), bytearray()
    limit = sys.maxsize if keep_last else limits.PAYLOAD
    async for piece in compression.decompressed(response.aiter_raw(), encoding, f"the response to {what}", limit):
        if keep_last:
            tail += piece
            del tail[:-keep_last]
        else:
            content.write(piece)
    content.write(bytes(tail))
