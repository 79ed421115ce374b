"""Forwards an agent's requests to its model, with the real key, as long as the budget allows them."""

import contextlib
import re
from collections.abc import AsyncIterator
from urllib.parse import urlsplit

import h11

from spwn.core import limits
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.network import route_to
from spwn.gateway import keys
from spwn.gateway.access import Access, ModelAccess
from spwn.gateway.dialing import Destination
from spwn.gateway.endpoints import Endpoint, endpoint_for, error_body
from spwn.gateway.inference import Inference
from spwn.gateway.metering import Meter
from spwn.gateway.peers import Client, end_to_end_headers, header
from spwn.gateway.pool import Pool
from spwn.gateway.refusal import Refusal
from spwn.gateway.responses import forward_response
from spwn.gateway.streams import first_of

MOST_HELD = 4 * limits.PAYLOAD
"""The bytes of one listener's requests that may be in memory at once."""

_REPLACED = (b"content-length", b"accept-encoding")
# These headers can make a server treat a request as another than was checked, or leave the usage out of its response.
_OVERRIDE_HEADERS = (
    *(b"x-http-method-override", b"x-http-method", b"x-method-override", b"x-original-url", b"x-rewrite-url"),
    *(b"x-forwarded-host", b"forwarded", b"x-goog-fieldmask"),
)


def base_path(url: str) -> str:
    return urlsplit(url).path.rstrip("/")


def destination_of(model: ModelAccess, env: Environment) -> Destination:
    with contextlib.suppress(ValueError):
        url = urlsplit(model.url)
        if url.hostname and url.scheme in ("http", "https") and re.fullmatch("[!-~]+", model.url):
            port = url.port or (443 if url.scheme == "https" else 80)
            return Destination(url.scheme, url.hostname, port, route_to(url.scheme, url.hostname, port, env))
    raise Refusal(400, "the model's address is not a URL that starts with http:// or https://")


class ModelProxy:
    def __init__(self, access: Access, pool: Pool) -> None:
        self._access = access
        self._pool = pool
        self._held = 0

    async def relay(self, client: Client, request: h11.Request) -> None:
        model = self._access.model
        try:
            if model is None:
                raise Refusal(403, "no model is served here: only a confined session's agent can reach its model")
            if b"websocket" in header(request, b"upgrade").lower():  # on status 426, Codex falls back on HTTP
                raise Refusal(426, "a confined agent reaches its model by HTTP, as a WebSocket cannot be metered")
            endpoint = endpoint_for(model.api, base_path(model.url), request.method.decode(), request.target.decode())
            async with self._body_from(client) as body:
                await self._exchange(client, request, body, model, endpoint)
        except Refusal as refusal:
            await client.refuse(refusal.status, error_body(model.api if model else None, refusal), "application/json")

    @contextlib.asynccontextmanager
    async def _body_from(self, client: Client) -> AsyncIterator[bytes]:
        gathered, size = bytearray(), 0
        try:
            async for piece in client.body():
                gathered += piece
                size += len(piece)
                self._held += len(piece)
                if size > limits.PAYLOAD:
                    raise Refusal(413, limits.too_large("the request to the model", limits.PAYLOAD).message)
                if self._held > MOST_HELD:
                    raise Refusal(503, "this session has too many large requests to the model under way; try again")
            body = bytes(gathered)
            gathered.clear()
            yield body
        finally:
            self._held -= size

    async def _exchange(
        self, client: Client, request: h11.Request, body: bytes, model: ModelAccess, endpoint: Endpoint
    ) -> None:
        to = destination_of(model, self._access.env)
        inference = Inference(endpoint.dialect, endpoint, body) if endpoint.dialect else None
        body = inference.body if inference else body
        head = _with_key(request, len(body), model, to)
        meter = self._admit(inference, model) if inference else None
        try:
            async with self._pool.connection(to) as upstream:
                await upstream.send(head, h11.Data(body), h11.EndOfMessage())
                if meter:
                    meter.may_have_cost = True
                answering = forward_response(upstream, client, model.key, meter)
                if inference and not inference.is_streamed:
                    await answering  # even if the agent has gone: only the response gives the cost
                else:
                    await first_of(answering, client.hang_up())
        finally:
            if meter:
                await meter.settle()

    def _admit(self, inference: Inference, model: ModelAccess) -> Meter:
        try:
            return Meter(inference, model.url, self._access.admit())
        except SpwnError as error:
            raise Refusal(400, error.message) from None


def _with_key(request: h11.Request, size: int, model: ModelAccess, to: Destination) -> h11.Request:
    headers = keys.add_to_headers(end_to_end_headers(request, without=_REPLACED + _OVERRIDE_HEADERS), model.key)
    headers.append((b"Accept-Encoding", b"identity"))  # a compressor would hold events back
    if size or request.method not in (b"GET", b"HEAD"):
        headers.append((b"Content-Length", str(size).encode()))
    path, _, query = request.target.decode().partition("?")
    query = "&".join(filter(None, [urlsplit(model.url).query, keys.add_to_query(query, model.key)]))
    return to.request(request.method, (f"{path}?{query}" if query else path).encode(), headers)
