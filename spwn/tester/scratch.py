"""The scratch folder that tests run in, so that they cannot change the real project.

It holds a clone of the project's last commit with the current `.spwn/` copied in, a remote for it, and a `SPWN_HOME`.
"""

import asyncio
import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from spwn.core.environment import basic
from spwn.core.errors import SpwnError
from spwn.core.files import resolve_within, write_atomically
from spwn.core.home import Home
from spwn.core.project import Project
from spwn.engine.region import region_variables
from spwn.git.command import Git
from spwn.processes import Launcher
from spwn.store import Store

GITHUB = "https://api.github.test"
_GIT_SECONDS = 300
_SOMEONE = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "spwn test"), ("EMAIL", "spwn@localhost"))
}


class Scratch:
    """The clone is checked out once and reset between tests, so a large repository is slow only the first time."""

    def __init__(self, folder: Path, real: Project, real_home: Home, launcher: Launcher) -> None:
        self.home = Home(folder / "home")
        # Tests only read the global workflows, so the real ones can be shared.
        self.home.workflows = real_home.workflows
        self.programs = folder / "user" / "bin"
        self.project = Project.at(folder / "clone" / real.dir.name)
        self.real = real
        self._other_projects: list[Path] = []
        self._folder = folder
        self._pristine = folder / "pristine"
        self._git = Git(launcher, real.dir, {**basic(os.environ), **_SOMEONE, "GIT_LFS_SKIP_SMUDGE": "1"}, _GIT_SECONDS)
        self._top = self.project.dir
        self._is_used = False

    @property
    def variables(self) -> dict[str, str]:
        """The environment of a test's processes, which has none of the user's keys, logins or proxies."""
        path = os.pathsep.join(
            [str(self.programs), os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)]
        )
        github = {"GITHUB_API_URL": GITHUB, "GITHUB_TOKEN": "spwn-test-token"}
        places = {"HOME": str(self.programs.parent), "SPWN_HOME": str(self.home.path), "PATH": path}
        return {
            **region_variables(os.environ),
            **({"USER": os.environ["USER"]} if "USER" in os.environ else {}),
            **_SOMEONE,
            **github,
            **places,
        }

    async def create(self) -> None:
        git, origin = self._git, str(self._folder / "origin.git")
        if await git.commit_of("HEAD"):
            top = Path(await git("rev-parse", "--show-toplevel"))
            self._top = self._folder / "clone" / top.name
            self.project = Project.at(self._top / self.real.dir.relative_to(top))
            await git("clone", "-q", "--bare", "--shared", "--template=", str(top), origin)
        else:
            await git("init", "-q", "--bare", "--template=", "-b", "main", origin)
            bare = replace(git, folder=Path(origin))
            await bare("update-ref", "HEAD", await bare("commit-tree", "-m", "Start", await bare("mktree")))
        await git("clone", "-q", "--shared", "--template=", origin, str(self._top))
        (self._top / ".git/info").mkdir(exist_ok=True)
        (self._top / ".git/info/exclude").write_text(".spwn/\n")
        self.home.create()
        Store(self.home.store).close()
        self._pristine.mkdir()
        for path in self._kept_pristine:
            await asyncio.to_thread(_copy, path, self._pristine / path.name)

    async def reset(self) -> None:
        await asyncio.to_thread(self._put_back_own_files)
        if self._is_used:
            clone = replace(self._git, folder=self._top)
            await clone("reset", "-q", "--hard")
            await clone("clean", "-qffdx")
        await asyncio.to_thread(self._copy_workflows)
        self._is_used = True

    async def add_project(self, name: str, files: Mapping[str, str]) -> Project:
        """Makes a repository beside the project, with `files` in its one commit. It lasts until the next test."""
        folder = self.project.dir.parent / name
        if folder.name != name or folder.exists():
            raise SpwnError("invalid", f"t.project: '{name}' should be a plain name that no other project has")
        folder.mkdir()
        self._other_projects.append(folder)
        for path, text in files.items():
            write_atomically(resolve_within(folder, path), text.encode())
        git = replace(self._git, folder=folder)
        await git("init", "-q", "--template=", "-b", "main")
        await git("add", "--all", "--force")
        await git("update-ref", "HEAD", await git("commit-tree", "-m", "Start", await git("write-tree")))
        return Project.at(folder)

    @property
    def _kept_pristine(self) -> list[Path]:
        return [self._top / ".git", self._folder / "origin.git", self.home.store]

    def _put_back_own_files(self) -> None:
        for folder in (self.home.worktrees, self.programs.parent, *self._other_projects):
            shutil.rmtree(folder, ignore_errors=True)
        self._other_projects.clear()
        self.programs.mkdir(parents=True)
        for path in self._kept_pristine if self._is_used else []:
            _copy(self._pristine / path.name, path)

    def _copy_workflows(self) -> None:
        """Copies the real `.spwn/` into the clone. Links are followed, so that no write can reach the real project."""
        own = self.project.dir / ".spwn"
        if own.is_symlink():
            own.unlink()
        shutil.rmtree(own, ignore_errors=True)
        ignore = shutil.ignore_patterns("node_modules", ".git", "*.d.ts")
        shutil.copytree(self.real.dir / ".spwn", own, ignore=ignore, ignore_dangling_symlinks=True)


def _copy(source: Path, to: Path) -> None:
    shutil.rmtree(to, ignore_errors=True)
    (shutil.copytree if source.is_dir() else shutil.copy2)(source, to)
