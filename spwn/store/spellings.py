"""The ways in which a secret, or a part of one, may be written in text that goes to the store."""

import json
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import quote

from spwn.core.masking import parts_of


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _in_ascii_json(text: str) -> str:
    return json.dumps(text)[1:-1]


# A stored reference names its spelling by a place in this list. So the list is only ever added to.
_ENCODINGS: list[Callable[[str], str]] = [
    lambda value: value,
    str.strip,
    _in_json,
    _in_ascii_json,
    lambda value: _in_json(value.strip()),
    lambda value: _in_ascii_json(value.strip()),
    lambda value: _in_json(_in_json(value)),
    lambda value: _in_ascii_json(_in_json(value)),
    lambda value: quote(value, safe="!*'()"),
    lambda value: quote(value, safe=""),
]
_FIRST_IN_JSON = 2


class Spelling(NamedTuple):
    key: str
    """Names the part and the encoding, so that a new value of the secret can be spelled in the same way."""
    part: str
    """The whole value, or the field or password in it that is spelled."""
    text: str


def spellings_of(value: str, *, in_json: bool = False) -> Iterator[Spelling]:
    """Yields each spelling of a value, and then of its parts. `in_json` leaves out those that JSON cannot hold."""
    for name, part in {"": value, **parts_of(value)}.items():
        for number in range(_FIRST_IN_JSON if in_json else 0, len(_ENCODINGS)):
            yield Spelling(f"{name}{number}", part, _ENCODINGS[number](part))
