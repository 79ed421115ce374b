"""Follows a project whose folder has been moved, and tells such a project from a copy of one."""

import asyncio
import contextlib
from pathlib import Path

from spwn.core.checkouts import Checkout, identity_of
from spwn.core.errors import SpwnError
from spwn.core.project import Project
from spwn.runs.environments import Environments
from spwn.runs.projects import Projects
from spwn.sessions.repositories import ProjectRepositories
from spwn.store import Store
from spwn.store.projects import ProjectRow


class Moves:
    def __init__(
        self, projects: Projects, environments: Environments, store: Store, repositories: ProjectRepositories
    ) -> None:
        self._projects = projects
        self._environments = environments
        self._store = store
        self._repositories = repositories
        self._following = asyncio.Lock()

    async def identify_all(self) -> None:
        """Gives an identity to each project that is so far known only by its path."""
        for row in self._store.projects.all():
            if row.identity is None and row.dir.is_dir():
                await self._store.projects.identify(row.id, row.dir)

    async def notice(self, cwd: Path) -> Project | None:
        """Updates the store if the project around `cwd` has been moved or copied. It runs before each request.

        If the store has it right already, this gives that project, so that the request need not look for it again.
        """
        table = self._store.projects
        try:
            by_path = Project.around(cwd := cwd.resolve())
        except SpwnError:
            return None
        if row := table.with_identity(identity_of(by_path.dir)):
            if row.dir != by_path.dir or self._following.locked():
                async with self._following:
                    await self._follow(row.id, by_path.dir)
            elif not self._projects.is_in_a_worktree(cwd):
                return self._projects.with_id(row.id)
        elif (row := table.get(by_path.id)) and row.identity is None and row.dir == by_path.dir:
            await table.identify(row.id, row.dir)
        return None

    async def _follow(self, project_id: str, folder: Path) -> None:
        row, here = self._store.projects.get(project_id), Checkout.around(folder)
        if not (row and here) or row.dir == folder or identity_of(folder) != row.identity:
            return
        if identity_of(row.dir) == row.identity:
            there = Checkout.around(row.dir)
            # The original is still there, so this is a copy, unless it is the same folder mounted twice.
            if there and not there.git_dir.samefile(here.git_dir):
                here.write_new_id()
            return
        await self._repair_worktrees(row, folder)
        # A move to another disk cannot be told from a copy whose original is gone, so it must be allowed anew.
        await self._store.projects.move(row.id, folder, here.inode, allowed=row.allowed and row.inode == here.inode)
        self._projects.note_move(row.id, folder)

    async def _repair_worktrees(self, row: ProjectRow, folder: Path) -> None:
        """Repairs the sessions' worktrees, each of which refers to its repository by an absolute path."""
        rows = self._store.sessions.open_in(row.id)
        if worktrees := [each.cwd for each in rows if each.branch and Path(each.cwd).is_dir()]:
            git = self._repositories.git_in(folder, self._environments.default(None))
            with contextlib.suppress(SpwnError):  # a worktree that stays broken says so when it is used
                await git("worktree", "repair", *worktrees)
