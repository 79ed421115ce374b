"""The parts of the web's globals that a Python library does better. These run on the sandbox's own thread."""

import base64
import codecs
import contextlib
import os
import uuid
from collections.abc import Callable

_URL_PARTS = (
    *("href", "origin", "protocol", "username", "password"),
    *("host", "hostname", "port", "pathname", "search", "hash"),
)


def parse_url(text: str, base: str | None = None, part: str | None = None, value: str = "") -> dict[str, str] | None:
    """The parts of a URL after setting one of them, or None if it is not valid."""
    import ada_url

    try:
        url = ada_url.URL(text, base)
    except ValueError:
        return None
    if part:
        with contextlib.suppress(ValueError):  # the standard has setters ignore a bad value
            setattr(url, part, value)
    return {name: getattr(url, name) for name in _URL_PARTS}


def parse_query(query: str) -> list[tuple[str, str]]:
    from urllib.parse import parse_qsl

    return parse_qsl(query, keep_blank_values=True)


def encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def decode(data: str, encoding: str, fatal: bool, final: bool) -> tuple[str, int] | None:
    """The text, and how many bytes at the end await the rest of their character. None if the bytes are not valid."""
    decoder = codecs.getincrementaldecoder(encoding)("strict" if fatal else "replace")
    try:
        return decoder.decode(base64.b64decode(data), final), len(decoder.getstate()[0])
    except UnicodeDecodeError:
        return None


FUNCTIONS: dict[str, Callable[..., object]] = {
    "parseUrl": parse_url,
    "parseQuery": parse_query,
    "encode": encode,
    "decode": decode,
    "uuid": lambda: str(uuid.uuid4()),
    "randomHex": lambda count: os.urandom(count).hex(),
}
