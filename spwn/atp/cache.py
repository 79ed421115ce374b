"""This module implements `atp.cache`, where one client's scripts keep JSON text by key between executions.

When the cache is full, the entry that was used longest ago is dropped.
"""

import math
from typing import NamedTuple

from cachetools import TLRUCache

from spwn.core import limits

_BYTES, _BYTES_FOR_AN_ENTRY = 16 * limits.MB, 200


class _Entry(NamedTuple):
    text: str
    seconds: float
    size: int


class Cache:
    def __init__(self) -> None:
        self._entries: TLRUCache[str, _Entry] = TLRUCache(
            _BYTES, lambda key, entry, now: now + entry.seconds, getsizeof=lambda entry: entry.size
        )

    def get(self, key: str) -> str | None:
        return entry.text if (entry := self._entries.get(key)) else None

    def set(self, key: str, text: str, seconds: float) -> None:
        """Stores `text` under `key` for `seconds`, or with no expiry if `seconds` is 0."""
        if (size := len(key) + len(text) + _BYTES_FOR_AN_ENTRY) > limits.STORED_VALUE:
            raise limits.too_large("a value for the cache", limits.STORED_VALUE)
        self.delete(key)
        self._entries[key] = _Entry(text, seconds or math.inf, size)

    def delete(self, key: str) -> None:
        self._entries.pop(key, None)

    def clear(self) -> None:
        self._entries.clear()
