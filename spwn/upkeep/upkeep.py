"""Schedules the daily gc, and runs gc, backups and restores one at a time.

The modules that do the work are imported on first use, to keep the server's start short.
"""

import asyncio
import contextlib
import importlib
import logging
import os
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path

from spwn.core.config import Settings
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.files import remove_tree
from spwn.core.home import Home
from spwn.core.waiting import now, seconds_until, shielded
from spwn.runs.environments import Environments
from spwn.runs.principals import server_principal
from spwn.runs.projects import Projects
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.store import Store
from spwn.upkeep.results import BackedUp, Collected, Progress, Restored

_DAY_SECONDS = 86_400
_AFTER_A_FAILURE_SECONDS = 3600
_GRACE_SECONDS = 5


class Upkeep:
    def __init__(
        self,
        home: Home,
        settings: Settings,
        store: Store,
        projects: Projects,
        environments: Environments,
        sessions: Sessions,
        repositories: ProjectRepositories,
    ) -> None:
        self._home = home
        self._settings = settings
        self._store = store
        self._projects = projects
        self._environments = environments
        self._sessions = sessions
        self._repositories = repositories
        self._lock = asyncio.Lock()

    async def keep_tidy(self) -> None:
        """Collects once a day. A pass that the server's end cuts short is still due when the next server starts."""
        if not self._home.last_gc.exists() and self._store.upkeep.is_empty:
            self._note_the_time()
        while True:
            if (due := self._next_pass()) <= now():
                await self._make_the_daily_pass()
                due = max(self._next_pass(), now() + _AFTER_A_FAILURE_SECONDS)
            while now() < due <= now() + _DAY_SECONDS:
                await asyncio.sleep(seconds_until(due * 1000) or 0)

    async def collect(self, progress: Progress, *, dry_run: bool, is_daily: bool = False) -> Collected:
        """Runs one gc pass. It raises if the settings do not load, since they may say to keep more than the default."""
        from spwn.upkeep.collector import Collector

        async with self._exclusively(progress):
            self._settings.reload()
            parts = self._home, self._settings.current, self._store, self._sessions, self._repositories
            collector = Collector(*parts, progress, dry_run=dry_run, spares_recent_caches=is_daily)
            collected = await collector.collect(list(self._principals().values()))
            if not dry_run:
                self._note_the_time()
            return collected

    async def back_up(self, progress: Progress, file: Path, env: Environment) -> BackedUp:
        # Importing it on the event loop would hold up other work.
        await asyncio.to_thread(importlib.import_module, "spwn.upkeep.backup")
        from spwn.upkeep.backup import Backup

        async with self._exclusively(progress):
            parts = self._home, self._store, self._sessions, self._repositories
            return await Backup(*parts, self._principals(), progress).write(file, env.masks)

    async def restore(
        self,
        progress: Progress,
        file: Path,
        moved: Mapping[str, str | None],
        env: Environment,
        on_filled: Callable[[], None],
    ) -> Restored:
        from spwn.upkeep.restore import Restore

        async with self._exclusively(progress):
            return await Restore(self._home, self._store, self._repositories, env, progress, file, on_filled).fill(
                moved
            )

    async def _make_the_daily_pass(self) -> None:
        """Runs the daily gc.

        At shutdown it gets a few more seconds, or a server that is only up briefly would never finish.
        """
        task = asyncio.create_task(self.collect(lambda text: None, dry_run=False, is_daily=True))
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            with contextlib.suppress(Exception):
                await asyncio.wait_for(task, _GRACE_SECONDS)
            raise
        except Exception as error:
            logging.getLogger("spwn").warning("the daily gc failed: %s", SpwnError.of(error))

    @contextlib.asynccontextmanager
    async def _exclusively(self, progress: Progress) -> AsyncIterator[None]:
        """Holds the lock for the block, and gives it an empty `home.scratch`."""
        if self._lock.locked():
            progress("waiting for another gc, backup or restore")
        async with self._lock:
            await asyncio.to_thread(remove_tree, self._home.scratch)
            with contextlib.suppress(OSError):  # a full disk is when gc is needed most
                self._home.scratch.mkdir()
            try:
                yield
            finally:
                await shielded(asyncio.to_thread(remove_tree, self._home.scratch))

    def _principals(self) -> dict[str, Principal]:
        return {
            row.id: server_principal(self._projects, self._environments, row.id) for row in self._store.projects.all()
        }

    def _next_pass(self) -> float:
        """Returns when the next gc is due.

        A last pass in the future means that the clock was wrong, so one is due now.
        """
        with contextlib.suppress(OSError):
            if (last := self._home.last_gc.stat().st_mtime) <= now() + 1:
                return min(last, now()) + _DAY_SECONDS
        return 0

    def _note_the_time(self) -> None:
        with contextlib.suppress(OSError):
            self._home.last_gc.touch(mode=0o600)
            os.utime(self._home.last_gc, (now(), now()))
