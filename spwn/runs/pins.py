"""Finds a workflow's code on the branch that its autostart is pinned to, whatever a person has checked out since."""

import asyncio
import contextlib
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.project import Project
from spwn.engine.sources import FOLDER
from spwn.git import bases
from spwn.git.command import Git
from spwn.runs.catalog import Workflow
from spwn.runs.projects import Projects
from spwn.sessions.notifier import Notifier
from spwn.sessions.repositories import ProjectRepositories


class Pinned(NamedTuple):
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
        untracked = await _untracked(git)
        with tempfile.TemporaryDirectory() as scratch:
            folder = await _export(git, f"refs/heads/{branch}", Path(scratch))
            added = await asyncio.to_thread(_add_missing, untracked, project.workflows, folder)
            try:
                workflow = await self._projects.new_catalog(project, folder).get(name)
            except SpwnError as error:
                raise SpwnError(error.code, f"on the branch {branch}, {error}") from None
        return Pinned(await on_disk.get(name) if workflow.file in added else workflow, branch)


async def _untracked(git: Git) -> list[str]:
    """Gives the files in the workflows folder that git does not track, ignored ones included."""
    listed = await git("ls-files", "-z", "--others", "--exclude=node_modules", "--", FOLDER)
    return [path.removeprefix(f"{FOLDER}/") for path in listed.split("\0") if path]


async def _export(git: Git, ref: str, scratch: Path) -> Path:
    """Writes the workflows folder of `ref` under `scratch`, and gives its path there."""
    (folder := scratch / "workflows").mkdir()
    if (tree := await git.attempt("rev-parse", "-q", "--verify", f"{ref}:./{FOLDER}")).code == 0:
        git_dir = await git("rev-parse", "--absolute-git-dir")
        apart = git.in_worktree(folder).with_env(
            GIT_DIR=git_dir, GIT_WORK_TREE=str(folder), GIT_INDEX_FILE=str(scratch / "index")
        )
        await apart("read-tree", "--no-sparse-checkout", tree.stdout.decode().strip())
        await apart("checkout-index", "--all")
    return folder


def _add_missing(names: Iterable[str], source: Path, target: Path) -> set[str]:
    """Copies those of the files that `target` lacks, and gives their names."""
    added = set()
    for name in names:
        if not (target / name).exists() and (target / name).resolve().is_relative_to(target.resolve()):
            with contextlib.suppress(OSError):  # it is a nested repository, or has just been removed
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source / name, target / name, follow_symlinks=False)
                added.add(name)
    return added
