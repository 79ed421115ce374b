"""This module sends every run's requests to GitHub, so that all runs share the rate limits and the cache.

It follows GitHub's "Best practices for using the REST API".
"""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from cachetools import LRUCache

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.http import Http, Response
from spwn.core.limits import MB
from spwn.github.account import SavedToken, Server, Token, find_token
from spwn.github.rate_limits import GRAPHQL, Endpoint, Quota, retry_after
from spwn.processes import Launcher

_SECONDS = 60
_READ_RETRY_SECONDS = (0.5, 2, 5)
_LONGEST_RETRY_SECONDS = 60
_LIMIT_RETRIES = 6
_CACHE_BYTES = 32 * MB
_CONDITIONS = {"if-none-match", "if-modified-since"}


class Call(NamedTuple):
    """A call is one request to GitHub. A read may be retried, and a `conditional` GET may use the cache."""

    method: str
    url: str
    headers: Mapping[str, str]
    """These are the caller's own, with lower-case names."""
    body: str | None = None
    is_read: bool = True
    conditional: bool = True
    keep_last: int | None = None
    """With this, the response has only that many of its body's last bytes, and the body may be of any size."""


class _CacheKey(NamedTuple):
    token: str
    url: str
    headers: frozenset[tuple[str, str]]


class GitHubTransport:
    def __init__(self, http: Http, saved: SavedToken, launcher: Launcher) -> None:
        self._http = http
        self._saved = saved
        self._launcher = launcher
        self._quotas: dict[str, Quota] = defaultdict(Quota)
        """The quotas are keyed by token, since GitHub counts requests by token."""
        self._cache: LRUCache[_CacheKey, Response] = LRUCache(_CACHE_BYTES, _size)

    async def token_for(self, env: Environment) -> Token:
        return await find_token(env, self._saved, self._launcher)

    async def send(self, token: Token, call: Call, env: Environment, warn: Callable[[str], None]) -> Response:
        """Sends a request, waiting out rate limits, and retrying a read after a server's error or a network failure.

        A request that a rate limit refused was not carried out, so even a write is sent again after the pause.
        """
        quota, endpoint = self._quotas[token.value], _endpoint_of(call, Server.of(env))
        retries, refusals = list(_READ_RETRY_SECONDS if call.is_read else ()), 0
        while True:
            asked = 0
            try:
                async with quota.slot(endpoint, warn):
                    response = await self._send_once(token, call, env)
                    is_refused = quota.note(endpoint, response, refusals)
            except SpwnError as error:
                if not retries or error.code not in ("http", "timeout"):
                    raise
            else:
                if is_refused and (refusals := refusals + 1) <= _LIMIT_RETRIES:
                    continue
                asked = retry_after(response) or 0
                if response.status < 500 or not retries or asked > _LONGEST_RETRY_SECONDS:
                    return response
            await asyncio.sleep(max(retries.pop(0), asked))

    async def _send_once(self, token: Token, call: Call, env: Environment) -> Response:
        headers = {"authorization": f"Bearer {token.value}", "accept": "application/vnd.github+json"}
        if call.body is not None:
            headers["content-type"] = "application/json"
        headers |= call.headers
        key = _CacheKey(token.value, call.url, frozenset(call.headers.items()))
        is_cacheable = call.method == "GET" and _CONDITIONS.isdisjoint(call.headers) and not call.keep_last
        if cached := self._cache.get(key) if is_cacheable and call.conditional else None:
            headers["if-none-match"] = cached.headers["etag"]
        response = await self._http.request(
            call.method, call.url, headers, call.body, _SECONDS, env=env, keep_method=True, keep_last=call.keep_last
        )
        if cached and response.status == 304:
            kept: dict[str, str] = {name: cached.headers[name] for name in ("etag", "link") if name in cached.headers}
            of_body = {"content-type": cached.headers.get("content-type", "")}
            response = cached._replace(headers={**kept, **response.headers, **of_body}, cached=True)
        if is_cacheable and response.status == 200 and "etag" in response.headers:
            with contextlib.suppress(ValueError):  # the response is larger than the whole cache
                self._cache[key] = response
        return response


def _endpoint_of(call: Call, server: Server) -> Endpoint:
    address = call.url.partition("?")[0]
    return Endpoint(GRAPHQL if address == server.graphql else address.removeprefix(server.api), call.is_read)


def _size(response: Response) -> int:
    return len(response.text) + 4096  # the constant allows for the headers
