"""Owns the SQLite connections: a reader on the event loop, and a writer on a thread of its own.

Writes that queue up behind a commit share the next one (group commit), since syncing to disk is the slow part.
"""

import asyncio
import functools
import json
import os
import queue
import sqlite3
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BeforeValidator

from spwn.core.errors import SpwnError
from spwn.core.models import Model
from spwn.store.migrations import MIGRATIONS

T = TypeVar("T")
M = TypeVar("M", bound=Model)
Connection = sqlite3.Connection
_Write = tuple[Callable[[Connection], Any], asyncio.Future[Any]]

AsJson = Annotated[T, BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value)]
"""A field of a row that is a list or a mapping, kept in its column as JSON text."""


class LockedError(SpwnError):
    """Another program has held the store's write lock for longer than a write waits, which is five seconds."""


class _Translating(NamedTuple):
    """Turns SQLite's errors into spwn's. It wraps every query, and a class is quicker to enter than a generator."""

    path: Path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not isinstance(error, sqlite3.DatabaseError):
            return
        name = getattr(error, "sqlite_errorname", "")
        if name == "SQLITE_CONSTRAINT_TRIGGER":
            raise SpwnError("invalid", str(error)) from None
        if type(error) is not sqlite3.DatabaseError:
            translated = LockedError if name.startswith("SQLITE_BUSY") else SpwnError
            raise translated("store", f"cannot use the store {self.path}: {error}") from None
        advice = "restore it from a backup, or move it aside to start afresh"
        raise SpwnError("store", f"the store {self.path} is damaged ({error}); {advice}") from None


def require_a_fit_sqlite() -> None:
    """Raises unless Python's SQLite has all that the store's SQL uses."""
    try:
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute("SELECT iif(1, 1, 1) FROM json_each('[]')")
    except sqlite3.OperationalError:
        needed = "spwn needs 3.32 or newer, with its JSON functions: install spwn with another Python"
        raise SpwnError("store", f"this Python has SQLite {sqlite3.sqlite_version}, and {needed}") from None


async def once_unlocked(write: Callable[[], Awaitable[T]]) -> T:
    """Calls `write`, and retries it for as long as another program has the store locked."""
    while True:
        with suppress(LockedError):
            return await write()


def saving(table: str, row: Model, key: str | None = None) -> Callable[[Connection], int]:
    """Returns a function that inserts `row` as it is now. With `key`, it updates the row if that exists already."""
    values = list(map(_storable, vars(row).values()))
    sql = _insert(table, tuple(vars(row)), key)
    return lambda db: db.execute(sql, values).lastrowid or 0


@functools.cache
def _insert(table: str, columns: tuple[str, ...], key: str | None) -> str:
    sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    changes = ", ".join(f"{name} = excluded.{name}" for name in columns if name != key)
    return f"{sql} ON CONFLICT ({key}) DO UPDATE SET {changes}" if key else sql


def _storable(value: object) -> object:
    # SQLite rejects a lone surrogate.
    if isinstance(value, str) and not value.isascii():
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return json.dumps(value) if isinstance(value, (dict, list)) else value


def migrate(db: Connection) -> None:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    for number, migration in enumerate(MIGRATIONS[version:], start=version + 1):
        db.executescript(f"BEGIN; {migration}; PRAGMA user_version = {number}; COMMIT")


