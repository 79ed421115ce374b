"""Puts the server's parts together, and takes them apart in the right order.

This is the only place that knows all of the parts. Each is handed the few others that it uses, and an operation gets
those that its signature names.
"""

import asyncio
import contextlib
import functools
import logging
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from spwn.agents.scripted import Script
from spwn.api.bridge import Bridge
from spwn.api.dispatcher import Dispatcher
from spwn.api.following import RunFollower
from spwn.api.lifetime import Lifetime
from spwn.api.session_folders import SessionFolders
from spwn.cluster.lazy import LazyCluster
from spwn.core.config import Settings
from spwn.core.errors import SpwnError
from spwn.core.files import remove_tree
from spwn.core.home import Home
from spwn.core.http import Http
from spwn.core.project import Project
from spwn.core.waiting import Signal, Tasks
from spwn.engine.modules import Modules
from spwn.engine.sandbox import Sandbox
from spwn.engine.typescript import TypeScript
from spwn.gateway.lazy import LazyGateway
from spwn.github.account import SavedToken
from spwn.github.transport import GitHubTransport
from spwn.hooks.runner import Hooks
from spwn.notify.heartbeat import Heartbeat
from spwn.notify.listeners import InboxEvents
from spwn.notify.notifications import Notifications
from spwn.notify.recipients import HookRecipient, UrlRecipient
from spwn.notify.sender import Sender
from spwn.processes import Launcher, PlainLauncher
from spwn.runs.autostarts import Autostarts
from spwn.runs.children import Children, FakeChild
from spwn.runs.clock import Clock
from spwn.runs.environments import Environments
from spwn.runs.events import Events
from spwn.runs.factory import AttemptFactory
from spwn.runs.live import LiveRuns
from spwn.runs.log import Logs, RunLog
from spwn.runs.manager import Runs
from spwn.runs.moves import Moves
from spwn.runs.pins import Pins
from spwn.runs.principals import sender_of, server_principal
from spwn.runs.projects import Projects
from spwn.runs.replies import Replies
from spwn.runs.run import Run
from spwn.runs.views import RunViews
from spwn.runs.warm import WarmSandboxes
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.base_files import BaseFiles
from spwn.sessions.budget import Ledger
from spwn.sessions.capacity import Capacity
from spwn.sessions.confined_parts import ConfinedServices
from spwn.sessions.confining import Confinement
from spwn.sessions.egress import Egress
from spwn.sessions.events import EventBus
from spwn.sessions.factory import SessionFactory
from spwn.sessions.landing import Landing
from spwn.sessions.lifecycle import Lifecycle
from spwn.sessions.manager import Sessions
from spwn.sessions.notifier import Notifier
from spwn.sessions.pinned import PinnedFiles
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.sessions.trial import TRIAL_PREFIX
from spwn.store import Store
from spwn.store.changes import Changes
from spwn.store.runs import RunRow
from spwn.upkeep.upkeep import Upkeep
from spwn.workers.jobs import Jobs

if TYPE_CHECKING:
    from spwn.packets.attempt import PacketAttempt


