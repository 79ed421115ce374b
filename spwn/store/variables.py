"""The variables of whatever can outlive the server: runs that have not ended, autostarts, sessions and turns.

They hold secrets, so they are kept beside the store and not in it: one file for each distinct set, which only its owner
can read. A row names its set by a key, and the file is erased once no row needs it.
"""

import asyncio
import contextlib
import hashlib
import json
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.files import write_atomically
from spwn.store.database import Database

_USERS = """
    SELECT 1 FROM runs WHERE variables = ?1 AND (ended_at IS NULL OR status = 'stuck')
    UNION ALL SELECT 1 FROM turns WHERE variables = ?1 AND phase != 'ended'
    UNION ALL SELECT 1 FROM autostarts WHERE variables = ?1
    UNION ALL SELECT 1 FROM sessions WHERE variables = ?1
"""


def key_of(variables: Mapping[str, str]) -> str:
    return hashlib.sha256(_encoded(variables)).hexdigest()


class KeptVariables:
    def __init__(self, folder: Path, database: Database) -> None:
        self._folder = folder
        self._db = database
        self._awaiting_rows: Counter[str] = Counter()
        self._writing = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def keeping(self, variables: Mapping[str, str]) -> AsyncIterator[None]:
        """Saves `variables`, and protects the file while the block stores the row that refers to it.

        Blocks begin in the order in which they were entered.
        """
        key = key_of(variables)
        self._awaiting_rows[key] += 1
        try:
            async with self._writing:
                if not self.has(key):
                    await asyncio.to_thread(self._write, key, variables)
            yield
        except BaseException:
            self._awaiting_rows -= Counter([key])
            self.erase_if_unused(key)
            raise
        self._awaiting_rows -= Counter([key])

    def has(self, key: str) -> bool:
        return (self._folder / key).exists()

    def read(self, key: str | None) -> dict[str, str] | None:
        """Returns the variables saved under `key`, or None if there are none, as after a restore."""
        with contextlib.suppress(OSError, ValueError):
            return dict(json.loads((self._folder / key).read_bytes())) if key else None
        return None

    def erase_if_unused(self, key: str | None) -> None:
        if key and key not in self._awaiting_rows and not self._db.value(_USERS, key):
            (self._folder / key).unlink(missing_ok=True)

    def erase_all_unused(self) -> None:
        """Erases every unused file, and the temporary files that a crash has left, unless a write is under way."""
        for file in self._folder.glob("[!.]*" if self._writing.locked() else "*"):
            self.erase_if_unused(file.name)

    def _write(self, key: str, variables: Mapping[str, str]) -> None:
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            write_atomically(self._folder / key, _encoded(variables), mode=0o600)
        except OSError as error:
            raise SpwnError("store", f"cannot keep the variables in {self._folder}: {error.strerror}") from None


def _encoded(variables: Mapping[str, str]) -> bytes:
    return json.dumps(dict(variables), sort_keys=True).encode()
