"""One pass of `spwn gc`. It removes only what can be made again, or what a base branch has."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from spwn.core import limits
from spwn.core.config import Config
from spwn.core.errors import SpwnError
from spwn.core.files import remove_tree
from spwn.core.home import Home
from spwn.core.waiting import now
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.shelving import TRASH_PREFIX
from spwn.store import Store
from spwn.upkeep import disk, saved_refs
from spwn.upkeep.idle_folders import shelve_if_idle
from spwn.upkeep.results import Collected, Progress, Removed, RemovedKind

DAY_SECONDS = 86_400
_WORTH_A_MENTION = 256 << 10


@dataclass
class Collector:
    home: Home
    config: Config
    store: Store
    sessions: Sessions
    repositories: ProjectRepositories
    progress: Progress
    dry_run: bool
    spares_recent_caches: bool
    _removed: list[Removed] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)

    async def collect(self, principals: list[Principal]) -> Collected:
        """Runs the pass, with one of `principals` for each project.

        The quick parts go first, as the server may exit.
        """
        idle_since = now() - self.config.keep_worktrees_days * DAY_SECONDS
        self.progress("tidying the store")
        with self._noting_failure("the store"):
            await self._tidy_the_store()
        with self._noting_failure(str(self.home.path)):
            await self._remove_leftovers()
            await asyncio.to_thread(self._remove_caches, idle_since)
            await asyncio.to_thread(self._rotate_the_log)
        for principal in principals:
            await self._shelve_idle_sessions(principal, idle_since)
            with self._noting_failure(f"the saved refs of {principal.project.dir}"):
                await self._remove_landed_refs(principal)
        return {"removed": self._removed, "bytes": sum(each["bytes"] for each in self._removed), "notes": self._notes}

    async def _tidy_the_store(self) -> None:
        store, files = self.store, (self.home.store, self.home.store.with_name(f"{self.home.store.name}-wal"))
        if not self.dry_run:
            kept_since = int((now() - self.config.keep_runs_days * DAY_SECONDS) * 1000)
            await store.runs.prune(kept_since)
            await store.upkeep.drop_stale(kept_since)
            await store.code.drop_unused()
            store.variables.erase_all_unused()
        if (free := store.upkeep.free_bytes) > _WORTH_A_MENTION:
            self._count("store", files[0], free)
        if not self.dry_run:
            await store.upkeep.shrink()

    async def _remove_leftovers(self) -> None:
        """Removes what a killed server has left behind: a half-deleted worktree, or the home of a check's sandbox."""
        known, home = self.store.sessions.short_ids(), self.home
        homes = [each for each in home.confined.glob("*") if each.name not in known and not (each / "git").exists()]
        for folder in (*home.worktrees.glob(f"*/{TRASH_PREFIX}*"), *homes):
            found = await asyncio.to_thread(disk.contents_of, folder)
            if folder not in homes or found.changed_at < now() - DAY_SECONDS:
                self._count("leftover", folder, found.bytes)
                if not self.dry_run:
                    await asyncio.to_thread(remove_tree, folder)

    def _remove_caches(self, idle_since: float) -> None:
        size = 0
        for folder, _, names in os.walk(self.home.cache, topdown=False):
            # A pinned run may read these agent definitions at any time.
            if Path(folder).is_relative_to(self.home.cache / "agents"):
                continue
            for file in (Path(folder, name) for name in names):
                with contextlib.suppress(FileNotFoundError):
                    found = file.lstat()
                    is_recent = max(found.st_atime, found.st_mtime) >= min(idle_since, now() - DAY_SECONDS)
                    if not (self.spares_recent_caches and is_recent):
                        size += found.st_size
                        if not self.dry_run:
                            file.unlink()
        if size:
            self._count("cache", self.home.cache, size)

    def _rotate_the_log(self) -> None:
        """Rotates a large log by copying and truncating it, since the server has the file open."""
        log, old = self.home.log, self.home.old_log
        if disk.size_of(log) > limits.SERVER_LOG:
            self._count("log", old, disk.size_of(old))
            if not self.dry_run:
                shutil.copy(log, old)
                os.truncate(log, 0)

    async def _shelve_idle_sessions(self, principal: Principal, idle_since: float) -> None:
        for branch in self.store.sessions.branches_in(principal.project.id):
            name = branch.id[:8]
            if (self.home.worktrees / principal.project.id / name).exists() and (
                session := self.sessions.get(principal.project, branch.id)
            ):
                self.progress(f"looking at session {name}")
                with self._noting_failure(f"the folder of session {name}"):
                    own = self.home.confined / name
                    freed = await shelve_if_idle(session, principal, own, idle_since, dry_run=self.dry_run)
                    if freed is not None:
                        self._count("worktree", session.worktree.path, freed)

    async def _remove_landed_refs(self, principal: Principal) -> None:
        table, project, git = self.store.sessions, principal.project.id, self.repositories.git(principal)
        deleted = {each.id: each.session.get("base_branch") for each in table.deleted_in(project)}
        bases = {**deleted, **{each.id: each.base_branch for each in table.branches_in(project)}}
        if not (bases and principal.project.dir.is_dir()):
            return
        for ref, commit in (await saved_refs.landed(git, {id[:8]: base for id, base in bases.items() if base})).items():
            if not self.dry_run:
                await git("update-ref", "-d", ref, commit)
            self._count("ref", ref, 0)

    def _count(self, kind: RemovedKind, name: Path | str, size: int) -> None:
        self._removed.append({"kind": kind, "name": str(name), "bytes": size})

    @contextlib.contextmanager
    def _noting_failure(self, what: str) -> Iterator[None]:
        """Turns a failure to remove `what` into a note, so that the rest of the pass goes on."""
        try:
            yield
        except (SpwnError, OSError) as error:
            self._notes.append(f"kept {what}: {error}")