class Service:
    """All of one server's parts.

    `spwn test` passes the last four arguments to fake the network, agents and children.
    """

    def __init__(
        self,
        home: Home,
        launcher: Launcher,
        typescript: TypeScript,
        http: Http | None = None,
        script: Script | None = None,
        new_sandbox: Callable[[Modules, int], Sandbox] = Sandbox,
        fake_child: FakeChild | None = None,
    ) -> None:
        self.home = home
        self.launcher = launcher
        self.lifetime = Lifetime()
        self.activity = Signal()
        self.settings = Settings(home.config)
        self.store = store = Store(home.store)
        self._http = http or Http()
        self._token = SavedToken(home.token)
        self._github = GitHubTransport(self._http, self._token, launcher)
        self._changes = Changes()
        self._bus = EventBus()
        self._hooks = Hooks(home, self.settings, store.projects)
        self._run_tasks, self._session_tasks, self._clock_task = Tasks(), Tasks(), Tasks()
        self._logs = Logs(store.runs, self._run_tasks, self._changes)
        self._cluster = LazyCluster(home, self.settings, launcher, lambda: self._changes.note("cluster"))
        self._resuming: asyncio.Task[None] | None = None
        jobs = Jobs(launcher, home.cache, idle_seconds=3)
        self.projects = Projects(home, store, typescript, jobs)
        self.environments = Environments(self.settings, store, self._token)
        self.projects.listeners.append(self._note_saved_files)
        self._build_sessions(script)
        self._build_runs(typescript, new_sandbox, fake_child)
        self._build_notifications()
        self.upkeep = Upkeep(
            home, self.settings, store, self.projects, self.environments, self.sessions, self._repositories
        )
        self._provide_to_operations()
        with contextlib.suppress(SpwnError):  # the commands that need the settings say what is wrong with them
            self.settings.reload()

    @classmethod
    async def open(cls, home: Home, typescript: TypeScript) -> "Service":
        return cls(home, await PlainLauncher.open(home.processes, home.worktrees), typescript)

    @property
    def busy(self) -> bool:
        return bool(self.live.runs or self.sessions.busy)

    def resume(self) -> asyncio.Task[None]:
        """Picks up what the last server left, the first time that it is called."""
        self._resuming = self._resuming or asyncio.create_task(self._resume())
        return self._resuming

    async def wind_down(self) -> None:
        """Ends the runs and the agents, while requests that follow them can still be answered."""
        self.sessions.is_closing = True
        await self._clock_task.cancel()
        await self.live.close()
        self._logs.wake_followers()
        await self.sessions.close()

    async def close(self) -> None:
        self.heartbeat.close()
        await self.notifications.close()
        self._sender.close()
        await self.projects.close()
        await self._confinement.close()
        await self._cluster.close()
        await self.launcher.end()
        # Wait for the last log lines, which sessions can add after their runs have ended.
        await self._run_tasks.finish()
        await self._http.close()
        self.store.close()
        shutil.rmtree(self.home.processes, ignore_errors=True)

    def _build_sessions(self, script: Script | None) -> None:
        home, store, tasks = self.home, self.store, self._session_tasks
        self._repositories = repositories = ProjectRepositories(self.launcher, self.settings, self._token)
        self._agents = agents = AgentCatalog(home.agents, self.settings, store.projects, self.launcher, script)
        self._ledger = ledger = Ledger(store, self.settings, agents, tasks)
        self._notifier = notifier = Notifier(self._bus, store.inbox, self._changes, self.activity, tasks)
        base_files = BaseFiles(repositories, store.projects, store.sessions)
        self._pinned = pinned = PinnedFiles(base_files, self._hooks, agents, home.cache)
        shared = ConfinedServices(
            home=home,
            settings=self.settings,
            launcher=self.launcher,
            repositories=repositories,
            base_files=base_files,
            agents=agents,
            hooks=self._hooks,
            projects=store.projects,
            sessions=store.sessions,
            notifier=notifier,
            tasks=tasks,
            gateway=LazyGateway(),
            cluster=self._cluster,
            new_egress=functools.partial(Egress, projects=store.projects, notifier=notifier),
        )
        self._confinement = confinement = Confinement(shared)
        factory = SessionFactory(
            home=home,
            table=store.sessions,
            variables=store.variables,
            launcher=self.launcher,
            repositories=repositories,
            hooks=self._hooks,
            base_files=base_files,
            pinned=pinned,
            agents=agents,
            capacity=Capacity(self.settings, store.pauses, tasks),
            ledger=ledger,
            notifier=notifier,
            tasks=tasks,
            confinement=confinement,
            find_sender=functools.partial(sender_of, store, self.projects, self.environments, self._logs),
        )
        lifecycle = Lifecycle(
            home, store.sessions, store.variables, repositories, agents, ledger, notifier, confinement, pinned
        )
        self.sessions = Sessions(store.sessions, factory, lifecycle, tasks)
        self.dispatcher = Dispatcher(self.sessions, self.projects)
        self._landing = Landing(repositories, self._hooks, base_files, notifier, confinement)

    def _build_runs(
        self, typescript: TypeScript, new_sandbox: Callable[[Modules, int], Sandbox], fake_child: FakeChild | None
    ) -> None:
        store, launcher, projects, environments = self.store, self.launcher, self.projects, self.environments
        self.warm = WarmSandboxes()
        attempts = AttemptFactory(
            store,
            self.warm,
            typescript,
            launcher,
            new_sandbox=new_sandbox,
            new_host=functools.partial(Bridge, dispatcher=self.dispatcher, github=self._github),
            new_packet_attempt=self._new_packet_attempt,
        )
        new_run = functools.partial(
            Run,
            store=store,
            attempts=attempts,
            hooks=self._hooks,
            pinned=self._pinned,
            launcher=launcher,
            bus=self._bus,
            sessions=self.sessions,
            projects=projects,
            environments=environments,
        )
        pins = Pins(projects, self._repositories, self._notifier)
        self.moves = Moves(projects, environments, store, self._repositories)
        self.live = LiveRuns(projects, environments, store, self._logs, self._run_tasks, self.activity, new_run)
        self._notifier.refuse_question = self.live.refuse_question
        self.runs = Runs(projects, environments, store, self.live, pins)
        self.children = Children(store.runs, self.runs, pins, fake_child)
        self.views = RunViews(store.runs, store.journal, store.spending, store.secrets)
        self.events = Events(projects, store, self.runs, pins, self.warm)
        self.replies = Replies(store, projects, environments, self.runs, self.sessions, self._bus)
        self.autostarts = Autostarts(projects, environments, store, self.runs, pins, self.activity)
        self.clock = Clock(store, self.settings, self.live, self.autostarts, self.activity)

    def _build_notifications(self) -> None:
        store, settings, environments = self.store, self.settings, self.environments
        self._sender = sender = Sender(self.launcher, settings)
        hooks = HookRecipient(self._hooks, self._pinned, self.launcher, store, self.projects, environments, self._logs)
        service_at = functools.partial(
            UrlRecipient, sender=sender, settings=settings, store=store, environments=environments
        )
        self.notifications = Notifications(settings, store.deliveries, store.inbox, hooks, service_at)
        self.heartbeat = Heartbeat(settings, self._http, environments)
        InboxEvents(store.inbox, store.runs, self.views, self._bus).start()

    def _provide_to_operations(self) -> None:
        store, provide = self.store, self.dispatcher.provide
        provide(self, self.home, self.settings, self.lifetime, self._changes, self._hooks, self._token, self._github)
        provide(store, store.inbox, store.journal, store.projects, store.runs, store.sessions, store.state)
        provide(self.projects, self.live, self.runs, self.views, self.events, self.replies, self.autostarts)
        provide(store.spending, store.vault, self.environments)
        provide(self._agents, self._bus, self._landing, self._ledger, self._repositories, self._confinement)
        provide(self.children, self._notifier, self.upkeep, self._cluster)
        provide(self._sender, self.heartbeat)
        provide(RunFollower(self.live, self.views, self.lifetime))
        provide(SessionFolders(self.home, self.projects, self.sessions, store.sessions))
        provide(self._http, kind=Http)
        provide(self.launcher, kind=Launcher)

    def _new_packet_attempt(self, row: RunRow, principal: Principal, log: RunLog) -> "PacketAttempt":
        from spwn.packets.attempt import PacketAttempt

        parts = self.home, self.sessions, self._agents, self._repositories, self._confinement
        return PacketAttempt(row, principal, *parts, log.publish)

    async def _resume(self) -> None:
        """Recovers what the last server left. Every request waits for this, so a failure is logged and skipped."""
        store = self.store
        await store.vault.load()
        with _logging_failure("starting notifications"):
            self.heartbeat.start()
            self.notifications.start()
        with _logging_failure("cleaning up half-made sessions"):
            self.sessions.recover(self._unattended)
        for trial in self.home.worktrees.glob(f"*/{TRIAL_PREFIX}*"):
            self._session_tasks.start(self._remove_trial(trial))
        for tidy in (self.moves.identify_all, self.clock.prune, store.code.drop_unused, store.inbox.close_blocked):
            with _logging_failure("tidying the store"):
                await tidy()
        with _logging_failure("recovering runs"):
            await self.live.recover()
        with _logging_failure("reporting turns that were cut off"):
            for session in store.sessions.with_a_persons_unended_turn():
                await self._notifier.note_cut_off(session)
        self._session_tasks.start(self.sessions.retire_abandoned(self._unattended, self.clock.kept_since))
        with _logging_failure("erasing variables"):
            store.variables.erase_all_unused()
        with _logging_failure("autostarting"):
            self.autostarts.start_with_server()
        self._clock_task.start(self.clock.tick())
        self._clock_task.start(self.upkeep.keep_tidy())

    async def _remove_trial(self, trial: Path) -> None:
        """Removes a leftover trial merge. It holds nobody's work, so if its project is unknown it is simply deleted."""
        await asyncio.to_thread(remove_tree, self.home.confined / trial.name)
        try:
            principal = self._unattended(trial.parent.name)
        except SpwnError:
            return await asyncio.to_thread(shutil.rmtree, trial, ignore_errors=True)
        return await self._landing.remove_trial(trial, principal)

    async def _note_saved_files(self, project: Project) -> None:
        self._changes.note("workflows")

    def _unattended(self, project_id: str) -> Principal:
        return server_principal(self.projects, self.environments, project_id)


@contextlib.contextmanager
def _logging_failure(work: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        logging.getLogger("spwn").warning("%s failed: %s", work, SpwnError.of(error))
