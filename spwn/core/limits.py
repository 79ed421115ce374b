"""The sizes that spwn refuses to go past. `docs/configuration.md` lists them for users."""

import json
from typing import Any

from spwn.core.errors import SpwnError

MB = 1 << 20

HEAP_MB = 256
SCRIPT_HEAP_MB = 128
"""The heap limit of a script that is sent over the Agent Tool Protocol."""
MODULE = 5 * MB
PAYLOAD = 32 * MB
"""The largest output of a command, file read or HTTP body."""
STORED_VALUE = 8 * MB
RUNS_LISTED = 1000
LOG_LINES = 2000
LOG_LINE = 64 << 10
SERVER_LOG = 5 * MB
"""The size at which server.log is rotated."""

_STACK_TO_SPARE = 300


def too_large(what: str, limit: int) -> SpwnError:
    return SpwnError("too-large", f"{what} is over the limit of {limit // MB} MB")


def require_storable(text: str, what: str) -> None:
    """Raises `too-large` if JSON `text` is too long to store, or too deeply nested to be read back safely."""
    if len(text.encode()) > STORED_VALUE:
        raise too_large(what, STORED_VALUE)
    if _may_be_deep(text):
        parse_json(text, what)


def parse_json(text: str, what: str) -> Any:
    """Parses JSON text, unless it is nested so deeply that Python could not handle it further down its stack."""
    if not _may_be_deep(text):
        return json.loads(text)
    try:
        value = json.loads("[" * _STACK_TO_SPARE + text + "]" * _STACK_TO_SPARE)
    except RecursionError:
        raise SpwnError("too-large", f"{what} is nested too deeply") from None
    for _ in range(_STACK_TO_SPARE):
        (value,) = value
    return value


def _may_be_deep(text: str) -> bool:
    return text.count("[") + text.count("{") > _STACK_TO_SPARE
