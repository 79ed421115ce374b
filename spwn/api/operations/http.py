"""`spwn.fetch`."""

from pydantic import Field
from typing_extensions import TypedDict

from spwn.api.allowance import allowance_of
from spwn.api.bridge import Bridge
from spwn.api.operation import operation
from spwn.core.home import Home
from spwn.core.http import Http, is_read
from spwn.core.models import InputModel, JsonText
from spwn.runs.attempt import Attempt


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


@operation(
    workflow="spwn.fetch",
    needs=lambda permit, params: permit.url(params.url),
    effects=lambda params: not is_read(params.method),
    waiting=lambda params: f"{params.method} {params.url.partition('?')[0]}",
)
async def fetch(params: FetchRequest, caller: Bridge, attempt: Attempt, http: Http, home: Home) -> Fetched:
    headers = {name.lower(): value for name, value in params.headers.items()}
    if params.json_text is not None:
        headers.setdefault("content-type", "application/json")
    body, vet = params.json_text or params.body, caller.permit.host if caller.permit else None
    seconds, backlog = params.timeout_ms / 1000, allowance_of(attempt, home).backlog
    async with caller.fetches:
        response = await http.request(
            params.method, params.url, headers, body, seconds, env=caller.env, vet=vet, backlog=backlog
        )
    return {
        "status": response.status,
        "statusText": response.status_text,
        "ok": 200 <= response.status < 300,
        "headers": response.headers,
        "body": response.text,
    }
