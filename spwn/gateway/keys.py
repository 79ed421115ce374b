"""Swaps the agent's placeholder for the real key in a request, and removes the key from the response."""

from urllib.parse import quote

from spwn.gateway.access import PLACEHOLDER
from spwn.gateway.peers import Headers
from spwn.gateway.refusal import Refusal

# Only these headers get the key, since a provider may echo any other in its response.
_KEY_HEADERS = (b"x-api-key", b"authorization", b"x-goog-api-key", b"api-key")
_SHORTEST_SECRET = 8


def add_to_headers(headers: Headers, key: str) -> Headers:
    if not (key.isascii() and key.isprintable()):
        raise Refusal(400, "the model's key holds a line break or a character that is not ASCII")
    return [
        (name, value.replace(PLACEHOLDER.encode(), key.encode(), 1).strip() if name.lower() in _KEY_HEADERS else value)
        for name, value in headers
    ]


def add_to_query(query: str, key: str) -> str:
    return "&".join(f"key={quote(key, safe='')}" if each == f"key={PLACEHOLDER}" else each for each in query.split("&"))


def hide(text: bytes, key: str) -> bytes:
    """Replaces the key in `text`, as an error may quote the request. A short key is a dummy, and is left alone."""
    if len(key) < _SHORTEST_SECRET:
        return text
    for spelling in (key, quote(key, safe="")):
        text = text.replace(spelling.encode(), PLACEHOLDER.encode())
    return text
