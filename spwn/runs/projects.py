"""The projects that the server has been asked about: their workflows, their variables, and whether they may run."""

import contextlib
import os
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from spwn.core.config import Settings
from spwn.core.environment import Environment, basic
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.core.project import Project
from spwn.engine.typescript import TypeScript
from spwn.github.account import SavedToken
from spwn.runs.catalog import Catalog
from spwn.runs.watcher import Watcher
from spwn.store import Store
from spwn.workers.jobs import Jobs


class Projects:
    def __init__(
        self, home: Home, settings: Settings, store: Store, typescript: TypeScript, token: SavedToken, jobs: Jobs
    ) -> None:
        self._jobs = jobs
        self.listeners: list[Callable[[Project], Awaitable[object]]] = []
        """Are told when a project's workflows have changed on disk."""
        self._home = home
        self._settings = settings
        self._store = store
        self._typescript = typescript
        self._token = token
        self._catalogs: dict[Project, Catalog] = {}
        self._watcher = Watcher()

    def around(self, folder: Path) -> Project:
        """A session's worktree belongs to the project that it was cut from."""
        folder = folder.resolve()
        if folder.is_relative_to(self._home.worktrees) and folder != self._home.worktrees:
            return self.with_id(folder.relative_to(self._home.worktrees).parts[0])
        try:
            return Project.around(folder)
        except SpwnError:
            if folder in self._store.projects.folders():  # a packet has been run from it
                return Project.at(folder)
            raise

    def with_id(self, project_id: str) -> Project:
        return Project(project_id, self._store.projects.folder(project_id))

    def reload_settings(self) -> None:
        self._settings.reload()

    def environment(self, variables: Mapping[str, str]) -> Environment:
        return Environment(variables, self._token.read(), self._settings.current.env)

    def afresh(self, variables: Mapping[str, str]) -> Environment:
        """Like `environment`, for work that no command has just asked for. A slip in the settings does not fail it."""
        with contextlib.suppress(SpwnError):
            self._settings.reload()
        return self.environment(variables)

    def kept_environment(self, key: str | None, stored: Mapping[str, str]) -> Environment:
        """Gives the variables that are kept under `key`. Without those, it gives the user's basic ones and `stored`."""
        if (kept := self._store.variables.read(key)) is not None:
            return self.afresh(kept)
        return self.afresh({**basic(os.environ), **stored})

    def new_catalog(self, project: Project, folder: Path) -> Catalog:
        return Catalog(
            folder, self._typescript, self._store.code, lambda: None if self.is_allowed(project) else self._jobs
        )

    def catalog(self, project: Project) -> Catalog:
        if project not in self._catalogs:
            self._catalogs[project] = self.new_catalog(project, project.workflows)
        self._watcher.watch(project.workflows, lambda: self._tell_listeners(project))
        return self._catalogs[project]

    def is_allowed(self, project: Project) -> bool:
        return self._store.projects.is_allowed(project.id)

    def require_allowed(self, project: Project) -> None:
        if not self.is_allowed(project):
            why = "they can run commands, start agents and use your GitHub token"
            raise SpwnError(
                "denied", f"workflows in {project.dir} are not allowed yet: {why}. Read them, then run `spwn allow`"
            )

    async def close(self) -> None:
        await self._watcher.close()
        self._jobs.pool.close()

    async def _tell_listeners(self, project: Project) -> None:
        for listener in self.listeners:
            await listener(project)
