"""Restores a shelved session's folder when a workflow refers to it by path, as in `cwd: session.cwd`."""

import contextlib
import re
from collections.abc import AsyncIterator

from spwn.core.home import Home
from spwn.runs.projects import Projects
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.store.sessions import SessionTable


class SessionFolders:
    def __init__(self, home: Home, projects: Projects, sessions: Sessions, table: SessionTable) -> None:
        self._path = re.compile(rf"{re.escape(str(home.worktrees))}/(\w+)/([0-9a-f]{{8}})")
        self._projects = projects
        self._sessions = sessions
        self._table = table

    @contextlib.asynccontextmanager
    async def in_use(self, principal: Principal, *texts: str | None) -> AsyncIterator[None]:
        """Keeps the folder of each session whose path appears in `texts` on disk for the length of the block."""
        async with contextlib.AsyncExitStack() as stack:
            for project_id, name in {found for text in texts for found in self._path.findall(text or "")}:
                for session_id in self._table.ids_starting(project_id, name):
                    project = self._projects.with_id(project_id)
                    if session := self._sessions.get(project, session_id):
                        await stack.enter_async_context(session.shelving.in_use(there := principal.working_in(project)))
                        await stack.enter_async_context(session.worktree.site.sharing(there, writes=True))
            yield
