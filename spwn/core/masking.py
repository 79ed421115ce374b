"""Decides which values count as secrets, and replaces them with `***NAME***` in text that is shown or logged."""

import base64
import contextlib
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import quote, unquote

Masks = Mapping[str, str]
"""Maps each secret to the text that is shown in its place."""

_SHORTEST = 8  # masking "1" or "dummy" would only garble the text
_SHORTEST_ENCODED = 16  # the encoding of a shorter value could turn up in other base64 by chance
_SECRET_NAME = re.compile(r"((^|_)(TOKEN|SECRET|(API)?KEY)|PASSWORD)(_|$)", re.IGNORECASE)
_ABOUT_A_SECRET = re.compile(r"_(UR[IL]|ENDPOINT|ID|TYPE)$", re.IGNORECASE)  # as in token_uri
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s/]+)@")
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]{,11}|[A-Z]{,12}")
_PATH = re.compile(r"(~|\.{,2})/[^\n]*|[\w.-]+(/[\w.-]+)+\.[a-z]{2,4}")
# One base64 string in 64 starts with a slash, and must not be mistaken for a path.
_BASE64 = re.compile(r"(?=.*[A-Z])(?=.*\d)[A-Za-z\d+/=]{24,}")
JSON_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"')
_JSON_FIELD = re.compile(rf'"([\w-]+)"\s*:\s*({JSON_STRING.pattern})')
_BEFORE_A_WORD = re.compile(r"-|(?<=[a-z])(?=[A-Z])")


def masks_for(variables: Mapping[str, str]) -> dict[str, str]:
    """Returns the masks for those `variables` that look like secrets, including their JSON-escaped forms."""
    return {
        form: f"***{name}***"
        for name, value in variables.items()
        for secret in _secrets_in(name, value.strip())
        for form in _forms_of(secret)
    }


def masks_of(name: str, value: str) -> dict[str, str]:
    """Returns the masks for a known secret, whatever it looks like, with its JSON, URL and base64 forms."""
    value = value.strip()
    inside = (secret for text in (value, *parts_of(value).values()) for secret in _secrets_in("SECRET", text))
    parts = [value, quote(value, safe=""), *in_base64(value), *inside]
    return {form: f"***{name}***" for part in parts for form in _forms_of(part)}


def mask(text: str, masks: Masks) -> str:
    """Replaces each secret in `text` with its mask. The longest goes first, since one secret can contain another."""
    for secret in sorted(masks, key=len, reverse=True):
        text = text.replace(secret, masks[secret])
    return text


def mask_json(text: str, mask_text: Callable[[str], str]) -> str:
    """Masks the strings in a JSON text, which stays JSON."""
    if mask_text(text) == text:
        return text
    return JSON_STRING.sub(lambda found: json.dumps(mask_text(json.loads(found[0]))), text)


def could_be_a_secret(text: str) -> bool:
    is_path = _PATH.fullmatch(text) and not _BASE64.fullmatch(text)
    return len(text) >= _SHORTEST and not (is_path or _PLAIN_WORD.fullmatch(text))


def parts_of(value: str) -> dict[str, str]:
    """Returns the secrets inside a value: a URL's password, and the fields of JSON such as a service account's file.

    Each has a name that stays the same when the value is replaced by another of its kind.
    """
    passwords = _URL_PASSWORD.findall(value)
    found = {"url": passwords, "decoded url": list(map(unquote, passwords))}
    for name, text in _JSON_FIELD.findall(value):
        words = _BEFORE_A_WORD.sub("_", name)
        if _SECRET_NAME.search(words) and not _ABOUT_A_SECRET.search(words):
            with contextlib.suppress(ValueError):
                found.setdefault(f".{name}", []).append(json.loads(text).strip())
    named = ((f"{name} {place} ", text) for name, texts in found.items() for place, text in enumerate(texts))
    return {name: text for name, text in named if could_be_a_secret(text)}


def in_base64(secret: str) -> Iterator[str]:
    """Yields the characters that `secret` alone decides in the base64 of any text that holds it.

    Base64 encodes three bytes at a time, so there is one spelling for each place in such a group at which the secret
    can start. A character at either end that also has bits of the text beside it is left out.
    """
    raw = secret.encode(errors="replace")
    for offset in range(3) if len(secret) >= _SHORTEST_ENCODED else ():
        first, last = math.ceil(offset * 4 / 3), (offset + len(raw)) * 4 // 3
        yield base64.b64encode(bytes(offset) + raw).decode()[first:last]


def _forms_of(secret: str) -> tuple[str, ...]:
    return secret, json.dumps(secret, ensure_ascii=False)[1:-1], json.dumps(secret)[1:-1]


def _secrets_in(name: str, value: str) -> Iterator[str]:
    passwords = [form for found in _URL_PASSWORD.findall(value) for form in (found, unquote(found))]
    # A multi-line key, such as a PEM file, may be logged one line at a time.
    lines = [line for line in value.splitlines() if _BASE64.fullmatch(line)]
    return filter(could_be_a_secret, [value, *lines, *passwords] if _SECRET_NAME.search(name) else passwords)
