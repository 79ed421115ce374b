"""The sizes that spwn refuses to go past. `docs/configuration.md` lists them for users."""

from spwn.errors import SpwnError

MB = 1 << 20

HEAP_MB = 256
MODULE = 5 * MB
PAYLOAD = 32 * MB
"""A command's output, a file read or an HTTP body."""
STORED_VALUE = 8 * MB
LOG_LINES = 2000
LOG_LINE = 64 << 10


def too_large(what: str, limit: int) -> SpwnError:
    return SpwnError("too-large", f"{what} is over the limit of {limit // MB} MB")
