"""Reads `.spwn/` as a session's base branch has it: the checks that its work must pass, and the project's settings.

They never come from the session's worktree, where the agent could weaken them, nor from whichever other branch the
person has checked out.
"""

import contextlib
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from spwn.core.project_config import ProjectConfig
from spwn.git import bases, comparing, exporting
from spwn.git.session_branches import SessionBranches
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.store.projects import ProjectTable
from spwn.store.sessions import Branch, SessionRow, SessionTable

_FOLDER = ".spwn"


class BaseFiles:
    def __init__(self, repositories: ProjectRepositories, projects: ProjectTable, sessions: SessionTable) -> None:
        self._repositories = repositories
        self._projects = projects
        self._sessions = sessions

    @contextlib.asynccontextmanager
    async def folder(self, row: SessionRow, principal: Principal, *, whole: bool = False) -> AsyncIterator[Path]:
        async with self.on(await self.persons_branch_under(row, principal), principal, whole=whole) as folder:
            yield folder

    @contextlib.asynccontextmanager
    async def on(self, branch: str | None, principal: Principal, *, whole: bool = False) -> AsyncIterator[Path]:
        """Yields the project's own `.spwn` while `branch` is checked out, and otherwise a copy of that branch's.

        With `whole`, the copy has the rest of the branch around it, for a hook that reads files near itself.
        """
        git = self._repositories.git(principal)
        if branch is None or branch == await bases.checked_out(git):
            yield principal.project.own_folder
            return
        tip = await comparing.base_tip(git, branch, await comparing.tips(git, branch))
        with tempfile.TemporaryDirectory() as scratch:
            yield (await exporting.export(git, tip.commit, _FOLDER, Path(scratch), whole=whole)).folder

    async def config(self, row: SessionRow, principal: Principal) -> ProjectConfig:
        """Returns the project's settings, or the defaults until the project is allowed. Raises if they are invalid."""
        if not self._projects.is_allowed(principal.project.id):
            return ProjectConfig()
        async with self.folder(row, principal) as folder:
            return ProjectConfig.read(folder)

    async def persons_branch_under(self, row: SessionRow, principal: Principal) -> str | None:
        """Returns the nearest base that is not a session's branch, since an agent has written any that is."""
        branches = SessionBranches.of(git := self._repositories.git(principal))
        if not (row.base_branch and await branches.includes(git, row.base_branch)):
            return row.base_branch
        branch = path_of_bases(row.base_branch, self._sessions.branches_in(row.project))[-1]
        return None if await branches.includes(git, branch) else branch


def path_of_bases(base: str, sessions: list[Branch]) -> list[str]:
    """Returns the base, then that branch's own base, and so on while each is the branch of one of `sessions`."""
    path, above = [base], {each.branch: each.base_branch for each in sessions}
    while (next_base := above.get(path[-1])) and next_base not in path:
        path.append(next_base)
    return path
