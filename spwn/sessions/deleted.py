"""Lists the sessions that were deleted with work that had not landed, which can be restored."""

from pathlib import Path
from typing import NamedTuple

from spwn.git.command import Git
from spwn.sessions.worktree import SAVED_REFS
from spwn.store.sessions import SessionRow, SessionTable


class Deleted(NamedTuple):
    id: str
    deleted_at: int
    commit: str | None
    """The commit that has the session's files."""
    ref: str | None
    recovered: Path | None
    row: SessionRow | None
    """None if only the session's ref is left, as when the store has been replaced."""


async def deleted_in(project: str, git: Git, table: SessionTable, recovered: Path) -> list[Deleted]:
    """Returns a project's deleted sessions whose saved work still exists, oldest first."""
    listed = await git("for-each-ref", "--format=%(refname:lstrip=3) %(objectname) %(committerdate:unix)", SAVED_REFS)
    refs = {name: (commit, int(at) * 1000) for name, commit, at in map(str.split, listed.splitlines())}
    found = {name: Deleted(name, at, commit, None, None, None) for name, (commit, at) in refs.items()}
    for each in table.deleted_in(project):
        row = SessionRow.model_validate(each.session)
        found[row.short_id] = Deleted(row.id, each.deleted_at, each.commit_id, None, None, row)
    saved = (
        each._replace(
            ref=SAVED_REFS + name if name in refs else None,
            recovered=recovered / name if (recovered / name).is_dir() else None,
        )
        for name, each in found.items()
    )
    still_there = (each for each in saved if (each.ref or each.recovered) and not table.get(project, each.id))
    return sorted(still_there, key=lambda each: each.deleted_at)
