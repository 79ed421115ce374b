"""Which projects a person has allowed, and which of their workflows start with the server."""

import json
from pathlib import Path

from spwn.store.database import Database


class ProjectTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def folder(self, project: str) -> Path:
        return Path(self._db.rows("SELECT dir FROM projects WHERE id = ?", project)[0]["dir"])

    def is_allowed(self, project: str) -> bool:
        return bool(self._db.rows("SELECT 1 FROM projects WHERE id = ? AND allowed", project))

    async def remember(self, project: str, folder: Path) -> None:
        await self._db.execute("INSERT OR IGNORE INTO projects VALUES (?, ?, 0)", project, str(folder))

    async def set_allowed(self, project: str, folder: Path, allowed: bool) -> None:
        await self._db.execute("INSERT OR REPLACE INTO projects VALUES (?, ?, ?)", project, str(folder), allowed)

    def autostarts(self) -> dict[tuple[str, str], dict[str, str]]:
        """The stored variables, by project and workflow."""
        return {(row[0], row[1]): json.loads(row[2]) for row in self._db.rows("SELECT * FROM autostarts")}

    async def add_autostart(self, project: str, workflow: str, env: dict[str, str]) -> None:
        await self._db.execute("INSERT OR REPLACE INTO autostarts VALUES (?, ?, ?)", project, workflow, json.dumps(env))

    async def remove_autostart(self, project: str, workflow: str) -> bool:
        return bool(
            await self._db.execute("DELETE FROM autostarts WHERE project = ? AND workflow = ?", project, workflow)
        )
