"""This module stores `spwn.state`, which is JSON text by key for each workflow."""

import json

from spwn.store.database import Connection, Database
from spwn.store.runs import RunRow, require_current

_PUT = "INSERT OR REPLACE INTO state (project, workflow, key, value) VALUES (?, ?, ?, ?)"


class StateTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, project: str, workflow: str, key: str) -> str | None:
        sql = "SELECT value FROM state WHERE project = ? AND workflow = ? AND key = ?"
        return self._db.value(sql, project, workflow, key) or None

    def as_json(self, project: str, workflow: str) -> str:
        """Returns all of a workflow's state as the text of one JSON object."""
        sql = "SELECT key, value FROM state WHERE project = ? AND workflow = ? ORDER BY key"
        members = (f"{json.dumps(key)}:{value}" for key, value in self._db.rows(sql, project, workflow))
        return f"{{{','.join(members)}}}"

    async def seed(self, project: str, workflow: str, key: str, value: str) -> None:
        """Sets a key with no run, so that a test can give a workflow its starting state."""
        await self._db.execute(_PUT, project, workflow, key, value)

    async def set(self, run: RunRow, attempt: int, key: str, value: str | None) -> None:
        """Sets a key, or deletes it if `value` is None. It raises unless `attempt` is the run's current one."""
        place = (run.project, run.workflow, key)

        def write(db: Connection) -> None:
            require_current(db, run.key, attempt)
            if value is None:
                db.execute("DELETE FROM state WHERE project = ? AND workflow = ? AND key = ?", place)
            else:
                db.execute(_PUT, (*place, value))

        await self._db.write(write)
