"""Forwards a model's response to the agent, and charges for it before the agent sees it end."""

from collections.abc import AsyncIterator

import h11

from spwn.core import compression, limits
from spwn.core.errors import SpwnError
from spwn.gateway import keys
from spwn.gateway.metering import Meter
from spwn.gateway.peers import Client, Upstream, end_to_end_headers, header
from spwn.gateway.refusal import Refusal


async def forward_response(upstream: Upstream, client: Client, key: str, meter: Meter | None) -> None:
    """Forwards one response. A redirect is not followed here: the agent can follow it, but without the real key."""
    response = await upstream.response()
    is_success = 200 <= response.status_code < 300
    if meter:
        meter.may_have_cost = is_success
    pieces = _decoded(upstream, response)
    if not is_success:
        pieces = _only(keys.hide(await _whole(pieces), key))
    elif meter:
        pieces = _metered(pieces, meter)
        if not meter.request.is_streamed and b"json" in header(response, b"content-type"):
            pieces = _only(await _whole(pieces))
    # Without Content-Length, the agent cannot see the response end before it has been charged.
    headers = end_to_end_headers(response, without=(b"content-length", b"content-encoding"))
    headers = [(name, keys.hide(value, key)) for name, value in headers]
    await client.send(h11.Response(status_code=response.status_code, headers=headers, reason=response.reason))
    async for piece in pieces:
        await client.send(h11.Data(piece))
    await client.send(h11.EndOfMessage())


async def _metered(pieces: AsyncIterator[bytes], meter: Meter) -> AsyncIterator[bytes]:
    """Passes chunks on, but holds back the model's stop event until the usage that follows it has been charged."""
    held = bytearray()
    async for piece in pieces:
        if not meter.reader.has_ended:
            meter.reader.read(piece)
        held += piece
        if meter.reader.has_ended:
            await meter.settle()
        if meter.reader.has_ended or not meter.reader.has_stopped or len(held) > limits.MB:
            yield bytes(held)
            held.clear()
    await meter.settle()
    yield bytes(held)


async def _decoded(upstream: Upstream, response: h11.Response) -> AsyncIterator[bytes]:
    """Yields the decompressed body. Some proxies compress a response though they were asked not to."""
    pieces = upstream.body()
    if encoding := header(response, b"content-encoding"):
        pieces = compression.decompressed(pieces, encoding.decode("latin-1"), "the model's answer")
    try:
        async for piece in pieces:
            yield piece
    except SpwnError as error:
        raise Refusal(502, error.message) from None


async def _whole(pieces: AsyncIterator[bytes]) -> bytes:
    body = bytearray()
    async for piece in pieces:
        body += piece
        if len(body) > limits.PAYLOAD:
            raise Refusal(502, limits.too_large("the model's answer", limits.PAYLOAD).message)
    return bytes(body)


async def _only(body: bytes) -> AsyncIterator[bytes]:
    yield body
