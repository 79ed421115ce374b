"""The server's one pooled HTTP client."""

import asyncio
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from spwn import __version__
from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.core.waiting import deadline

if TYPE_CHECKING:
    import httpx

Vet = Callable[[str, int], None]
"""Is given the host and port of the request and of each redirect, and raises to refuse one."""

_REDIRECTS = 20


def is_read(method: str) -> bool:
    return method.upper() in ("GET", "HEAD", "OPTIONS")


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    """With lower-case names."""
    text: str
    cached: bool = False


class Http:
    def __init__(self) -> None:
        self._client: asyncio.Future[httpx.AsyncClient] | None = None

    async def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: str | None,
        timeout: float,
        *,
        keep_method: bool = False,
        vet: Vet | None = None,
    ) -> Response:
        """Any status is a response. On a redirect to another origin, httpx drops the `Authorization` header.

        A browser turns a write into a GET after a 301 or 302. With `keep_method`, the write is repeated instead.
        """
        self._client = self._client or asyncio.ensure_future(asyncio.to_thread(_new_client))
        client = await asyncio.shield(self._client)
        import httpx

        try:
            request = client.build_request(method, url, headers=headers, content=body)
            what = f"{request.method} {request.url.copy_with(query=None, userinfo=b'')}"
            async with deadline(timeout, f"{what} was not answered"):
                return await _follow(client, request, what, keep_method, vet)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeError) as error:
            is_header = isinstance(error, UnicodeError) or "header" in str(error)  # whose value may be a secret
            why = "a header holds a line break or a character that is not ASCII" if is_header else error
            raise SpwnError("invalid", f"cannot make this request: {why}") from None
        except httpx.HTTPError as error:
            raise SpwnError("http", f"{what} failed: {str(error) or type(error).__name__}", status=None) from None

    async def close(self) -> None:
        if self._client:
            await (await self._client).aclose()


def _new_client() -> "httpx.AsyncClient":
    """Slow, between the import and the certificates, so it is made off the loop."""
    from http.cookiejar import CookieJar, DefaultCookiePolicy

    import httpx

    return httpx.AsyncClient(
        headers={"user-agent": f"spwn/{__version__}"},
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # one run's cookies are not another's
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
        timeout=None,
    )


async def _follow(
    client: "httpx.AsyncClient", request: "httpx.Request", what: str, keep_method: bool, vet: Vet | None
) -> Response:
    """Not httpx's own `follow_redirects`, which reads each redirect's body whatever its size."""
    for _ in range(_REDIRECTS):
        if vet:
            vet(request.url.host, request.url.port or (443 if request.url.scheme == "https" else 80))
        response = await client.send(request, stream=True)
        try:
            if response.next_request is None:
                return await _read(response, what)
            after = response.next_request
            if keep_method and after.method != request.method and response.status_code != 303:
                after = client.build_request(request.method, after.url, headers=after.headers, content=request.read())
            request = after
        finally:
            await response.aclose()
    raise SpwnError("http", f"{what} was redirected more than {_REDIRECTS} times", status=response.status_code)


async def _read(response: "httpx.Response", what: str) -> Response:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > limits.PAYLOAD:
            raise limits.too_large(f"the response to {what}", limits.PAYLOAD)
    text = body.decode(response.encoding or "utf-8", errors="replace").removeprefix("\ufeff")
    return Response(response.status_code, dict(response.headers), text)
