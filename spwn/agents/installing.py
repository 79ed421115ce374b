"""Installs an agent that `npx` would otherwise fetch at its start, since a sandbox can only run one that is on disk."""

import os
import shlex
from pathlib import Path

from spwn.agents.definitions import Agent
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.processes import Launcher, run_command

_INSTALL_SECONDS = 300


class Installer:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._installed: dict[tuple[str | None, str | None], str] = {}

    async def resolved(self, agent: Agent, env: Environment, *, may_install: bool) -> Agent:
        """Returns the agent with a command that needs no `npx`, if it is installed or `may_install`."""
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
