"""What all of a server's sessions share."""

from collections import defaultdict
from pathlib import Path

from spwn.agents.definitions import Agent, Agents
from spwn.agents.scripted import Script
from spwn.changes import Changes
from spwn.config import Settings
from spwn.environment import Environment
from spwn.git.command import Git
from spwn.git.repository import Repositories, Repository
from spwn.github.account import SavedToken, git_credentials
from spwn.home import Home
from spwn.hooks import Hooks
from spwn.processes import Processes
from spwn.project import Project
from spwn.sessions.capacity import Capacity
from spwn.sessions.happenings import Happenings
from spwn.sessions.ledger import Ledger
from spwn.sessions.sponsor import Sponsor
from spwn.store import Store
from spwn.waiting import Signal, Tasks


class Facilities:
    def __init__(
        self,
        home: Home,
        settings: Settings,
        store: Store,
        processes: Processes,
        activity: Signal,
        script: Script | None,
    ) -> None:
        self._script = script
        self.home = home
        self.settings = settings
        self.table = store.sessions
        self.inbox = store.inbox
        self.processes = processes
        self.activity = activity
        self.capacity = Capacity(settings)
        self.changes = Changes()
        self.happenings = Happenings()
        self.hooks = Hooks(home, settings, store.projects)
        self.hook_scopes: dict[str, Processes] = defaultdict(processes.scope)
        """By session. They are kept here, since an idle session is dropped from memory."""
        self.ledger = Ledger(store.spending)
        self.tasks = Tasks()
        self._projects = store.projects
        self._repositories = Repositories()

    def agents(self, project: Project, env: Environment) -> Agents:
        """A definition names a command to run, so a project's own are read only once it is allowed."""
        own: list[Path] = [project.dir / ".spwn" / "agents"] if self._projects.is_allowed(project.id) else []
        return Agents([*own, self.home.agents], project.dir, env, self.settings.current.default_agent)

    def script_for(self, sponsor: Sponsor) -> Script | None:
        return sponsor.script or self._script

    def agent(self, sponsor: Sponsor, agent_id: str | None) -> Agent:
        if self.script_for(sponsor):
            return Script.agent(agent_id)
        return self.agents(sponsor.project, sponsor.env).choose(agent_id)

    def admit(self, sponsor: Sponsor, agent: str | None) -> None:
        if sponsor.budget:
            self.ledger.admit(sponsor, self.agent(sponsor, agent))

    async def git_credentials(self, sponsor: Sponsor) -> dict[str, str]:
        return await git_credentials(sponsor.env, SavedToken(self.home.token), self.processes)

    def git(self, sponsor: Sponsor) -> Git:
        seconds = self.settings.current.git_timeout_seconds
        return Git(self.processes, sponsor.project.dir, sponsor.env.for_child(), seconds)

    async def repository(self, sponsor: Sponsor) -> Repository:
        return await self._repositories.open(self.git(sponsor))
