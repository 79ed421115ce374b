"""This module undoes a response's `Content-Encoding`, a small piece at a time.

httpx inflates each chunk whole before anything can look at its size, and a few kilobytes can inflate to gigabytes.
"""

import asyncio
import zlib
from collections.abc import AsyncIterator

from spwn.core import limits
from spwn.core.errors import SpwnError

ACCEPTED = "gzip, deflate"

_INFLATED = ("gzip", "x-gzip", "deflate")
_UNREADABLE = ("br", "zstd", "compress", "x-compress")
_MOST_LAYERS = 5
_PIECE = 256 << 10
_GZIP_FIRST_BYTE = 0x1F


def decompressed(
    chunks: AsyncIterator[bytes], content_encoding: str, what: str, limit: int = limits.PAYLOAD
) -> AsyncIterator[bytes]:
    """Gives the body in pieces. It raises `too-large` as soon as the body, or any layer of it, is over `limit`.

    A name that is no compression, such as the "utf-8" that some servers send, is ignored, as it is by browsers.
    """
    names = [name.strip() for name in content_encoding.lower().split(",")]
    layers = [name for name in reversed(names) if name in _INFLATED + _UNREADABLE]
    if len(layers) > _MOST_LAYERS:
        raise _unreadable(what, f"it is compressed more than {_MOST_LAYERS} times")
    chunks = _within_limit(chunks, what, limit)
    for name in layers:
        chunks = _within_limit(_inflated(chunks, name, what), what, limit)
    return chunks


async def _within_limit(chunks: AsyncIterator[bytes], what: str, limit: int) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in chunks:
        if (size := size + len(chunk)) > limit:
            raise limits.too_large(what, limit)
        yield chunk


async def _inflated(chunks: AsyncIterator[bytes], name: str, what: str) -> AsyncIterator[bytes]:
    """Undoes one layer. A gzip body may be several streams in a row, and anything else after its end is padding."""
    stream = None
    async for chunk in chunks:
        while chunk:
            if stream and stream.eof and (name == "deflate" or chunk[0] != _GZIP_FIRST_BYTE):
                return
            if stream is None or stream.eof:
                stream = zlib.decompressobj(_window_bits(name, chunk[0], what))
            try:
                while piece := stream.decompress(chunk, _PIECE):
                    yield piece
                    await asyncio.sleep(0)  # a body that has already arrived would otherwise hold the loop
                    if stream.eof:
                        break
                    chunk = stream.unconsumed_tail
            except zlib.error:
                raise _unreadable(what, f"it is not valid {name}") from None
            chunk = stream.unused_data
            await asyncio.sleep(0)
    if stream and not stream.eof:
        raise _unreadable(what, f"its {name} data is cut short")


def _window_bits(name: str, first_byte: int, what: str) -> int:
    """Returns the number by which zlib knows a format. Servers send "deflate" both with zlib's header and without."""
    if name in _UNREADABLE:
        raise _unreadable(what, f"it is compressed with {name}; leave out the accept-encoding header")
    if name != "deflate":
        return zlib.MAX_WBITS | 16
    return zlib.MAX_WBITS if first_byte & 0x0F == zlib.DEFLATED else -zlib.MAX_WBITS


def _unreadable(what: str, why: str) -> SpwnError:
    return SpwnError("http", f"cannot read {what}: {why}", status=None)
