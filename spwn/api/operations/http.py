"""The operations behind `spwn.fetch` and the global `fetch`."""

import base64

from pydantic import Field
from typing_extensions import TypedDict

from spwn.api.allowance import allowance_of
from spwn.api.bridge import Bridge
from spwn.api.operation import operation
from spwn.api.permit import Permit
from spwn.core.home import Home
from spwn.core.http import Http, Raw, is_read
from spwn.core.models import InputModel, JsonText
from spwn.runs.attempt import Attempt

_STANDARD_SECONDS = 300  # as long as Node waits for a response


class FetchRequest(InputModel):
    url: str
    method: str = "GET"
    headers: dict[str, str] = Field(default_factory=dict)
    body: str | None = None
    json_text: JsonText | None = Field(None, alias="json")
    timeout_ms: float = Field(60_000, gt=0)


class Fetched(TypedDict):
    status: int
    statusText: str
    ok: bool
    headers: dict[str, str]
    """With lower-case names."""
    body: str


class StandardRequest(InputModel):
    url: str
    method: str
    headers: dict[str, str]
    base64: str | None = None
    follow: bool


class StandardResponse(TypedDict):
    status: int
    statusText: str
    url: str
    redirected: bool
    headers: list[list[str]]
    base64: str


_Request = FetchRequest | StandardRequest


def _may_fetch(permit: Permit, params: _Request) -> None:
    permit.url(params.url)


def _has_effects(params: _Request) -> bool:
    return not is_read(params.method)


def _shown(params: _Request) -> str:
    return f"{params.method} {params.url.partition('?')[0]}"


@operation(workflow="spwn.fetch", needs=_may_fetch, effects=_has_effects, waiting=_shown)
async def fetch(params: FetchRequest, caller: Bridge, attempt: Attempt, http: Http, home: Home) -> Fetched:
    headers = {name.lower(): value for name, value in params.headers.items()}
    if params.json_text is not None:
        headers.setdefault("content-type", "application/json")
    body, check_host = params.json_text or params.body, caller.permit.host if caller.permit else None
    seconds, backlog = params.timeout_ms / 1000, allowance_of(attempt, home).backlog
    async with caller.fetches:
        response = await http.request(
            params.method, params.url, headers, body, seconds, env=caller.env, check_host=check_host, backlog=backlog
        )
    return {
        "status": response.status,
        "statusText": response.status_text,
        "ok": 200 <= response.status < 300,
        "headers": response.headers,
        "body": response.text,
    }


@operation(workflow="fetch", needs=_may_fetch, effects=_has_effects, waiting=_shown)
async def standard_fetch(
    params: StandardRequest, caller: Bridge, attempt: Attempt, http: Http, home: Home
) -> StandardResponse:
    body = None if params.base64 is None else base64.b64decode(params.base64).decode(errors="surrogateescape")
    async with caller.fetches:
        response = await http.request(
            params.method,
            params.url,
            params.headers,
            body,
            _STANDARD_SECONDS,
            env=caller.env,
            keep_method=params.method != "POST",
            check_host=caller.permit.host if caller.permit else None,
            backlog=allowance_of(attempt, home).backlog,
            follow=params.follow,
            raw=True,
        )
    raw = response.raw or Raw(response.text.encode(), list(response.headers.items()))  # a test's stub is only text
    return {
        "status": response.status,
        "statusText": response.status_text,
        "url": raw.redirected_to or params.url,
        "redirected": raw.redirected_to is not None,
        "headers": [list(pair) for pair in raw.headers],
        "base64": base64.b64encode(raw.content).decode(),
    }
