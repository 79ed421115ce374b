"""Which agents a principal can use, and which one it gets."""

import os
import shlex
from pathlib import Path

from spwn.agents.definitions import Agent, Agents
from spwn.agents.scripted import Script
from spwn.core.config import Settings
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.project import Project
from spwn.processes import Launcher, run_command
from spwn.sessions.principal import Principal
from spwn.store.projects import ProjectTable

_INSTALL_SECONDS = 300


class AgentCatalog:
    """`folder` holds the person's own definitions. `spwn test` gives a `script`, which then plays every agent."""

    def __init__(
        self, folder: Path, settings: Settings, projects: ProjectTable, launcher: Launcher, script: Script | None
    ) -> None:
        self.pinned: dict[tuple[str, str | None], Path | None] = {}
        """By project and branch: a copy of the definitions of a pinned branch that is not checked out."""
        self._launcher = launcher
        self._installed: dict[tuple[str | None, str | None], str] = {}
        self._folder = folder
        self._settings = settings
        self._projects = projects
        self._script = script

    def available(self, project: Project, env: Environment, branch: str | None = None) -> Agents:
        """A definition names a command to run, so a project's own definitions are read only once it is allowed."""
        folder = self.pinned.get((project.id, branch)) or project.own_folder / "agents"
        own = [folder] if self._projects.is_allowed(project.id) else []
        return Agents([*own, self._folder], project.dir, env, self._settings.current.default_agent)

    def script_for(self, principal: Principal) -> Script | None:
        return principal.script or self._script

    def choose(self, principal: Principal, agent_id: str | None) -> Agent:
        """Gives the named agent, or else the principal's default one, ready to start."""
        if self.script_for(principal):
            return Script.agent(agent_id)
        return self.available(principal.project, principal.env, principal.branch).choose(agent_id)

    async def resolved(self, principal: Principal, agent_id: str, *, may_install: bool) -> Agent:
        """Like `choose`, for a sandbox. An agent that `npx` runs is installed out here, and then run without it."""
        agent, env = self.choose(principal, agent_id), principal.env
        if not (agent.argv and agent.needs_npx):
            return agent
        (npx, _, package, *arguments), key = agent.argv, (agent.definition.package, env.get("HOME"))
        if may_install and not os.access(self._installed.get(key, ""), os.X_OK):
            argv = [npx, "--yes", "--package", package, "-c", f"command -v {shlex.quote(agent.definition.command[0])}"]
            found = await run_command(
                self._launcher, argv, cwd=Path("/"), env=env.for_child(), timeout=_INSTALL_SECONDS
            )
            if found.code != 0:
                why = found.stderr.decode(errors="replace").strip()[-500:]
                raise SpwnError("agent-missing", f"npx could not install {package}: {why}")
            self._installed[key] = os.fsdecode(found.stdout).strip().rpartition("\n")[2]
        return agent._replace(argv=[self._installed[key], *arguments]) if key in self._installed else agent
