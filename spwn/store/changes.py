"""This module tells followers which things have changed, by topic: `runs`, `run:7`, `log:7`, `session:ID` and so on.

A follower is told only the names, and reads what it wants. So one that is slow costs a set of names and no more.
"""

import asyncio
from collections.abc import AsyncGenerator

EVERYTHING = "*"
_MOST_TOPICS = 500
_GATHER_SECONDS = 0.01


class Changes:
    def __init__(self) -> None:
        self._followers: dict[asyncio.Event, set[str]] = {}

    def note(self, *topics: str) -> None:
        """Tells every follower that `topics` have changed. One that is far behind is told that everything has."""
        for woken, untold in self._followers.items():
            untold.update(topics if len(untold) < _MOST_TOPICS else [EVERYTHING])
            woken.set()

    async def follow(self) -> AsyncGenerator[list[str], None]:
        """Yields batches of changed topics. The first is `EVERYTHING`, since a new follower has seen nothing."""
        woken, untold = asyncio.Event(), {EVERYTHING}
        self._followers[woken] = untold
        try:
            while True:
                topics = [EVERYTHING] if EVERYTHING in untold else sorted(untold)
                untold.clear()
                woken.clear()
                yield topics
                await asyncio.sleep(_GATHER_SECONDS)
                await woken.wait()
        finally:
            del self._followers[woken]
