"""Finds the folders that a contract is evaluated in, and what a piece of work has changed in them."""

import contextlib
import os
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import Field

from spwn.checks.report import Fault
from spwn.core.checkouts import is_checkout
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.files import stamp
from spwn.core.models import Model
from spwn.git.command import Git
from spwn.git.status import UNBORN, Status, status

STATE_FOLDER = ".prompt_runner"


class Baseline(Model):
    """The state of a checkout before the work began."""

    head: str
    dirty: dict[str, str] = Field(default_factory=dict)
    """The `stamp` of each path that was already uncommitted, and so is someone else's work."""
    ignored: list[str] = Field(default_factory=list)
    written_by_checks: list[str] = Field(default_factory=list)
    """The paths that the contract's own commands have changed, which are not held against the work."""


@dataclass(frozen=True)
class Workspace:
    """The folders that a contract's entries can refer to, with the baseline of each checkout."""

    git: Git
    """Runs git in the default folder, which an entry with no `repo` refers to."""
    env: Environment
    repos: Mapping[str, Path] | None = None
    """A packet's repositories, by name. Outside a packet this is None, and a `repo` is a folder's path."""
    default_repo: str | None = None
    baselines: dict[str, Baseline] = field(default_factory=dict)
    """The baselines, keyed by the top folder of each checkout."""
    may_read: Callable[[str], bool] | None = None
    """If the workflow may not read everything, this says whether it may read a file that a glob or a search finds."""
    git_at: Callable[[Path], Git] | None = None
    """Returns the `Git` for a checkout's top folder. It is given if git must run elsewhere than the commands do."""

    def folder(self, repo: str | None) -> Path:
        if (repo := self.default_repo if repo is None else repo) is None:
            return self.git.folder
        found = self.git.folder / repo if self.repos is None else self.repos.get(repo)
        if found is None or not found.is_dir():
            raise Fault(f"there is no repository '{repo}'")
        if self.repos is not None and found.resolve() != found:
            raise Fault(f"the folder of the repository '{repo}' has become a link")
        return found

    def locate(self, repo: str | None, path: str) -> tuple[str | None, str]:
        """Returns an entry's repo and path, splitting a path of the form `REPO:path` if it names a packet's repo."""
        name, colon, rest = path.partition(":")
        return (name, rest) if repo is None and colon and name in (self.repos or {}) else (repo, path)

    def checkout(self, repo: str | None = None) -> Git:
        """Returns a `Git` at the top of the work tree that holds `repo`, since git's paths are relative to the top."""
        folder = self.folder(repo).resolve()
        if top := next((each for each in (folder, *folder.parents) if is_checkout(each)), None):
            return self._git_at(top)
        raise Fault(f"{folder} is not in a git repository")

    async def note_baseline(self, repo: str | None = None) -> None:
        """Records the baseline of the checkout that holds `repo`, unless it already has one."""
        with contextlib.suppress(Fault, SpwnError):  # a clause that needs git will report the problem itself
            git = self.checkout(repo)
            if str(git.folder) not in self.baselines:
                found = await uncommitted(git, with_ignored=True)
                dirty = {change.path: stamp(git.folder / change.path) for change in found.changes}
                self.baselines[str(git.folder)] = Baseline(head=found.head, dirty=dirty, ignored=found.ignored)

    async def changed_paths(self, git: Git) -> list[str]:
        """Returns the paths that have changed since the checkout's baseline, whether they are committed or not.

        With no baseline, it returns the paths that are uncommitted.
        """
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
        """Adds the paths that the block changes to `written_by_checks`.

        A check's own logs and build output are not the agent's work.
        """
        before = [(git, set(await self.changed_paths(git))) for git in self.checkouts()]
        yield
        for git, paths in before:
            baseline = self.baselines[str(git.folder)]
            baseline.written_by_checks = sorted(
                {*baseline.written_by_checks, *set(await self.changed_paths(git)) - paths}
            )

    def checkouts(self) -> list[Git]:
        """Returns a `Git` for each checkout that has a baseline."""
        return [self._git_at(Path(top)) for top in self.baselines]

    async def has_changed(self) -> bool:
        return any([await self.changed_paths(git) for git in self.checkouts()])

    def _git_at(self, top: Path) -> Git:
        return self.git_at(top) if self.git_at else replace(self.git, folder=top)


async def uncommitted(git: Git, *, with_ignored: bool = False) -> Status:
    """Returns a checkout's status, without the changes in a packet's state folder."""
    found = await status(git, with_ignored=with_ignored)
    return found._replace(changes=[change for change in found.changes if is_work(change.path)])


def is_work(path: str) -> bool:
    """Returns whether a path can be part of the work, which anything in a packet's state folder cannot."""
    return bool(path) and STATE_FOLDER not in path.split("/")
