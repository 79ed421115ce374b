"""`spwn.fetch`."""

from pydantic import Field

from spwn.core.http import is_read
from spwn.core.models import InputModel
from spwn.host.calls import host_call
from spwn.host.context import Context


class Request(InputModel):
    url: str
    method: str = "GET"
    headers: dict[str, str] = Field(default_factory=dict)
    body: str | None = None
    json_text: str | None = Field(None, alias="json")
    timeout_ms: float = Field(60_000, gt=0)


@host_call(
    "spwn.fetch",
    needs=lambda permit, given: permit.url(given.url),
    effects=lambda given: not is_read(given.method),
    waiting=lambda given: f"{given.method} {given.url.partition('?')[0]}",
)
async def fetch(context: Context, given: Request) -> object:
    headers = {name.lower(): value for name, value in given.headers.items()}
    if given.json_text is not None:
        headers.setdefault("content-type", "application/json")
    body = given.json_text or given.body
    async with context.fetches:
        response = await context.http.request(
            given.method,
            given.url,
            headers,
            body,
            given.timeout_ms / 1000,
            vet=context.permit.host if context.permit else None,
        )
    ok = 200 <= response.status < 300
    return {"status": response.status, "ok": ok, "headers": response.headers, "body": response.text}
