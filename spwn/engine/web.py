"""This module implements the parts of the web's globals, such as `URL`, that a Python library does better.

The functions run on the sandbox's own thread. Bytes pass to and from JavaScript as base64.
"""

import base64
import codecs
import contextlib
import hashlib
import hmac
import os
from collections.abc import Callable

_HASHES = {"SHA-1": "sha1", "SHA-256": "sha256", "SHA-384": "sha384", "SHA-512": "sha512"}
_URL_PARTS = (
    *("href", "origin", "protocol", "username", "password"),
    *("host", "hostname", "port", "pathname", "search", "hash"),
)


def parse_url(text: str, base: str | None = None, part: str | None = None, value: str = "") -> dict[str, str] | None:
    """Returns the parts of a URL, after setting `part` to `value` if a part is given, or None for an invalid URL."""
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
    """Decodes base64 `data` as text in `encoding`, for `TextDecoder`.

    Returns the text, and the number of bytes at the end that await the rest of their character. Returns None if `fatal`
    is set and the bytes are not valid.
    """
    decoder = codecs.getincrementaldecoder(encoding)("strict" if fatal else "replace")
    try:
        return decoder.decode(base64.b64decode(data), final), len(decoder.getstate()[0])
    except UnicodeDecodeError:
        return None


def digest_hex(algorithm: str, data: str) -> str:
    return hashlib.new(_HASHES[algorithm], base64.b64decode(data)).hexdigest()


def hmac_hex(algorithm: str, key: str, data: str) -> str:
    return hmac.digest(base64.b64decode(key), base64.b64decode(data), _HASHES[algorithm]).hex()


FUNCTIONS: dict[str, Callable[..., object]] = {
    "parseUrl": parse_url,
    "parseQuery": parse_query,
    "encode": encode,
    "decode": decode,
    "digestHex": digest_hex,
    "hmacHex": hmac_hex,
    "randomHex": lambda count: os.urandom(count).hex(),
    "seededHex": lambda seed, count: hashlib.shake_256(seed.encode()).hexdigest(count),
}
