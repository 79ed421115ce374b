"""This module stores the code that runs started with, by content, so that all runs of one folder share one copy."""

import hashlib
from collections.abc import Iterable

from spwn.store.database import Database


def digest(text: str) -> str:
    """Returns the key that a text is stored under."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


class CodeTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def has(self, key: str) -> bool:
        return bool(self._db.rows("SELECT 1 FROM texts WHERE digest = ?", key))

    def get(self, key: str) -> str:
        text: str = self._db.rows("SELECT text FROM texts WHERE digest = ?", key)[0]["text"]
        return text

    async def put(self, texts: Iterable[str], manifest: str) -> None:
        """Stores `texts` and the manifest that lists them.

        A manifest is a JSON object, each of whose values is a list that starts with a text's digest.
        """
        rows = [*((digest(text), text, False) for text in texts), (digest(manifest), manifest, True)]
        await self._db.write(lambda db: db.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?, ?)", rows).rowcount)

    async def drop_unused(self) -> None:
        """Deletes the manifests that no run uses, and the texts that no manifest lists.

        Call it only while no run is being started, since a run's code is stored a moment before the run itself.
        """
        unused = "FROM texts WHERE is_manifest AND NOT EXISTS (SELECT 1 FROM runs WHERE code = digest)"
        listed = "SELECT json_extract(value, '$[0]') FROM texts AS each, json_each(each.text) WHERE each.is_manifest"
        if self._db.rows(f"SELECT 1 {unused} LIMIT 1"):
            await self._db.execute(f"DELETE {unused}")
            await self._db.execute(f"DELETE FROM texts WHERE NOT is_manifest AND digest NOT IN ({listed})")
