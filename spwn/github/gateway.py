"""This module sends every run's requests to GitHub, so that all runs share the rate limits and the cache.

It follows GitHub's "Best practices for using the REST API", and its pages on the limits of REST and GraphQL.
"""

import asyncio
import contextlib
import json
import re
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from cachetools import LRUCache

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.http import Http, Response
from spwn.core.limits import MB
from spwn.core.waiting import now, wall_clock
from spwn.github.account import SavedToken, Token, find_token
from spwn.processes import Launcher

_SECONDS = 60
_AT_ONCE = 4
_WRITES_A_MINUTE = 80  # with more, GitHub puts a secondary rate limit on the whole token
_READ_RETRY_SECONDS = (0.5, 2, 5)
_LIMIT_RETRIES = 6
_SECONDARY_SECONDS = 60
_CACHE_BYTES = 32 * MB
_SAYS_LIMIT = re.compile(r"rate.limit|abuse detection", re.IGNORECASE)


class Call(NamedTuple):
    """A call is one request to GitHub. A read may be retried, and a `conditional` GET may use the cache."""

    method: str
    url: str
    body: str | None = None
    is_read: bool = True
    conditional: bool = True


@dataclass
class _Quota:
    """A quota tracks one token's use of GitHub's rate limits."""

    paused_until: float = 0
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_AT_ONCE))
    writing: asyncio.Lock = field(default_factory=asyncio.Lock)
    last_writes: deque[float] = field(default_factory=lambda: deque(maxlen=_WRITES_A_MINUTE))

    @contextlib.asynccontextmanager
    async def write_slot(self) -> AsyncIterator[None]:
        """Lets one write through at a time, and no more in a minute than GitHub allows."""
        async with self.writing:
            clock = asyncio.get_running_loop().time
            if len(self.last_writes) == _WRITES_A_MINUTE:
                await asyncio.sleep(self.last_writes[0] + 60 - clock())
            self.last_writes.append(clock())
            yield


class Gateway:
    def __init__(self, http: Http, saved: SavedToken, launcher: Launcher) -> None:
        self._http = http
        self._saved = saved
        self._launcher = launcher
        self._quotas: dict[str, _Quota] = defaultdict(_Quota)
        """The quotas are keyed by token, since GitHub counts requests by token."""
        self._cache: LRUCache[tuple[str, str], Response] = LRUCache(_CACHE_BYTES, _size)

    async def token_for(self, env: Environment) -> Token:
        return await find_token(env, self._saved, self._launcher)

    async def send(self, token: Token, call: Call, env: Environment, warn: Callable[[str], None]) -> Response:
        """Sends a request, waiting out rate limits, and retrying a read after a server's error or a network failure.

        A request that a rate limit refused was not carried out, so even a write is sent again after the pause.
        """
        quota = self._quotas[token.value]
        retries, refusals = list(_READ_RETRY_SECONDS if call.is_read else ()), 0
        while True:
            try:
                response = await self._send_when_allowed(quota, token, call, env, warn)
            except SpwnError as error:
                if not retries or error.code not in ("http", "timeout"):
                    raise
            else:
                limited = _is_limited(response, call)
                quota.paused_until = max(quota.paused_until, now() + _pause(response, limited, refusals))
                if limited and (refusals := refusals + 1) <= _LIMIT_RETRIES:
                    continue
                if response.status < 500 or not retries:
                    return response
            await asyncio.sleep(retries.pop(0))

    async def _send_when_allowed(
        self, quota: _Quota, token: Token, call: Call, env: Environment, warn: Callable[[str], None]
    ) -> Response:
        while True:
            if quota.paused_until > now():
                until = time.strftime("%H:%M:%S", time.localtime(quota.paused_until))
                warn(f"GitHub's rate limit has been reached; requests wait until {until}")
            while (left := quota.paused_until - now()) > 0:
                await asyncio.sleep(min(left + 0.001, wall_clock.longest_sleep))
            async with contextlib.nullcontext() if call.is_read else quota.write_slot(), quota.slots:
                if quota.paused_until <= now():
                    return await self._send_once(token, call, env)

    async def _send_once(self, token: Token, call: Call, env: Environment) -> Response:
        headers = {"authorization": f"Bearer {token.value}", "accept": "application/vnd.github+json"}
        if call.body is not None:
            headers["content-type"] = "application/json"
        key = (token.value, call.url)
        if cached := self._cache.get(key) if call.method == "GET" and call.conditional else None:
            headers["if-none-match"] = cached.headers["etag"]
        response = await self._http.request(
            call.method, call.url, headers, call.body, _SECONDS, env=env, keep_method=True
        )
        if cached and response.status == 304:
            kept: dict[str, str] = {name: cached.headers[name] for name in ("etag", "link") if name in cached.headers}
            response = cached._replace(headers={**kept, **response.headers}, cached=True)
        if call.method == "GET" and response.status == 200 and "etag" in response.headers:
            with contextlib.suppress(ValueError):  # the response is larger than the whole cache
                self._cache[key] = response
        return response


def _size(response: Response) -> int:
    return len(response.text) + 4096  # the constant allows for the headers


def _is_limited(response: Response, call: Call) -> bool:
    """Returns whether a response is a refusal because of a rate limit."""
    if response.status == 200:  # GraphQL reports a rate limit in the body of a 200
        return call.method == "POST" and call.url.endswith("/graphql") and _graphql_is_limited(response.text)
    says_so = "retry-after" in response.headers or _is_used_up(response) or _SAYS_LIMIT.search(response.text)
    return response.status == 429 or (response.status == 403 and bool(says_so))


def _graphql_is_limited(text: str) -> bool:
    try:
        answer = json.loads(text) if '"errors"' in text else {}
        return not answer.get("data") and bool(_SAYS_LIMIT.search(json.dumps(answer.get("errors"))))
    except (ValueError, AttributeError):
        return False


def _is_used_up(response: Response) -> bool:
    return response.headers.get("x-ratelimit-remaining") == "0"


def _pause(response: Response, limited: bool, refusals: int) -> float:
    """Returns the number of seconds after this response for which no request should be made.

    The time until the limit resets is measured on GitHub's clock, since this machine's may differ.
    """
    from email.utils import parsedate_to_datetime

    headers = response.headers
    with contextlib.suppress(KeyError, ValueError):
        if limited:
            return max(float(headers["retry-after"]), 1)
    with contextlib.suppress(KeyError, ValueError):
        if _is_used_up(response):
            theirs = parsedate_to_datetime(headers["date"]).timestamp() if "date" in headers else now()
            return max(float(headers["x-ratelimit-reset"]) - theirs, 1 if limited else 0)
    return float(_SECONDARY_SECONDS << refusals) if limited else 0
