"""Runs and their logs."""

from collections.abc import Awaitable, Sequence
from typing import Any, Literal, NamedTuple

from spwn import limits
from spwn.models import Model
from spwn.store.database import AsJson, Connection, Database, saving

RunStatus = Literal["running", "stopping", "restarting", "finished", "failed", "stopped", "interrupted"]


class RunRow(Model):
    number: int | None = None
    """The store's own key. `id` is the one that users see, and is unique only within a workflow."""
    project: str
    workflow: str
    id: str
    file: str
    code: str
    meta: AsJson[dict[str, Any]]
    inputs: AsJson[dict[str, Any]]
    env: AsJson[dict[str, str]]
    status: RunStatus = "running"
    attempt: int = 1
    result: str = "null"
    """JSON text."""
    error: str | None = None
    error_code: str | None = None
    started_at: int
    ended_at: int | None = None


class LogLine(NamedTuple):
    line: int
    at: int
    level: str
    msg: str


class RunTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def add(self, run: RunRow) -> int:
        return await self._db.write(saving("runs", run))

    async def save(self, run: RunRow) -> None:
        await self._db.write(saving("runs", run, "number"))

    def get(self, number: int) -> RunRow | None:
        return self._db.one(RunRow, "SELECT * FROM runs WHERE number = ?", number)

    def find(self, project: str, workflow: str, run_id: str) -> RunRow | None:
        sql = "SELECT * FROM runs WHERE project = ? AND workflow = ? AND id = ?"
        return self._db.one(RunRow, sql, project, workflow, run_id)

    def newest(self, project: str, workflow: str | None, limit: int) -> list[RunRow]:
        where, values = (
            ("project = ? AND workflow = ?", [project, workflow]) if workflow else ("project = ?", [project])
        )
        return self._db.all(RunRow, f"SELECT * FROM runs WHERE {where} ORDER BY number DESC LIMIT ?", *values, limit)

    def latest_status(self, project: str, workflow: str) -> RunStatus | None:
        sql = "SELECT status FROM runs WHERE project = ? AND workflow = ? ORDER BY number DESC LIMIT 1"
        return next((row[0] for row in self._db.rows(sql, project, workflow)), None)

    def not_ended(self) -> list[RunRow]:
        return self._db.all(RunRow, "SELECT * FROM runs WHERE ended_at IS NULL ORDER BY number")

    def log(self, run: int) -> list[LogLine]:
        sql = "SELECT line, at, level, msg FROM log WHERE run = ? ORDER BY line"
        return [LogLine(*row) for row in self._db.rows(sql, run)]

    def append_log(self, run: int, lines: Sequence[LogLine]) -> Awaitable[None]:
        def append(db: Connection) -> None:
            db.executemany("INSERT OR REPLACE INTO log VALUES (?, ?, ?, ?, ?)", [(run, *line) for line in lines])
            db.execute("DELETE FROM log WHERE run = ? AND line <= ?", (run, lines[-1].line - limits.LOG_LINES))

        return self._db.write(append)
