"""This module passes a model's answer to the agent, and has it charged before the agent sees its end."""

from collections.abc import AsyncIterator

import h11

from spwn.core import compression, limits
from spwn.core.errors import SpwnError
from spwn.gateway import keys
from spwn.gateway.metering import Meter
from spwn.gateway.peers import Client, Upstream, header, passed_on
from spwn.gateway.refusal import Refusal


async def pass_answer(upstream: Upstream, client: Client, key: str, meter: Meter | None) -> None:
    """A redirect is passed on like any other answer. The agent can follow it only with the placeholder."""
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
    # With no length, the agent cannot tell that the answer has ended until it is told so.
    headers = passed_on(response, without=(b"content-length", b"content-encoding"))
    headers = [(name, keys.hide(value, key)) for name, value in headers]
    await client.send(h11.Response(status_code=response.status_code, headers=headers, reason=response.reason))
    async for piece in pieces:
        await client.send(h11.Data(piece))
    await client.send(h11.EndOfMessage())


async def _metered(pieces: AsyncIterator[bytes], meter: Meter) -> AsyncIterator[bytes]:
    """Holds back the event in which the model stops until the figures that follow it have come, and been charged."""
    held = bytearray()
    async for piece in pieces:
        if not meter.tally.has_ended:
            meter.tally.read(piece)
        held += piece
        if meter.tally.has_ended:
            await meter.settle()
        if meter.tally.has_ended or not meter.tally.has_stopped or len(held) > limits.MB:
            yield bytes(held)
            held.clear()
    await meter.settle()
    yield bytes(held)


async def _decoded(upstream: Upstream, response: h11.Response) -> AsyncIterator[bytes]:
    """Some proxies compress an answer though they were asked not to."""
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
