"""What all of a server's sessions share."""

from collections import defaultdict
from pathlib import Path

from spwn.agents.definitions import Agent, Agents
from spwn.agents.scripted import Script
from spwn.core.config import Settings
from spwn.core.environment import Environment
from spwn.core.home import Home
from spwn.core.project import Project
from spwn.core.waiting import Signal, Tasks
from spwn.git.command import Git
from spwn.git.repository import Repositories, Repository
from spwn.github.account import SavedToken, git_credentials
from spwn.hooks.runner import Hooks
from spwn.processes import Launcher
from spwn.sessions.capacity import Capacity
from spwn.sessions.happenings import EventBus
from spwn.sessions.ledger import Ledger
from spwn.sessions.principal import Principal
from spwn.store import Store
from spwn.store.changes import Changes


class Facilities:
    def __init__(
        self,
        home: Home,
        settings: Settings,
        store: Store,
        launcher: Launcher,
        activity: Signal,
        script: Script | None,
    ) -> None:
        self._script = script
        self.home = home
        self.settings = settings
        self.table = store.sessions
        self.inbox = store.inbox
        self.launcher = launcher
        self.activity = activity
        self.capacity = Capacity(settings)
        self.changes = Changes()
        self.happenings = EventBus()
        self.hooks = Hooks(home, settings, store.projects)
        self.hook_scopes: dict[str, Launcher] = defaultdict(launcher.scope)
        """By session. They are kept here, since an idle session is dropped from memory."""
        self.ledger = Ledger(store.spending)
        self.tasks = Tasks()
        self._projects = store.projects
        self._repositories = Repositories()

    def agents(self, project: Project, env: Environment) -> Agents:
        """A definition names a command to run, so a project's own are read only once it is allowed."""
        own: list[Path] = [project.dir / ".spwn" / "agents"] if self._projects.is_allowed(project.id) else []
        return Agents([*own, self.home.agents], project.dir, env, self.settings.current.default_agent)

    def script_for(self, principal: Principal) -> Script | None:
        return principal.script or self._script

    def agent(self, principal: Principal, agent_id: str | None) -> Agent:
        if self.script_for(principal):
            return Script.agent(agent_id)
        return self.agents(principal.project, principal.env).choose(agent_id)

    def admit(self, principal: Principal, agent: str | None) -> None:
        if principal.budget:
            self.ledger.admit(principal, self.agent(principal, agent))

    async def git_credentials(self, principal: Principal) -> dict[str, str]:
        return await git_credentials(principal.env, SavedToken(self.home.token), self.launcher)

    def git(self, principal: Principal) -> Git:
        seconds = self.settings.current.git_timeout_seconds
        return Git(self.launcher, principal.project.dir, principal.env.for_child(), seconds)

    async def repository(self, principal: Principal) -> Repository:
        return await self._repositories.open(self.git(principal))
