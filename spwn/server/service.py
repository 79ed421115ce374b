"""Puts the server's parts together, and takes them apart in the right order."""

import asyncio
import contextlib
import logging
import shutil

from spwn.config import Settings
from spwn.engine.typescript import TypeScript
from spwn.errors import SpwnError
from spwn.github.account import SavedToken
from spwn.github.gateway import Gateway
from spwn.home import Home
from spwn.http import Http
from spwn.processes import Processes
from spwn.runs.attempt import Equipment
from spwn.runs.manager import Runs
from spwn.runs.projects import Projects
from spwn.sessions.facilities import Facilities
from spwn.sessions.manager import Sessions
from spwn.sessions.sponsor import Sponsor
from spwn.store import Store
from spwn.waiting import Signal, now_ms


class Service:
    def __init__(self, home: Home, processes: Processes) -> None:
        self.home = home
        self.processes = processes
        self.started_at = now_ms()
        self.activity = Signal()
        self.ending = asyncio.Event()
        self.requests = 0
        self.settings = Settings(home.config)
        self.store = Store(home.store)
        self.token = SavedToken(home.token)
        self.http = Http()
        self.github = Gateway(self.http, self.token, processes)
        typescript = TypeScript(home.cache)
        self.projects = Projects(home, self.settings, self.store, typescript, self.token)
        self.sessions = Sessions(Facilities(home, self.settings, self.store, processes, self.activity))
        equipment = Equipment(self.store, typescript, processes, self.http, self.github, self.sessions)
        self.runs = Runs(self.projects, equipment, self.activity)
        self._resuming: asyncio.Task[None] | None = None
        with contextlib.suppress(SpwnError):  # the commands that need the settings say what is wrong with them
            self.settings.reload()

    @classmethod
    async def open(cls, home: Home) -> "Service":
        return cls(home, await Processes.of_server(home.processes))

    @property
    def busy(self) -> bool:
        return bool(self.runs.live or self.sessions.busy)

    def resume(self) -> asyncio.Task[None]:
        """Picks up what the last server left, the first time that it is called."""
        self._resuming = self._resuming or asyncio.create_task(self._resume())
        return self._resuming

    async def wind_down(self) -> None:
        await self.runs.close()
        await self.sessions.close()

    async def close(self) -> None:
        await self.projects.close()
        await self.processes.end()
        await self.runs.finish()
        await self.http.close()
        self.store.close()
        shutil.rmtree(self.home.processes, ignore_errors=True)

    async def _resume(self) -> None:
        self.sessions.recover(self._unattended)
        await self.runs.recover()

    def _unattended(self, project_id: str) -> Sponsor:
        project = self.projects.with_id(project_id)
        env = self.projects.unattended_environment(project, {})
        return Sponsor(project, env, lambda level, text: logging.getLogger("spwn").warning(text))
