"""The names that a shell completes: of workflows, examples, runs, sessions and inbox items.

They are read from the disk and the store, and never from the server. Starting one would start its workflows, and
asking it for the workflows would evaluate their `meta`. Neither may come of pressing Tab.
"""

import contextlib
import sqlite3
from pathlib import Path

from spwn.core import bundled
from spwn.core.checkouts import identity_of
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.core.project import Project
from spwn.engine.sources import workflow_name

_MOST = 200
_SELECTS = {
    "run": """
        SELECT DISTINCT workflow AS name, 'its latest run' AS about, 1 << 62 AS age FROM runs WHERE project = :project
        UNION ALL SELECT workflow || '/' || id, status, number FROM runs WHERE project = :project
    """,
    "session": """
        SELECT iif(length(:start) > 8, id, substr(id, 1, 8)) AS name, title AS about, created_at AS age
        FROM sessions WHERE project = :project AND phase = 'open'
    """,
    "deleted session": """
        SELECT substr(id, 1, 8) AS name, json_extract(session, '$.title') AS about, deleted_at AS age
        FROM deleted_sessions WHERE project = :project
    """,
    "item": "SELECT id AS name, text AS about, number AS age FROM inbox WHERE project = :project AND closed_at IS NULL",
}


def names(kind: str, start: str, home: Home, folder: Path) -> dict[str, str]:
    """Gives the names of one kind that begin with `start`, each with a few words about it, or none if that fails."""
    try:
        if kind == "example":
            return _scripts(start, bundled.EXAMPLES)
        if kind == "workflow":
            return _scripts(start, home.workflows, Project.around(folder).workflows)
        return _stored(_SELECTS[kind], start, home, folder)
    except (SpwnError, OSError, sqlite3.Error):
        return {}


def _scripts(start: str, *folders: Path) -> dict[str, str]:
    files = [path.name for folder in folders if folder.is_dir() for path in folder.iterdir() if path.is_file()]
    return {name: "" for name in sorted(filter(None, map(workflow_name, files))) if name.startswith(start)}


def _stored(select: str, start: str, home: Home, folder: Path) -> dict[str, str]:
    with contextlib.closing(sqlite3.connect(f"{home.store.as_uri()}?mode=ro", uri=True, timeout=0.2)) as store:
        sql = f"SELECT name, coalesce(about, '') FROM ({select}) WHERE instr(name, :start) = 1 OR :start = ''"
        given = {"project": _project_id(store, home, folder), "start": start}
        return dict(store.execute(f"{sql} ORDER BY age DESC LIMIT {_MOST}", given))


def _project_id(store: sqlite3.Connection, home: Home, folder: Path) -> str:
    if home.worktrees in folder.parents:
        return folder.relative_to(home.worktrees).parts[0]
    project = Project.around(folder)
    known = store.execute("SELECT id FROM projects WHERE identity = ?", [identity_of(project.dir)]).fetchone()
    return str(known[0]) if known else project.id
