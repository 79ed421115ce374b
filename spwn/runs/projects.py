"""Finds the project that a folder or an id stands for, with its catalog of workflows and whether they may run.

One server serves many projects. Each project's catalog is kept, and its folder watched, from the first time that it is
asked for.
"""

from collections.abc import Awaitable, Callable
from pathlib import Path

from spwn.core.checkouts import identity_of
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.core.project import Project, short_digest
from spwn.engine.packages.installed import Packages
from spwn.engine.typescript import TypeScript
from spwn.runs.catalog import Catalog
from spwn.runs.watcher import Watcher
from spwn.store import Store
from spwn.workers.jobs import Jobs


class Projects:
    def __init__(self, home: Home, store: Store, typescript: TypeScript, jobs: Jobs) -> None:
        self._jobs = jobs
        self.listeners: list[Callable[[Project], Awaitable[object]]] = []
        """Callbacks that are called when a project's workflows have changed on disk."""
        self.originals: dict[Project, Project] = {}
        """Maps a test's clone of a project to the real project, whose `node_modules` the clone uses."""
        self._home = home
        self._store = store
        self._typescript = typescript
        self._known: dict[str, Project] = {}
        self._catalogs: dict[Path, tuple[Project, Catalog]] = {}
        self._shared = Catalog(
            home.workflows,
            Packages(home.workflows, home.workflows.parent, home.cache),
            typescript,
            store.code,
            lambda: None,
        )
        self._watcher = Watcher()

    def around(self, folder: Path) -> Project:
        """Returns the project that `folder` is in.

        A session's worktree belongs to the project that it was made from.
        """
        folder = folder.resolve()
        if self.is_in_a_worktree(folder):
            return self.with_id(folder.relative_to(self._home.worktrees).parts[0])
        try:
            by_path = Project.around(folder)
        except SpwnError:
            if self._store.projects.get(Project.at(folder).id):  # a packet has been run from it
                return Project.at(folder)
            raise
        if (identity := identity_of(by_path.dir, create=True)) is None:
            return by_path
        row = self._store.projects.with_identity(identity)
        return self.with_id(row.id) if row else Project(short_digest(identity.encode()), by_path.dir)

    def is_in_a_worktree(self, resolved: Path) -> bool:
        return str(resolved).startswith(f"{self._home.worktrees}/")

    def with_id(self, project_id: str) -> Project:
        if project_id not in self._known:
            if (row := self._store.projects.get(project_id)) is None:
                raise SpwnError("not-found", f"the store has no project {project_id}")
            self._known[project_id] = Project(row.id, row.dir)
        return self._known[project_id]

    def note_move(self, project_id: str, folder: Path) -> None:
        self.with_id(project_id).dir = folder

    def former(self, project: Project) -> list[Project]:
        """Returns the other projects that have been in this project's folder, as before it was cloned again."""
        rows = self._store.projects.all()
        return [self.with_id(row.id) for row in rows if row.dir == project.dir and row.id != project.id]

    def new_catalog(self, project: Project, folder: Path) -> Catalog:
        """Returns a catalog of `folder`, which may be an export of another branch.

        Packages always come from the disk.
        """
        original = self.originals.get(project, project)
        packages = Packages(original.workflows, original.dir, self._home.cache)
        return Catalog(
            folder,
            packages,
            self._typescript,
            self._store.code,
            lambda: None if self.is_allowed(project) else self._jobs,
            self._shared,
        )

    def catalog(self, project: Project) -> Catalog:
        folder = project.workflows
        if folder not in self._catalogs or self._catalogs[folder][0] != project:
            self._catalogs[folder] = project, self.new_catalog(project, folder)
        self._watcher.watch(folder, lambda: self._tell_listeners(self._catalogs[folder][0]))
        # If the folder is missing, the watcher would watch all of SPWN_HOME, and see every write to the store.
        if self._home.workflows.is_dir():
            self._watcher.watch(self._home.workflows, self._tell_listeners_of_all)
        return self._catalogs[folder][1]

    def is_allowed(self, project: Project) -> bool:
        return self._store.projects.is_allowed(project.id)

    def allowed_at(self, folder: Path) -> Project | None:
        """Returns the allowed project whose root is `folder`, if any. Unlike `around`, it writes nothing there."""
        there = (self.with_id(row.id) for row in self._store.projects.all() if row.dir == folder)
        return next(filter(self.is_allowed, there), None)

    def require_allowed(self, project: Project) -> None:
        if not self.is_allowed(project):
            why = "they can run commands, start agents and use your GitHub token"
            raise SpwnError(
                "denied", f"workflows in {project.dir} are not allowed yet: {why}. Read them, then run `spwn allow`"
            )

    async def close(self) -> None:
        await self._watcher.close()
        self._jobs.pool.close()

    async def _tell_listeners_of_all(self) -> None:
        for project, _ in list(self._catalogs.values()):
            await self._tell_listeners(project)

    async def _tell_listeners(self, project: Project) -> None:
        for listener in self.listeners:
            await listener(project)
