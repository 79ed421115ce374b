"""The code that runs started with, kept by content, so that a thousand runs of one folder share one copy."""

import hashlib
from collections.abc import Iterable

from spwn.store.database import Database


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class CodeTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def has(self, key: str) -> bool:
        return bool(self._db.rows("SELECT 1 FROM texts WHERE digest = ?", key))

    def get(self, key: str) -> str:
        text: str = self._db.rows("SELECT text FROM texts WHERE digest = ?", key)[0]["text"]
        return text

    async def put(self, texts: Iterable[str]) -> None:
        rows = [(digest(text), text) for text in texts]
        await self._db.write(lambda db: db.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?)", rows).rowcount)
