"""Puts the server's parts together, and takes them apart in the right order."""

import asyncio
import contextlib
import logging
import shutil
from collections.abc import Callable

from spwn.agents.scripted import Script
from spwn.core.config import Settings
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.core.http import Http
from spwn.core.project import Project
from spwn.core.waiting import Signal, Tasks, now_ms
from spwn.engine.modules import Modules
from spwn.engine.sandbox import Sandbox
from spwn.engine.typescript import TypeScript
from spwn.github.account import SavedToken
from spwn.github.gateway import Gateway
from spwn.host.context import Emit
from spwn.processes import Launcher, PlainLauncher
from spwn.runs.autostarts import Autostarts
from spwn.runs.clock import Clock
from spwn.runs.equipment import Equipment
from spwn.runs.events import Events
from spwn.runs.live import LiveRuns
from spwn.runs.manager import Runs
from spwn.runs.projects import Projects
from spwn.runs.replies import Replies
from spwn.sessions.facilities import Facilities
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.store import Store
from spwn.workers.jobs import Jobs


class Service:
    """`spwn test` gives the last three, to put its own network, agents and clock in place of the world's."""

    def __init__(
        self,
        home: Home,
        launcher: Launcher,
        typescript: TypeScript,
        http: Http | None = None,
        script: Script | None = None,
        sandbox: Callable[[Modules, int], Sandbox] = Sandbox,
    ) -> None:
        self.home = home
        self.launcher = launcher
        self.started_at = now_ms()
        self.activity = Signal()
        self.ending = asyncio.Event()
        self.requests = 0
        self.settings = Settings(home.config)
        self.store = Store(home.store)
        self.token = SavedToken(home.token)
        self.http = http or Http()
        self.github = Gateway(self.http, self.token, launcher)
        jobs = Jobs(launcher, home.cache, idle_seconds=3)
        self.projects = Projects(home, self.settings, self.store, typescript, self.token, jobs)
        shared = Facilities(home, self.settings, self.store, launcher, self.activity, script)
        self.sessions, self.changes, self.hooks = Sessions(shared), shared.changes, shared.hooks
        equipment = Equipment(
            store=self.store,
            typescript=typescript,
            launcher=launcher,
            http=self.http,
            github=self.github,
            sessions=self.sessions,
            hooks=self.hooks,
            happenings=shared.happenings,
            changes=self.changes,
            emit=self._emit,
            sandbox=sandbox,
        )
        self.projects.listeners.append(self._note_saved_files)
        self.live = LiveRuns(self.projects, equipment, self.activity)
        self.runs = Runs(self.projects, self.store, self.live)
        self.events = Events(self.projects, self.store, self.runs)
        self.replies = Replies(self.store, self.runs, self.sessions)
        self.autostarts = Autostarts(self.projects, self.store, self.runs, self.activity)
        self.clock = Clock(self.store, self.settings, self.live, self.autostarts, self.activity)
        self._ticking = Tasks()
        self._resuming: asyncio.Task[None] | None = None
        with contextlib.suppress(SpwnError):  # the commands that need the settings say what is wrong with them
            self.settings.reload()

    @classmethod
    async def open(cls, home: Home) -> "Service":
        return cls(home, await PlainLauncher.open(home.processes), TypeScript(home.cache))

    @property
    def busy(self) -> bool:
        return bool(self.live.runs or self.sessions.busy)

    def resume(self) -> asyncio.Task[None]:
        """Picks up what the last server left, the first time that it is called."""
        self._resuming = self._resuming or asyncio.create_task(self._resume())
        return self._resuming

    async def wind_down(self) -> None:
        await self._ticking.cancel()
        await self.live.close()
        self.live.logs.wake_followers()
        await self.sessions.close()

    async def close(self) -> None:
        await self.projects.close()
        await self.launcher.end()
        await self.live.tasks.finish()  # the last log lines, which sessions can add after their runs have ended
        await self.http.close()
        self.store.close()
        shutil.rmtree(self.home.processes, ignore_errors=True)

    async def _resume(self) -> None:
        self.sessions.recover(self._unattended)
        with contextlib.suppress(SpwnError):  # tidying up is no reason not to serve
            await self.clock.prune()
            await self.store.code.drop_unused()
            await self.store.inbox.close_blocked()
        await self.live.recover()
        self.autostarts.with_the_server()
        self._ticking.start(self.clock.tick())

    async def _note_saved_files(self, project: Project) -> None:
        self.changes.note("workflows")

    async def _emit(self, principal: Principal, event: Emit) -> object:
        return (await self.events.emit(principal.project, principal.env, event)).model_dump()

    def _unattended(self, project_id: str) -> Principal:
        project = self.projects.with_id(project_id)
        env = self.projects.unattended_environment(project, {})
        return Principal(project, env, lambda level, text: logging.getLogger("spwn").warning(text))
