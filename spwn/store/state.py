"""`spwn.state`: JSON text by key, for each workflow."""

import json

from spwn.errors import SpwnError
from spwn.store.database import Connection, Database
from spwn.store.runs import RunRow


class StateTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, project: str, workflow: str, key: str) -> str | None:
        sql = "SELECT value FROM state WHERE project = ? AND workflow = ? AND key = ?"
        return next((row[0] for row in self._db.rows(sql, project, workflow, key)), None)

    def as_json(self, project: str, workflow: str) -> str:
        sql = "SELECT key, value FROM state WHERE project = ? AND workflow = ? ORDER BY key"
        members = (f"{json.dumps(key)}:{value}" for key, value in self._db.rows(sql, project, workflow))
        return f"{{{','.join(members)}}}"

    async def set(self, run: RunRow, attempt: int, key: str, value: str | None) -> None:
        """None deletes. An attempt that is no longer the run's current one cannot write."""
        place = (run.project, run.workflow, key)

        def write(db: Connection) -> None:
            current = "SELECT 1 FROM runs WHERE number = ? AND attempt = ? AND ended_at IS NULL"
            if not db.execute(current, (run.number, attempt)).fetchone():
                raise SpwnError("stopped", "this attempt of the run has ended")
            if value is None:
                db.execute("DELETE FROM state WHERE project = ? AND workflow = ? AND key = ?", place)
            else:
                db.execute("INSERT OR REPLACE INTO state VALUES (?, ?, ?, ?)", (*place, value))

        await self._db.write(write)
