"""Reads and edits a copy of the store that is going into a backup or coming out of one. Everything here blocks."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from spwn.core.project import PACKET_MANIFEST
from spwn.core.waiting import now_ms
from spwn.store.database import M, migrate, saving
from spwn.store.deliveries import BEFORE_A_RESTORE, HOOKS
from spwn.store.inbox import LAST_NUMBER, Item
from spwn.store.migrations import MIGRATIONS
from spwn.store.projects import ProjectRow
from spwn.store.sessions import SessionRow

_RESTORED = """
    DELETE FROM sessions WHERE phase != 'open';
    UPDATE turns SET variables = NULL WHERE variables NOT NULL;
    UPDATE runs SET variables = NULL WHERE variables NOT NULL;
    INSERT OR REPLACE INTO recipients SELECT '{told}', ({last_item})
        WHERE EXISTS (SELECT 1 FROM recipients WHERE left_after IS NULL AND id != '{hooks}');
    UPDATE autostarts SET variables = NULL, next_at = NULL, is_held = 1;
    UPDATE runs SET
        status = iif(status = 'stopping' OR parent IS NULL, 'stopped', 'interrupted'),
        held_by = iif(status != 'stopping' AND (parent IS NULL OR call_key NOT NULL), 'restore', held_by),
        ended_at = {now},
        wake_at = NULL
    WHERE ended_at IS NULL;
"""


class Held(NamedTuple):
    """The names of a project's workflows that wait for a person."""

    runs: list[str]
    autostarts: list[str]


class StoreCopy:
    """An open copy of the store. Its methods raise `sqlite3.Error` or `ValueError` if the file is damaged."""

    def __init__(self, path: Path) -> None:
        self.connection = self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._db.row_factory = sqlite3.Row

    def close(self) -> None:
        self._db.close()

    @property
    def is_from_a_newer_release(self) -> bool:
        return bool(self._db.execute("PRAGMA user_version").fetchone()[0] > len(MIGRATIONS))

    def bring_up_to_date(self) -> None:
        if (found := self._db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(found)
        self._db.executescript("PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON")
        migrate(self._db)

    def projects(self) -> list[ProjectRow]:
        return self._all(ProjectRow, "SELECT * FROM projects")

    def sessions(self) -> list[SessionRow]:
        return self._all(SessionRow, "SELECT * FROM sessions WHERE phase = 'open' ORDER BY rowid")

    def fingerprints(self) -> dict[str, str]:
        """Returns the fingerprints of the secrets that appear in stored values."""
        return dict(self._db.execute("SELECT fingerprint, mask FROM secrets"))

    def packets(self) -> list[Path]:
        """Gives the folder of each packet that has been run."""
        sql = "SELECT DISTINCT file FROM runs WHERE file LIKE '/%' || ?"
        return [Path(file).parent for (file,) in self._db.execute(sql, (PACKET_MANIFEST,))]

    def commits_of_deleted(self, project: str) -> list[str]:
        sql = "SELECT commit_id FROM deleted_sessions WHERE project = ? AND commit_id NOT NULL"
        return [commit for (commit,) in self._db.execute(sql, (project,))]

    def hold_everything(self) -> None:
        """Ends each open run so that it waits to be resumed, keeping its journal, events and questions."""
        self._db.executescript(
            _RESTORED.format(now=now_ms(), told=BEFORE_A_RESTORE, last_item=LAST_NUMBER, hooks=HOOKS)
        )

    def held_in(self, project: str) -> Held:
        runs = "runs WHERE held_by = 'restore' AND parent IS NULL"
        sql = "SELECT DISTINCT workflow FROM {} AND project = ? ORDER BY workflow"
        tables = (runs, "autostarts WHERE NOT stopped")
        return Held(*([name for (name,) in self._db.execute(sql.format(each), (project,))] for each in tables))

    def save_project(self, row: ProjectRow) -> None:
        values = row.id, str(row.dir), row.allowed, row.identity, row.inode and str(row.inode)
        self._db.execute("INSERT OR REPLACE INTO projects VALUES (?, ?, ?, ?, ?)", values)

    def save_session(self, row: SessionRow) -> None:
        saving("sessions", row, "id")(self._db)

    def move_packets(self, moved: Callable[[Path], Path]) -> None:
        for folder in self.packets():
            files = (str(each / PACKET_MANIFEST) for each in (moved(folder), folder))
            self._db.execute("UPDATE runs SET file = ? WHERE file = ?", tuple(files))

    def post(self, project: str, text: str) -> None:
        saving("inbox", Item(project=project, kind="post", run=None, text=text))(self._db)

    def _all(self, model: type[M], sql: str) -> list[M]:
        return [model.model_validate(dict(row)) for row in self._db.execute(sql)]