class Database:
    def __init__(self, path: Path) -> None:
        self.unfinished = 0
        self.on_change: Callable[..., None] = lambda *topics: None
        """Called after each commit with the topics that its SQL passed to `changed(...)`."""
        self._changed: set[str] = set()
        self._to_call: set[Callable[[], None]] = set()
        self._deferred: list[Callable[[Connection], object]] = []
        self._path = path
        self._translating = _Translating(path)
        self._loop = asyncio.get_running_loop()
        self._writes: queue.SimpleQueue[_Write | None] = queue.SimpleQueue()
        with self._translating:
            self._writer = self._open()
            self._reader = sqlite3.connect(path, isolation_level=None)
        self._writer.create_function("changed", -1, lambda *topics: self._changed.update(filter(None, topics)))
        self._writing = threading.Lock()
        self._reader.row_factory = sqlite3.Row
        self._thread = threading.Thread(target=self._serve, name="store", daemon=True)
        self._thread.start()

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._translating:
            return self._reader.execute(sql, values).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None if there is no row."""
        return next((row[0] for row in self.rows(f"{sql} LIMIT 1", *values)), None)

    def all(self, model: type[M], sql: str, *values: object) -> list[M]:
        return [model.model_validate(dict(row)) for row in self.rows(sql, *values)]

    def one(self, model: type[M], sql: str, *values: object) -> M | None:
        return next(iter(self.all(model, f"{sql} LIMIT 1", *values)), None)

    def write(self, work: Callable[[Connection], T]) -> asyncio.Future[T]:
        """Runs `work` in a transaction on the writer's thread. Writes are committed in the order of these calls."""
        done = self._loop.create_future()
        self.unfinished += 1
        self._writes.put((work, done))
        return done

    def write_here(self, work: Callable[[Connection], T]) -> T:
        """Like `write`, for a thread other than the loop's, which it blocks.

        Going by way of the loop and the store's thread takes longer than the commit does. So if nothing else is being
        written, this thread commits. Otherwise the write queues, to share a commit with the others.
        """
        if not self._writing.acquire(blocking=False):

            async def queued() -> T:
                return await self.write(work)

            return asyncio.run_coroutine_threadsafe(queued(), self._loop).result()
        try:
            return self._transact([work])[0]  # type: ignore[no-any-return]
        finally:
            self._writing.release()

    def write_with_the_next(self, work: Callable[[Connection], object]) -> None:
        """Has `work` done in the next transaction that succeeds. It may be called on any thread."""
        self._deferred.append(work)

    def is_deferred(self, work: Callable[[Connection], object]) -> bool:
        """True while `work`, which was given to `write_with_the_next`, has not been committed."""
        return work in self._deferred

    async def between_writes(self, work: Callable[[Connection], T]) -> T:
        """Gives `work` the writer, outside any transaction and off the loop. Every write waits meanwhile."""

        def alone() -> T:
            with self._writing, self._translating:
                return work(self._writer)

        return await asyncio.to_thread(alone)

    @contextmanager
    def another_reader(self) -> Iterator[Connection]:
        """Gives a connection for a long read on another thread. It reads text as it is stored."""
        with self._translating, closing(sqlite3.connect(self._path, isolation_level=None)) as db:
            yield db

    def execute(self, sql: str, *values: object) -> asyncio.Future[int]:
        """Gives the number of rows that changed."""
        return self.write(lambda db: db.execute(sql, values).rowcount)

    async def configure(self, decode: Callable[[bytes], str], prepare: Callable[[Connection], None]) -> None:
        """Has all text read through `decode`, and calls `prepare` with the writer, between two transactions."""

        def configure_the_writer(db: Connection) -> None:
            db.text_factory = decode
            prepare(db)

        self._reader.text_factory = decode
        await self.between_writes(configure_the_writer)

    def after_inserts(self, table: str, listener: Callable[[], None]) -> None:
        """Has `listener` called on the loop after each commit that has added rows to `table`."""
        with self._writing, self._translating:
            self._writer.create_function(f"added_to_{table}", 0, lambda: self._to_call.add(listener))
            trigger = f"CREATE TEMP TRIGGER {table}_added AFTER INSERT ON {table}"
            self._writer.execute(f"{trigger} BEGIN SELECT added_to_{table}(); END")

    def close(self) -> None:
        self._writes.put(None)
        self._thread.join()
        self._reader.close()
        with self._writing:
            self._writer.close()

    def _open(self) -> Connection:
        require_a_fit_sqlite()
        if not self._path.exists():
            self._create()
        if self._path.stat().st_size == 0:  # which SQLite would take for a new store
            raise sqlite3.DatabaseError("the file is empty")
        return self._migrated(self._path)

    def _create(self) -> None:
        draft = self._path.with_suffix(".new")
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        # Nothing reads the draft yet, so it is synced once, when it is complete.
        self._migrated(draft, synchronous="OFF").close()
        with draft.open("rb") as file:
            os.fsync(file)
        draft.replace(self._path)

    def _migrated(self, path: Path, synchronous: str = "FULL") -> Connection:
        db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > len(MIGRATIONS):
            raise SpwnError("store", f"{path} was written by a newer spwn; upgrade spwn to open it")
        db.execute(f"PRAGMA synchronous = {synchronous}")
        # This can only be set before the first table is made.
        if version == 0:
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON")
        db.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync leaves the data in the drive's cache
        migrate(db)
        return db

    def _serve(self) -> None:
        closing = False
        while not closing:
            batch = [self._writes.get()]
            while not self._writes.empty():
                batch.append(self._writes.get())
            closing = None in batch
            self._commit([write for write in batch if write])

    def _commit(self, batch: Sequence[_Write]) -> None:
        try:
            with self._writing:
                results = self._transact([work for work, _ in batch])
        except Exception as error:
            if len(batch) == 1:
                self._loop.call_soon_threadsafe(self._fail, batch[0][1], error)
            # Retry the writes one by one, so that only the one at fault fails.
            else:
                for write in batch:
                    self._commit([write])
        else:
            self._loop.call_soon_threadsafe(self._succeed, batch, results)

    def _transact(self, works: Sequence[Callable[[Connection], Any]]) -> list[Any]:
        deferred = self._deferred.copy()
        with self._translating, self._writer as db:
            db.execute("BEGIN IMMEDIATE")
            results = [work(db) for work in [*works, *deferred]][: len(works)]
        del self._deferred[: len(deferred)]
        if self._changed:
            self._loop.call_soon_threadsafe(self.on_change, *self._changed)
            self._changed.clear()
        while self._to_call:
            self._loop.call_soon_threadsafe(self._to_call.pop())
        return results

    def _succeed(self, batch: Sequence[_Write], results: Sequence[object]) -> None:
        self.unfinished -= len(batch)
        for (_, done), result in zip(batch, results, strict=True):
            if not done.cancelled():
                done.set_result(result)

    def _fail(self, done: asyncio.Future[Any], error: Exception) -> None:
        self.unfinished -= 1
        if not done.cancelled():
            done.set_exception(error)
