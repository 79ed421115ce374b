"""This module keeps one token within GitHub's rate limits.

A primary limit is a count for one resource, such as search or GraphQL, and pauses only that resource. A secondary limit
is GitHub's verdict on the token's behaviour, and pauses everything.
"""

import asyncio
import contextlib
import re
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from cachetools import LRUCache

from spwn.core.http import Response
from spwn.core.waiting import now, wall_clock
from spwn.github.responses import body_of, error_message, errors_in

GRAPHQL = "graphql"

_UNCOUNTED = "/rate_limit"
_AT_ONCE = 4
_WRITES_A_MINUTE = 80  # with more, GitHub puts a secondary rate limit on the whole token
_SECONDARY_SECONDS = 60
_PATHS_REMEMBERED = 1000
_SAYS_LIMIT = re.compile(r"rate limit|abuse detection", re.IGNORECASE)
# GraphQL's messages quote the request, which may be about a label that is called "rate limit".
_SAYS_EXCEEDED = re.compile(r"^API rate limit|exceeded a secondary rate limit|abuse detection", re.IGNORECASE)
_SAYS_SECONDARY = re.compile(r"secondary rate limit|abuse detection", re.IGNORECASE)


class Endpoint(NamedTuple):
    """What a request is counted against. `path` has no query string, and is `GRAPHQL` for a GraphQL request."""

    path: str
    is_read: bool


class Quota:
    """A quota tracks one token's use of the limits."""

    def __init__(self) -> None:
        self._all_paused_until = 0.0
        self._paused_until: dict[str, float] = {}
        self._resources: LRUCache[str, str] = LRUCache(_PATHS_REMEMBERED)
        """For each path, this has the resource that GitHub last counted it against."""
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._writing = asyncio.Lock()
        self._last_writes: deque[float] = deque(maxlen=_WRITES_A_MINUTE)

    @contextlib.asynccontextmanager
    async def slot(self, endpoint: Endpoint, warn: Callable[[str], None]) -> AsyncIterator[None]:
        """Waits until the request may be sent. While it is paused it holds no slot, so other resources carry on."""
        while True:
            if self._resumes_at(endpoint) > now():
                warn(self._describe_pause(endpoint))
            while (left := self._resumes_at(endpoint) - now()) > 0:
                await asyncio.sleep(min(left + 0.001, wall_clock.longest_sleep))
            async with contextlib.nullcontext() if endpoint.is_read else self._write_slot(), self._slots:
                if self._resumes_at(endpoint) <= now():
                    yield
                    return

    def note(self, endpoint: Endpoint, response: Response, refusals: int) -> bool:
        """Starts any pause that a response calls for. Returns whether the request was refused because of a limit."""
        if resource := response.headers.get("x-ratelimit-resource"):
            self._resources[endpoint.path] = resource
        is_refused = _is_refusal(endpoint, response)
        asked = retry_after(response) if is_refused else None
        reset = _seconds_to_reset(response)
        if reset is not None:
            resource = resource or self._resource_of(endpoint)
            until = now() + max(reset, asked or int(is_refused))
            self._paused_until[resource] = max(self._paused_until.get(resource, 0), until)
        if is_refused and (reset is None or endpoint.path == _UNCOUNTED or _SAYS_SECONDARY.search(response.text)):
            until = now() + (asked or _SECONDARY_SECONDS << refusals)
            self._all_paused_until = max(self._all_paused_until, until)
        return is_refused

    def _describe_pause(self, endpoint: Endpoint) -> str:
        until = self._resumes_at(endpoint)
        clock_time = time.strftime("%H:%M:%S", time.localtime(until))
        which = (
            f"requests for its {self._resource_of(endpoint)} resource" if until > self._all_paused_until else "requests"
        )
        return f"GitHub's rate limit has been reached; {which} wait until {clock_time}"

    def _resumes_at(self, endpoint: Endpoint) -> float:
        return max(self._all_paused_until, self._paused_until.get(self._resource_of(endpoint), 0))

    def _resource_of(self, endpoint: Endpoint) -> str:
        """Returns a request's rate-limit resource: the one that GitHub last named for its path, or else a guess."""
        if endpoint.path == _UNCOUNTED:
            return _UNCOUNTED
        if endpoint.path in self._resources:
            return self._resources[endpoint.path]
        if endpoint.path.startswith("/search/"):
            return "code_search" if endpoint.path == "/search/code" else "search"
        return GRAPHQL if endpoint.path == GRAPHQL else "core"

    @contextlib.asynccontextmanager
    async def _write_slot(self) -> AsyncIterator[None]:
        """Lets one write through at a time, and no more in a minute than GitHub allows."""
        async with self._writing:
            clock = asyncio.get_running_loop().time
            if len(self._last_writes) == _WRITES_A_MINUTE:
                await asyncio.sleep(self._last_writes[0] + 60 - clock())
            self._last_writes.append(clock())
            yield


def says_rate_limit(text: str) -> bool:
    return _SAYS_LIMIT.search(text) is not None


def retry_after(response: Response) -> int | None:
    """Returns the seconds for which GitHub asks to be left alone, if it says."""
    seconds = response.headers.get("retry-after", "")
    return max(int(seconds), 1) if seconds.isdecimal() else None


def _is_refusal(endpoint: Endpoint, response: Response) -> bool:
    if response.status == 200:
        return endpoint.path == GRAPHQL and _is_graphql_refusal(endpoint, response)
    if response.status == 403:
        return "retry-after" in response.headers or _is_used_up(response) or says_rate_limit(error_message(response))
    return response.status == 429


def _is_graphql_refusal(endpoint: Endpoint, response: Response) -> bool:
    """Tells whether a rate limit refused a GraphQL request.

    A partly applied mutation does not count, and is not resent.
    """
    answer = body_of(response) if '"errors"' in response.text else None
    if not isinstance(answer, dict) or (not endpoint.is_read and any((answer.get("data") or {}).values())):
        return False
    return any(
        str(error.get("type")).startswith("RATE_LIMIT") or _SAYS_EXCEEDED.search(str(error["message"]))
        for error in errors_in(answer)
    )


def _is_used_up(response: Response) -> bool:
    return response.headers.get("x-ratelimit-remaining") == "0"


def _seconds_to_reset(response: Response) -> float | None:
    """Returns how long a used-up resource stays so, by GitHub's clock, since this machine's may differ."""
    from email.utils import parsedate_to_datetime

    headers = response.headers
    with contextlib.suppress(KeyError, ValueError):
        if _is_used_up(response):
            theirs = parsedate_to_datetime(headers["date"]).timestamp() if "date" in headers else now()
            return float(headers["x-ratelimit-reset"]) - theirs
    return None
