"""This module stores the code that runs started with, by content, so that all runs of one folder share one copy."""

import hashlib
import json
from collections.abc import Iterable

from cachetools import TTLCache

from spwn.store.database import Database

# A run's row is stored well within this time after its code, so code that is newer than this is not yet unused.
_START_SECONDS = 600


def digest(text: str) -> str:
    """Returns the key that a text is stored under."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


class CodeTable:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._wanted: TTLCache[str, bool] = TTLCache(float("inf"), _START_SECONDS)
        self._is_dropping = False

    def has(self, key: str) -> bool:
        """Tells whether a text is stored, and protects it from `drop_unused` for a while.

        While texts are being dropped it returns False, so that the caller stores the text again.
        """
        self._wanted[key] = True
        return not self._is_dropping and bool(self._db.rows("SELECT 1 FROM texts WHERE digest = ?", key))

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
        """Deletes the manifests that no run uses, and the texts that no manifest lists."""
        unused = "FROM texts WHERE is_manifest AND NOT EXISTS (SELECT 1 FROM runs WHERE code = digest)"
        unused += " AND digest NOT IN (SELECT value FROM json_each(?))"
        listed = "SELECT json_extract(value, '$[0]') FROM texts AS each, json_each(each.text) WHERE each.is_manifest"
        if self._db.value(f"SELECT 1 {unused}", wanted := json.dumps(list(self._wanted))):
            self._is_dropping = True
            try:
                await self._db.execute(f"DELETE {unused}", wanted)
                await self._db.execute(f"DELETE FROM texts WHERE NOT is_manifest AND digest NOT IN ({listed})")
            finally:
                self._is_dropping = False
