"""Puts the server's parts together, and takes them apart in the right order.

This is the only place that knows all of the parts. Each is handed the few others that it uses, and an operation gets
those that its signature names.
"""

import asyncio
import contextlib
import functools
import logging
import shutil
from collections.abc import Callable
from typing import TYPE_CHECKING

from spwn.agents.scripted import Script
from spwn.api.bridge import Bridge
from spwn.api.dispatcher import Dispatcher
from spwn.api.following import RunFollower
from spwn.api.lifetime import Lifetime
from spwn.core.config import Settings
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.core.http import Http
from spwn.core.project import Project
from spwn.core.waiting import Signal, Tasks
from spwn.engine.modules import Modules
from spwn.engine.sandbox import Sandbox
from spwn.engine.typescript import TypeScript
from spwn.github.account import SavedToken
from spwn.github.gateway import Gateway
from spwn.hooks.runner import Hooks
from spwn.processes import Launcher, PlainLauncher
from spwn.runs.autostarts import Autostarts
from spwn.runs.clock import Clock
from spwn.runs.events import Events
from spwn.runs.factory import AttemptFactory
from spwn.runs.live import LiveRuns
from spwn.runs.log import Logs, RunLog
from spwn.runs.manager import Runs
from spwn.runs.principals import sender_of
from spwn.runs.projects import Projects
from spwn.runs.replies import Replies
from spwn.runs.run import Run
from spwn.runs.views import RunViews
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.budget import Ledger
from spwn.sessions.capacity import Capacity
from spwn.sessions.events import EventBus
from spwn.sessions.factory import SessionFactory
from spwn.sessions.landing import Landing
from spwn.sessions.lifecycle import Lifecycle
from spwn.sessions.manager import Sessions
from spwn.sessions.notifier import Notifier
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.worktree import TRIAL_PREFIX
from spwn.store import Store
from spwn.store.changes import Changes
from spwn.store.runs import RunRow
from spwn.workers.jobs import Jobs

if TYPE_CHECKING:
    from spwn.packets.attempt import PacketAttempt


