"""The store as a whole: giving its free space back, copying it for a backup, and filling it from one."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from spwn.core.limits import MB
from spwn.store.database import Connection, Database

_PAGES_AT_ONCE = 256  # so that no other write waits for long
_UNSYNCED, _STEPS_BETWEEN_LOOKS = 4 * MB, 2000
_HOLDS_WORK = " UNION ALL ".join(
    f"SELECT 1 FROM {table}"
    for table in ("runs", "sessions", "deleted_sessions", "autostarts", "state", "daily_spending")
)
_STALE = (
    # A keep-alive run is never pruned. Its events of earlier rounds are needed only for their ids.
    ("UPDATE events SET data = 'null'", "events", "taken_by = '' AND data != 'null' AND at < ?"),
    ("DELETE FROM inbox", "inbox", "kind IN ('question', 'stuck') AND trouble IS NULL AND closed_at < ?"),
)


class StoreUpkeep:
    def __init__(self, database: Database) -> None:
        self._db = database

    @property
    def is_empty(self) -> bool:
        """True if the store has no runs, sessions or state, though projects may have been allowed."""
        return not self._db.value(_HOLDS_WORK)

    @property
    def free_bytes(self) -> int:
        """The size of the free pages that `shrink` gives back. A store from release 0.1 only reuses them."""
        sql = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size, pragma_auto_vacuum"
        return self._db.value(f"{sql} WHERE auto_vacuum") or 0

    async def drop_stale(self, before: int) -> None:
        """Deletes the event data and the closed inbox items that surviving runs have not needed since `before`."""
        for change, table, condition in _STALE:
            if self._db.value(f"SELECT 1 FROM {table} WHERE {condition}", before):
                await self._db.execute(f"{change} WHERE {condition}", before)

    async def shrink(self) -> None:
        for _ in range(0, self.free_bytes, _PAGES_AT_ONCE * self._db.rows("PRAGMA page_size")[0][0]):
            await self._db.between_writes(lambda db: db.executescript(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})"))
        await self._db.between_writes(_empty_the_wal)

    async def copy_to(self, path: Path) -> None:
        """Writes a compact, consistent copy of the store to `path`, without blocking any write."""

        def copy() -> None:
            with self._db.another_reader() as db, path.open("xb") as file:
                db.set_progress_handler(_sync_as_it_grows(file), _STEPS_BETWEEN_LOOKS)
                db.execute("PRAGMA synchronous = OFF")
                db.execute("VACUUM INTO ?", (str(path),))

        await asyncio.to_thread(copy)

    async def fill_from(self, source: Connection) -> bool:
        """Replaces the whole store in one transaction, if it is still empty. The server must then be started anew."""

        def fill(db: Connection) -> bool:
            if db.execute(f"{_HOLDS_WORK} LIMIT 1").fetchall():
                return False
            source.backup(db)
            return True

        return await self._db.between_writes(fill)


def _sync_as_it_grows(file: BinaryIO) -> Callable[[], None]:
    """Returns a callback that syncs `file` as it grows. Otherwise a commit could have to wait for all of it at once."""
    synced = 0

    def sync() -> None:
        nonlocal synced
        if (size := os.fstat(file.fileno()).st_size) - synced > _UNSYNCED:
            os.fsync(file.fileno())
            synced = size

    return sync


def _empty_the_wal(db: Connection) -> None:
    """Truncates the write-ahead log if it can. It does not wait for readers, since every write would wait too."""
    (patience,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute("PRAGMA busy_timeout = 0")
    try:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    finally:
        db.execute(f"PRAGMA busy_timeout = {patience}")
