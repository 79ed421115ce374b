"""Finds the agents that a run or a person can use, and chooses the one for a session."""

from pathlib import Path

from spwn.agents.definitions import Agent, Agents
from spwn.agents.installing import Installer
from spwn.agents.scripted import Script
from spwn.core.config import Settings
from spwn.core.environment import Environment
from spwn.core.project import Project
from spwn.processes import Launcher
from spwn.sessions.principal import Principal
from spwn.store.projects import ProjectTable


class AgentCatalog:
    """`folder` holds the user's own definitions. `spwn test` gives a `script`, which then plays every agent."""

    def __init__(
        self, folder: Path, settings: Settings, projects: ProjectTable, launcher: Launcher, script: Script | None
    ) -> None:
        self.pinned: dict[tuple[str, str | None], Path | None] = {}
        """By project and branch, a copy of the agent definitions on a pinned branch that is not checked out."""
        self._installer = Installer(launcher)
        self._folder = folder
        self._settings = settings
        self._projects = projects
        self._script = script

    def available(self, project: Project, env: Environment, branch: str | None = None) -> Agents:
        """Returns a project's agents.

        Its own definitions name commands to run, so they count only once it is allowed.
        """
        folder = self.pinned.get((project.id, branch)) or project.own_folder / "agents"
        own = [folder] if self._projects.is_allowed(project.id) else []
        return Agents([*own, self._folder], project.dir, env, self._settings.current.default_agent)

    def script_for(self, principal: Principal) -> Script | None:
        return principal.script or self._script

    def choose(self, principal: Principal, agent_id: str | None) -> Agent:
        """Returns the named agent, or else the principal's default one, ready to start."""
        if self.script_for(principal):
            return Script.agent(agent_id)
        return self.available(principal.project, principal.env, principal.branch).choose(agent_id)

    async def resolved(self, principal: Principal, agent_id: str, *, may_install: bool) -> Agent:
        """Like `choose`, with a command that needs no `npx`, so that it can run in a sandbox."""
        return await self._installer.resolved(self.choose(principal, agent_id), principal.env, may_install=may_install)
