"""Which projects a person has allowed, and which of their workflows start with the server."""

import json
from pathlib import Path
from typing import Any

from pydantic import Field

from spwn.core.checkouts import Checkout, identity_of
from spwn.core.models import Model
from spwn.core.waiting import now_ms
from spwn.store.database import AsJson, Database
from spwn.store.inbox import END_TROUBLE


class ProjectRow(Model):
    id: str
    dir: Path
    allowed: bool
    identity: str | None
    """The result of `identity_of`, or None for a project that is known only by its path."""
    inode: int | None

    @property
    def is_replaced(self) -> bool:
        """True if the folder now holds another repository.

        An empty folder does not count, as its disk may be unmounted.
        """
        return bool(self.identity) and self.identity != identity_of(self.dir) and any(self.dir.glob("*"))


class Autostart(Model):
    project: str
    workflow: str
    env: AsJson[dict[str, str]]
    variables: str | None = None
    """The key of its saved variables. This and `env` mean the same as in `RunRow`."""
    branch: str | None = None
    """The branch that it is pinned to. With none, it runs whatever is checked out."""
    inputs: AsJson[dict[str, Any]] = Field(default_factory=dict)
    """Only the inputs that were given, so that the others follow the workflow's current defaults."""
    stopped: bool = False
    """A person has stopped its run, so it does not start with the server."""
    is_held: bool = False
    """It has been restored from a backup, and does nothing until a person switches it on again."""
    schedule: AsJson[dict[str, Any]] | None = None
    next_at: int | None = None


class ProjectTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, project: str) -> ProjectRow | None:
        return self._db.one(ProjectRow, "SELECT * FROM projects WHERE id = ?", project)

    def with_identity(self, identity: str | None) -> ProjectRow | None:
        return self._db.one(ProjectRow, "SELECT * FROM projects WHERE identity = ?", identity) if identity else None

    def all(self) -> list[ProjectRow]:
        return self._db.all(ProjectRow, "SELECT * FROM projects")

    def is_allowed(self, project: str) -> bool:
        """Tells whether a project is allowed. That does not pass to another repository which has taken its folder."""
        row = self.get(project)
        return row is not None and row.allowed and not row.is_replaced

    async def remember(self, project: str, folder: Path) -> None:
        if not self._db.value("SELECT 1 FROM projects WHERE id = ?", project):
            sql = "INSERT OR IGNORE INTO projects VALUES (?, ?, 0, ?, ?)"
            await self._db.execute(sql, project, str(folder), *_identity_and_inode(folder))

    async def set_allowed(self, project: str, folder: Path, allowed: bool) -> None:
        sql = "INSERT OR REPLACE INTO projects VALUES (?, ?, ?, ?, ?)"
        await self._db.execute(sql, project, str(folder), allowed, *_identity_and_inode(folder))

    async def identify(self, project: str, folder: Path) -> None:
        """Gives a project that was known by its path the identity of the repository in `folder`."""
        identity, inode = _identity_and_inode(folder)
        if identity and not self.with_identity(identity):
            await self._db.execute("UPDATE projects SET identity = ?, inode = ? WHERE id = ?", identity, inode, project)

    async def move(self, project: str, folder: Path, inode: int, *, allowed: bool) -> None:
        sql = "UPDATE projects SET dir = ?, inode = ?, allowed = ? WHERE id = ?"
        await self._db.execute(sql, str(folder), str(inode), allowed, project)

    def allowed_hosts(self, project: str) -> list[str]:
        """Returns the hosts that a person has allowed the project's confined sessions to reach."""
        return [host for (host,) in self._db.rows("SELECT host FROM allowed_hosts WHERE project = ?", project)]

    async def allow_host(self, project: str, host: str) -> None:
        await self._db.execute("INSERT OR IGNORE INTO allowed_hosts VALUES (?, ?)", project, host)

    async def forget_hosts(self, project: str) -> None:
        await self._db.execute("DELETE FROM allowed_hosts WHERE project = ?", project)
        await self._db.execute(f"{END_TROUBLE} project = ? AND trouble LIKE 'host:%'", now_ms(), project)

    def autostarts(self, project: str | None = None) -> list[Autostart]:
        """Returns one project's autostarts or, with no project, those of all allowed projects that are not held."""
        sql = "SELECT autostarts.* FROM autostarts JOIN projects ON id = project WHERE "
        condition, values = ("id = ?", [project]) if project else ("allowed AND NOT is_held", [])
        return self._db.all(Autostart, sql + condition, *values)

    async def add_autostart(self, entry: Autostart) -> None:
        """Adds or updates an autostart. An existing one keeps its schedule and its next due time."""
        sql = "INSERT INTO autostarts (project, workflow, env, variables, branch, inputs)"
        sql += " VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
        sql += " ON CONFLICT (project, workflow)"
        sql += " DO UPDATE SET env = ?3, variables = ?4, branch = ?5, inputs = ?6, stopped = 0, is_held = 0"
        env, inputs = json.dumps(entry.env), json.dumps(entry.inputs)
        await self._db.execute(sql, entry.project, entry.workflow, env, entry.variables, entry.branch, inputs)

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


def _identity_and_inode(folder: Path) -> tuple[str | None, str | None]:
    """Returns a folder's identity and inode. The inode is text, since it can be too large for SQLite's integers."""
    identity, checkout = identity_of(folder, create=True), Checkout.around(folder)
    return identity, str(checkout.inode) if identity and checkout else None
