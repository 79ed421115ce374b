"""Stores when each call of a run's `main` began and how it ended. Only the run's timeline reads this."""

from collections.abc import Awaitable

from spwn.core.models import Model
from spwn.store.database import AsJson, Connection, Database, saving
from spwn.store.runs import TimelineEntry

_KEPT = 200


class AttemptRow(Model):
    run: int
    attempt: int
    cause: str
    started_at: int
    ended_at: int | None = None
    outcome: str | None = None
    failed_steps: AsJson[list[TimelineEntry]] = []  # noqa: RUF012 (pydantic copies defaults)


class AttemptTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def save(self, row: AttemptRow) -> Awaitable[None]:
        """Stores an attempt, and deletes all but the run's latest `_KEPT`."""
        put = saving("attempts", row, "run, attempt")

        def save(db: Connection) -> None:
            put(db)
            db.execute("DELETE FROM attempts WHERE run = ? AND attempt <= ?", (row.run, row.attempt - _KEPT))

        return self._db.write(save)

    def of(self, run: int) -> list[AttemptRow]:
        return self._db.all(AttemptRow, "SELECT * FROM attempts WHERE run = ? ORDER BY attempt", run)
