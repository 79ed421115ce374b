"""Finds a workflow's code on the branch that its autostart is pinned to, whatever a person has checked out since."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.project import Project
from spwn.git import bases, exporting
from spwn.runs.catalog import Workflow
from spwn.runs.projects import Projects
from spwn.sessions.notifier import Notifier
from spwn.sessions.repositories import ProjectRepositories


class Pinned(NamedTuple):
    """A workflow's code, and the branch that it came from."""

    workflow: Workflow
    branch: str | None
    """The branch that was asked for or, if that is gone, the one that stands in for it."""


class Pins:
    def __init__(self, projects: Projects, repositories: ProjectRepositories, notifier: Notifier) -> None:
        self._projects = projects
        self._repositories = repositories
        self._notifier = notifier

    async def choose(self, project: Project, env: Environment, asked: str | None) -> str | None:
        """Gives the branch to pin to: the one asked for, or the one checked out. A detached HEAD gives None."""
        git = self._repositories.git_in(project.dir, env)
        if asked is not None and not await bases.is_branch(git, asked):
            raise SpwnError("not-found", f"there is no branch '{asked}' in {project.dir}")
        return asked or await bases.checked_out(git)

    async def load(self, project: Project, env: Environment, name: str, pin: str | None) -> Pinned:
        """Gives a workflow from the disk while `pin` is checked out, and otherwise from that branch's tip."""
        on_disk = self._projects.catalog(project)
        if pin is None:
            return Pinned(await on_disk.get(name), None)
        git = self._repositories.git_in(project.dir, env)
        branch = await bases.branch_or_default(git, pin)
        await self._notifier.note_pin(project.id, pin, branch)
        if branch in (None, await bases.checked_out(git)):
            return Pinned(await on_disk.get(name), branch)
        with tempfile.TemporaryDirectory() as scratch:
            folder, untracked = await exporting.export(git, f"refs/heads/{branch}", ".spwn", Path(scratch))
            try:
                workflow = await self._projects.new_catalog(project, folder / "workflows").get(name)
            except SpwnError as error:
                raise SpwnError(error.code, f"on the branch {branch}, {error}") from None
        return Pinned(await on_disk.get(name) if f"workflows/{workflow.file}" in untracked else workflow, branch)
