"""`spwn.fs` and `session.fs`: text files inside the project, or inside a session's worktree.

The patterns in `meta.permissions` are for the project's files. A worktree's need only `sessions`, as its diff does.
"""

import contextlib
import posixpath
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from pydantic import Field

from spwn.api.allowance import allowance_of
from spwn.api.caller import Caller
from spwn.api.operation import SessionRef, operation, sessions_permission
from spwn.api.permit import Permit
from spwn.api.text_files import TextFiles
from spwn.core.errors import SpwnError
from spwn.core.files import real_path
from spwn.core.globs import before_any_wildcard
from spwn.core.home import Home
from spwn.core.models import InputModel
from spwn.core.project import Project
from spwn.core.threads import in_thread
from spwn.runs.attempt import Attempt
from spwn.sessions.session import Session

T = TypeVar("T", str, list[str])


class FilePath(InputModel):
    path: str = Field(min_length=1)


class Pattern(InputModel):
    pattern: str = Field(min_length=1)


class FileText(FilePath):
    text: str


class SessionFilePath(FilePath, SessionRef):
    pass


class SessionPattern(Pattern, SessionRef):
    pass


class SessionFileText(FileText, SessionRef):
    pass


@operation(workflow="spwn.fs.read", needs=lambda permit, params: permit.read(params.path))
async def read(params: FilePath, caller: Caller, home: Home) -> str:
    return await _read(_of_the_project(caller.project), params.path, caller, home)


@operation(workflow="spwn.fs.write", needs=lambda permit, params: permit.write(params.path), effects=True)
async def write(params: FileText, project: Project, attempt: Attempt) -> None:
    await in_thread(attempt, _of_the_project(project).write, params.path, params.text)


@operation(workflow="spwn.fs.exists", needs=lambda permit, params: permit.look_for(params.path))
async def exists(params: FilePath, project: Project, attempt: Attempt) -> bool:
    return await in_thread(attempt, _of_the_project(project).exists, params.path)


@operation(workflow="spwn.fs.glob", needs=lambda permit, params: permit.list_files())
async def glob(params: Pattern, caller: Caller, home: Home) -> list[str]:
    return await _glob(_of_the_project(caller.project), params.pattern, caller.permit, caller, home)


@operation(workflow="spwn.fs.remove", needs=lambda permit, params: permit.remove(params.path), effects=True)
async def remove(params: FilePath, project: Project, attempt: Attempt) -> None:
    await in_thread(attempt, _of_the_project(project).remove, params.path)


@operation(workflow="session.fs.read", http="GET /sessions/{session}/file", needs=sessions_permission)
async def read_in_session(params: SessionFilePath, session: Session, caller: Caller, home: Home) -> str:
    """Gives the text of a file in the session's worktree. No link is followed out of it."""
    async with _of_the_session(session, caller, params.path) as folder:
        return await _read(folder, params.path, caller, home)


@operation(workflow="session.fs.write", http="PUT /sessions/{session}/file", needs=sessions_permission, effects=True)
async def write_in_session(params: SessionFileText, session: Session, caller: Caller) -> None:
    """Writes a text file in the session's worktree, and makes the folders above it."""
    async with _of_the_session(session, caller, params.path, writes=True) as folder:
        if session.worktree.screening.note_secrets(caller.principal):  # so that whoever commits it holds them back
            await session.save()
        await in_thread(caller.attempt, folder.write, params.path, params.text)


@operation(workflow="session.fs.exists", http="GET /sessions/{session}/file-exists", needs=sessions_permission)
async def exists_in_session(params: SessionFilePath, session: Session, caller: Caller) -> bool:
    """Tells whether the session's worktree has a file or a folder."""
    async with _of_the_session(session, caller, params.path) as folder:
        return await in_thread(caller.attempt, folder.exists, params.path)


@operation(workflow="session.fs.glob", http="GET /sessions/{session}/files", needs=sessions_permission)
async def glob_in_session(params: SessionPattern, session: Session, caller: Caller, home: Home) -> list[str]:
    """Lists the files in the session's worktree that match a glob."""
    async with _of_the_session(session, caller, before_any_wildcard(params.pattern)) as folder:
        return await _glob(folder, params.pattern, None, caller, home)


@operation(
    workflow="session.fs.remove", http="DELETE /sessions/{session}/file", needs=sessions_permission, effects=True
)
async def remove_in_session(params: SessionFilePath, session: Session, caller: Caller) -> None:
    """Removes a file or a folder from the session's worktree. One that is missing is no error."""
    async with _of_the_session(session, caller, params.path, writes=True) as folder:
        await in_thread(caller.attempt, folder.remove, params.path)


def _of_the_project(project: Project) -> TextFiles:
    return TextFiles(project.dir, project.dir, "the project", may_write_git=True)


@contextlib.asynccontextmanager
async def _of_the_session(
    session: Session, caller: Caller, path: str, *, writes: bool = False
) -> AsyncIterator[TextFiles]:
    row = session.row
    if not row.branch:
        raise SpwnError("invalid", f"session {row.short_id} has no worktree: use spwn.fs for the project's files")
    if not session.has_a_folder:
        raise SpwnError("not-found", f"the folder of session {row.short_id}, {row.cwd}, is gone")
    async with (
        session.shelving.in_use(caller.principal),
        session.worktree.site.sharing(caller.principal, [posixpath.join(row.subfolder, path)], writes=writes),
    ):
        top = real_path(session.worktree.path)
        yield TextFiles(top / row.subfolder, top, "the session's worktree", may_write_git=False)


async def _read(folder: TextFiles, path: str, caller: Caller, home: Home) -> str:
    return await _within_allowance(lambda: folder.read(path), caller, home)


async def _glob(folder: TextFiles, pattern: str, permit: Permit | None, caller: Caller, home: Home) -> list[str]:
    def files() -> list[str]:
        return [path for path, real in folder.glob(pattern).items() if not permit or permit.matches("read", real)]

    return await _within_allowance(files, caller, home)


async def _within_allowance(read: Callable[[], T], caller: Caller, home: Home) -> T:
    if not caller.attempt:
        return await in_thread(None, read)
    allowance = allowance_of(caller.attempt, home)
    async with allowance.reads:
        found = await in_thread(caller.attempt, read)
        await allowance.backlog.make_room(len(found) if isinstance(found, str) else sum(map(len, found)))
    return found
