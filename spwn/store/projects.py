"""Which projects a person has allowed, and which of their workflows start with the server."""

import json
from pathlib import Path
from typing import Any

from spwn.core.errors import SpwnError
from spwn.core.models import Model
from spwn.store.database import AsJson, Database


class Autostart(Model):
    project: str
    workflow: str
    env: AsJson[dict[str, str]]
    variables: str | None = None
    """As in `RunRow`, and so is `env`."""
    branch: str | None = None
    """The branch that it is pinned to. With none, it runs whatever is checked out."""
    stopped: bool = False
    """A person has stopped its run, so it does not start with the server."""
    schedule: AsJson[dict[str, Any]] | None = None
    next_at: int | None = None


class ProjectTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def folder(self, project: str) -> Path:
        for row in self._db.rows("SELECT dir FROM projects WHERE id = ?", project):
            return Path(row[0])
        raise SpwnError("not-found", f"the store has no project {project}")

    def folders(self) -> list[Path]:
        return [Path(row[0]) for row in self._db.rows("SELECT dir FROM projects")]

    def is_allowed(self, project: str) -> bool:
        return bool(self._db.rows("SELECT 1 FROM projects WHERE id = ? AND allowed", project))

    async def remember(self, project: str, folder: Path) -> None:
        if not self._db.value("SELECT 1 FROM projects WHERE id = ?", project):
            await self._db.execute("INSERT OR IGNORE INTO projects VALUES (?, ?, 0)", project, str(folder))

    async def set_allowed(self, project: str, folder: Path, allowed: bool) -> None:
        await self._db.execute("INSERT OR REPLACE INTO projects VALUES (?, ?, ?)", project, str(folder), allowed)

    def autostarts(self, project: str | None = None) -> list[Autostart]:
        """One project's, or those of all that are allowed."""
        sql = "SELECT autostarts.* FROM autostarts JOIN projects ON id = project WHERE "
        return self._db.all(Autostart, f"{sql}id = ?", project) if project else self._db.all(Autostart, f"{sql}allowed")

    async def add_autostart(self, entry: Autostart) -> None:
        """One that is there keeps its place in its schedule."""
        sql = "INSERT INTO autostarts (project, workflow, env, variables, branch) VALUES (?1, ?2, ?3, ?4, ?5)"
        sql += " ON CONFLICT DO UPDATE SET env = ?3, variables = ?4, branch = ?5, stopped = 0"
        await self._db.execute(sql, entry.project, entry.workflow, json.dumps(entry.env), entry.variables, entry.branch)

    async def set_stopped(self, project: str, workflow: str, stopped: bool) -> None:
        """Does nothing for a workflow that has no autostart."""
        differs = "WHERE project = ?1 AND workflow = ?2 AND stopped != ?3"
        if self._db.value(f"SELECT 1 FROM autostarts {differs}", project, workflow, stopped):
            await self._db.execute(f"UPDATE autostarts SET stopped = ?3 {differs}", project, workflow, stopped)

    async def set_schedule(self, entry: Autostart) -> None:
        sql = "UPDATE autostarts SET schedule = ?, next_at = ? WHERE project = ? AND workflow = ?"
        await self._db.execute(
            sql, entry.schedule and json.dumps(entry.schedule), entry.next_at, entry.project, entry.workflow
        )

    async def remove_autostart(self, project: str, workflow: str) -> bool:
        sql = "DELETE FROM autostarts WHERE project = ? AND workflow = ?"
        return bool(await self._db.execute(sql, project, workflow))