class Service:
    """`spwn test` gives `http`, `script` and `new_sandbox`, to put its own network, agents and clock in place."""

    def __init__(
        self,
        home: Home,
        launcher: Launcher,
        typescript: TypeScript,
        http: Http | None = None,
        script: Script | None = None,
        new_sandbox: Callable[[Modules, int], Sandbox] = Sandbox,
    ) -> None:
        self.home = home
        self.launcher = launcher
        self.lifetime = Lifetime()
        self.activity = Signal()
        self.settings = Settings(home.config)
        self.store = store = Store(home.store)
        self._http = http or Http()
        self._token = SavedToken(home.token)
        self._gateway = Gateway(self._http, self._token, launcher)
        self._changes = Changes()
        self._bus = EventBus()
        self._hooks = Hooks(home, self.settings, store.projects)
        self._run_tasks, self._session_tasks, self._clock_task = Tasks(), Tasks(), Tasks()
        self._logs = Logs(store.runs, self._run_tasks, self._changes)
        self._resuming: asyncio.Task[None] | None = None
        self._build_sessions(script)
        self._build_runs(typescript, new_sandbox)
        self._provide_to_operations()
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
        """Ends the runs and the agents, while requests that follow them can still be answered."""
        await self._clock_task.cancel()
        await self.live.close()
        self._logs.wake_followers()
        await self.sessions.close()

    async def close(self) -> None:
        await self.projects.close()
        await self.launcher.end()
        await self._run_tasks.finish()  # the last log lines, which sessions can add after their runs have ended
        await self._http.close()
        self.store.close()
        shutil.rmtree(self.home.processes, ignore_errors=True)

    def _build_sessions(self, script: Script | None) -> None:
        home, store, tasks = self.home, self.store, self._session_tasks
        self._repositories = repositories = ProjectRepositories(self.launcher, self.settings, self._token)
        self._agents = agents = AgentCatalog(home.agents, self.settings, store.projects, script)
        self._ledger = ledger = Ledger(store.spending, store.sessions, agents, tasks)
        notifier = Notifier(self._bus, store.inbox, self._changes, self.activity, tasks)
        factory = SessionFactory(
            home=home.path,
            table=store.sessions,
            launcher=self.launcher,
            repositories=repositories,
            hooks=self._hooks,
            agents=agents,
            capacity=Capacity(self.settings),
            ledger=ledger,
            notifier=notifier,
            tasks=tasks,
            find_sender=functools.partial(sender_of, store.runs, self._logs),
        )
        lifecycle = Lifecycle(home, store.sessions, repositories, agents, ledger, notifier)
        self.sessions = Sessions(store.sessions, factory, lifecycle, tasks)
        self.dispatcher = Dispatcher(self.sessions)
        self._landing = Landing(repositories, self._hooks, notifier)

    def _build_runs(self, typescript: TypeScript, new_sandbox: Callable[[Modules, int], Sandbox]) -> None:
        store, launcher = self.store, self.launcher
        jobs = Jobs(launcher, self.home.cache, idle_seconds=3)
        self.projects = projects = Projects(self.home, self.settings, store, typescript, self._token, jobs)
        projects.listeners.append(self._note_saved_files)
        attempts = AttemptFactory(
            store.code,
            store.journal,
            typescript,
            launcher,
            new_sandbox=new_sandbox,
            new_host=functools.partial(Bridge, dispatcher=self.dispatcher, gateway=self._gateway),
            new_packet_attempt=self._new_packet_attempt,
        )
        new_run = functools.partial(
            Run,
            store=store,
            attempts=attempts,
            hooks=self._hooks,
            launcher=launcher,
            bus=self._bus,
            sessions=self.sessions,
        )
        self.live = LiveRuns(projects, store.runs, self._logs, self._run_tasks, self.activity, new_run)
        self.runs = Runs(projects, store, self.live)
        self.views = RunViews(store.runs, store.journal, store.spending)
        self.events = Events(projects, store, self.runs)
        self.replies = Replies(store, self.runs, self.sessions)
        self.autostarts = Autostarts(projects, store, self.runs, self.activity)
        self.clock = Clock(store, self.settings, self.live, self.autostarts, self.activity)

    def _provide_to_operations(self) -> None:
        store, provide = self.store, self.dispatcher.provide
        provide(self, self.home, self.settings, self.lifetime, self._changes, self._hooks, self._token, self._gateway)
        provide(store, store.inbox, store.journal, store.projects, store.runs, store.sessions, store.state)
        provide(self.projects, self.live, self.runs, self.views, self.events, self.replies, self.autostarts)
        provide(self._agents, self._bus, self._landing, self._ledger, self._repositories)
        provide(RunFollower(self.live, self.views, self.lifetime))
        provide(self._http, kind=Http)
        provide(self.launcher, kind=Launcher)

    def _new_packet_attempt(self, row: RunRow, principal: Principal, log: RunLog) -> "PacketAttempt":
        from spwn.packets.attempt import PacketAttempt

        return PacketAttempt(row, principal, self.sessions, self._agents, self._repositories, log.publish)

    async def _resume(self) -> None:
        self.sessions.recover(self._unattended)
        for trial in self.home.worktrees.glob(f"*/{TRIAL_PREFIX}*"):
            self._session_tasks.start(self._landing.remove_trial(trial, self._unattended(trial.parent.name)))
        with contextlib.suppress(SpwnError):  # tidying up is no reason not to serve
            await self.clock.prune()
            await self.store.code.drop_unused()
            await self.store.inbox.close_blocked()
        await self.live.recover()
        self.autostarts.with_the_server()
        self._clock_task.start(self.clock.tick())

    async def _note_saved_files(self, project: Project) -> None:
        self._changes.note("workflows")

    def _unattended(self, project_id: str) -> Principal:
        """Gives the principal for cleaning up in a project, which logs to the server's own log."""
        project = self.projects.with_id(project_id)
        env = self.projects.unattended_environment(project, {})
        return Principal(project, env, lambda level, text: logging.getLogger("spwn").warning(text))
