"""This module keeps the bytecode of packages' files in memory, so that no later run parses them again."""

import threading
from typing import NamedTuple

from cachetools import LRUCache

from spwn.core import limits

_MOST_BYTES = 64 * limits.MB


class Code(NamedTuple):
    """This is everything that a piece of bytecode depends on."""

    name: bytes
    text: str
    flags: int


class BytecodeCache:
    """A thread-safe cache of bytecode, which drops the least recently used entries first."""

    def __init__(self) -> None:
        self._kept: LRUCache[Code, bytes] = LRUCache(_MOST_BYTES, getsizeof=len)
        self._lock = threading.Lock()

    def get(self, code: Code) -> bytes | None:
        with self._lock:
            return self._kept.get(code)

    def keep(self, code: Code, bytecode: bytes) -> None:
        if len(bytecode) <= _MOST_BYTES:
            with self._lock:
                self._kept[code] = bytecode
