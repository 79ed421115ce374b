"""The folders that a contract is evaluated in, and what a piece of work has changed there."""

import contextlib
import os
import stat
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import Field

from spwn.checks.report import Fault
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.models import Model
from spwn.git.command import Git
from spwn.git.status import Status, status

STATE_FOLDER = ".prompt_runner"
UNBORN = "(initial)"


class Baseline(Model):
    """A checkout as it was before the work."""

    head: str
    dirty: dict[str, str] = Field(default_factory=dict)
    """Uncommitted work that was there already, and so is someone else's: each path's `stamp`."""
    ignored: list[str] = Field(default_factory=list)
    written_by_checks: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class Workspace:
    git: Git
    """In the default folder."""
    env: Environment
    repos: Mapping[str, Path] | None = None
    """A packet's, by name. Outside one, a `repo` is a folder."""
    default_repo: str | None = None
    baselines: dict[str, Baseline] = field(default_factory=dict)
    """By the top folder of each checkout."""
    may_read: Callable[[str], bool] | None = None
    """For the files that a pattern or a tree leads to, if not all may be."""

    def folder(self, repo: str | None) -> Path:
        if repo is None:
            return self.git.folder
        found = self.git.folder / repo if self.repos is None else self.repos.get(repo)
        if found is None or not found.is_dir():
            raise Fault(f"there is no repository '{repo}'")
        return found

    def locate(self, repo: str | None, path: str) -> tuple[str | None, str]:
        """Splits `REPO:path`."""
        name, colon, rest = path.partition(":")
        return (name, rest) if repo is None and colon and name in (self.repos or {}) else (repo, path)

    def checkout(self, repo: str | None = None) -> Git:
        """Git at the top of the work tree, which is what its paths are relative to."""
        folder = self.folder(repo).resolve()
        if top := next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None):
            return replace(self.git, folder=top)
        raise Fault(f"{folder} is not in a git repository")

    async def note_baseline(self, repo: str | None = None) -> None:
        with contextlib.suppress(Fault, SpwnError):  # a clause that needs git will say so
            git = self.checkout(repo)
            if str(git.folder) not in self.baselines:
                found = await uncommitted(git, with_ignored=True)
                dirty = {change.path: stamp(git.folder / change.path) for change in found.changes}
                self.baselines[str(git.folder)] = Baseline(head=found.head, dirty=dirty, ignored=found.ignored)

    async def changed_paths(self, git: Git) -> list[str]:
        """Committed since the baseline, or not yet committed. With no baseline, only the second."""
        found, before = await uncommitted(git), self.baselines.get(str(git.folder))
        paths = {change.path for change in found.changes}
        if before is None:
            return sorted(paths)
        if before.head != found.head:
            start = await git("hash-object", "-t", "tree", os.devnull) if before.head == UNBORN else before.head
            differing = await git("diff", "-z", "--name-only", "--no-renames", start, "--")
            paths = {*filter(is_work, differing.split("\0")), *(each.path for each in found.changes if each.is_new)}
        return sorted(path for path in {*paths, *before.dirty} if before.dirty.get(path) != stamp(git.folder / path))

    @contextlib.asynccontextmanager
    async def recording_writes_by_checks(self) -> AsyncIterator[None]:
        """A check's own logs and build output are not the agent's doing."""
        before = [(git, set(await self.changed_paths(git))) for git in self.checkouts()]
        yield
        for git, paths in before:
            baseline = self.baselines[str(git.folder)]
            baseline.written_by_checks = sorted(
                {*baseline.written_by_checks, *set(await self.changed_paths(git)) - paths}
            )

    def checkouts(self) -> list[Git]:
        """Those that have a baseline."""
        return [replace(self.git, folder=Path(top)) for top in self.baselines]

    async def has_changed(self) -> bool:
        return any([await self.changed_paths(git) for git in self.checkouts()])


async def uncommitted(git: Git, *, with_ignored: bool = False) -> Status:
    found = await status(git, with_ignored=with_ignored)
    return found._replace(changes=[change for change in found.changes if is_work(change.path)])


def stamp(path: Path) -> str:
    try:
        found = path.lstat()
    except OSError:
        return "absent"
    return "folder" if stat.S_ISDIR(found.st_mode) else f"{found.st_size} {found.st_mtime_ns} {found.st_mode}"


def is_work(path: str) -> bool:
    return bool(path) and STATE_FOLDER not in path.split("/")
