"""Reads the TOML files that define agents, and chooses the agent to start.

A project's definition takes precedence over the user's, and the user's over a built-in one.
"""

import shutil
import sys
import unicodedata
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.files import expand_home
from spwn.core.models import TomlFile, parse_toml

_BUILT_IN = Path(__file__).with_name("builtin")
SIMULATED = "simulated"


class CopiedSettings(TomlFile):
    keep: list[str] = Field(default_factory=list)
    add: str = ""


class ConfineTable(TomlFile):
    """The `[confine]` table, which says what the agent needs in a sandbox."""

    read: list[str] = Field(default_factory=list)
    key: Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)] = []  # noqa: RUF012
    url: str | None = None
    api: Literal["anthropic", "openai", "gemini"] | None = None
    env: list[str] = Field(default_factory=list)
    quiet: list[str] = Field(default_factory=list)
    own_sandbox: bool = False
    conversations: str = Field("~", pattern=r"^~(/\.?[\w-][\w.-]*)*$")
    settings: dict[Annotated[str, Field(pattern=r"^~(/\.?[\w-][\w.-]*)+\.(json|toml)$")], CopiedSettings] = Field(
        default_factory=dict
    )


class Definition(TomlFile):
    """The content of an agent's TOML file. `docs/agents.md` describes its keys."""

    command: list[str] = Field(min_length=1)
    name: str | None = None
    env: dict[str, str] = Field(default_factory=dict)
    modes: dict[str, str] = Field(default_factory=dict)
    """Maps spwn's permission modes to the agent's own names for them."""
    attach: list[str] | None = None
    package: str | None = None
    """The npm package that `npx` runs when `command` is not on the PATH."""
    cli: str | None = None
    """The agent's own program. With it on the PATH, an agent that `npx` runs counts as installed."""
    login: str | None = None
    keys: list[str] = Field(default_factory=list)
    """More names of secrets that the agent may log in with, beyond those in `confine.key`."""
    reports_cost: bool = True
    asks_always: bool = False
    """True if the agent asks for permission in every mode. spwn then grants what the session's mode allows."""
    supports: list[Literal["system", "effort", "images", "fork", "steer"]] = Field(default_factory=list)
    """The agent's optional features, for `agents.list()`. At run time, the capabilities that it reports are used."""
    confine: ConfineTable | None = None
    quiet: list[str] = Field(default_factory=list)
    """More hosts whose refusal is not reported, beyond those in `confine.quiet`."""


class Agent(NamedTuple):
    id: str
    definition: Definition
    argv: list[str] | None
    """The command that starts the agent, or None if the agent cannot be started on this machine."""
    installed: bool

    @property
    def name(self) -> str:
        return self.definition.name or self.id

    @property
    def needs_npx(self) -> bool:
        return bool(self.argv and self.argv[1:3] == ["--yes", self.definition.package])

    @property
    def how_to_install(self) -> str:
        if self.definition.package:
            return f"install it with `npm install -g {self.definition.package}`"
        return "install it, or correct `command` in its definition"

    @property
    def how_to_log_in(self) -> str:
        return self.definition.login or "log in with its own command line"


class Agents:
    """The set of agents that one project can use.

    `folders` hold the definitions, with the most specific first. A relative `command` is looked for in `project`.
    """

    def __init__(self, folders: list[Path], project: Path, env: Environment, default: str | None) -> None:
        self._project = project
        self._env = env
        self._default = env.get("SPWN_AGENT") or default
        self._files: dict[str, Path] = {}
        for folder in (*folders, _BUILT_IN):
            for path in sorted(folder.glob("[!.]*.[tT][oO][mM][lL]")):
                self._files.setdefault(_normalized(path.stem), path)

    @property
    def ids(self) -> list[str]:
        return list(self._files)

    def get(self, agent_id: str) -> Agent:
        if (agent_id := _normalized(agent_id)) not in self._files:
            raise SpwnError("agent-missing", f"there is no agent '{agent_id}': {did_you_mean(agent_id, self.ids)}")
        return located(agent_id, parse_toml(Definition, self._files[agent_id]), self._project, self._env)

    def choose(self, agent_id: str | None) -> Agent:
        """Returns the named agent, or else the default, or else the first one installed. Raises if it cannot start."""
        if agent_id := agent_id or self._default:
            agent = self.get(agent_id)
            if agent.argv is None:
                raise not_installed(agent)
            return agent
        for agent in map(self.get, self._files):
            if agent.installed and agent.id != SIMULATED:
                return agent
        advice = (
            f"for Claude Code, {self.get('claude').how_to_install}; to do without a model, set SPWN_AGENT=simulated"
        )
        raise SpwnError("agent-missing", f"no coding agent is installed: {advice}")


def located(agent_id: str, definition: Definition, project: Path, env: Environment) -> Agent:
    """Looks for the agent's program on this machine, and returns the agent with the command that starts it."""
    path = definition.env.get("PATH") or env.get("PATH") or ""
    program, *arguments = definition.command
    if found := _find(program, project, path):
        return Agent(agent_id, definition, [found, *arguments], True)
    if definition.package and (npx := shutil.which("npx", path=path)):
        has_cli = bool(definition.cli and shutil.which(definition.cli, path=path))
        return Agent(agent_id, definition, [npx, "--yes", definition.package, *arguments], has_cli)
    return Agent(agent_id, definition, None, False)


def not_installed(agent: Agent) -> SpwnError:
    missing = f"{agent.name} is not installed ('{agent.definition.command[0]}' is not on the PATH)"
    return SpwnError("agent-missing", f"{missing}: {agent.how_to_install}")


def _find(program: str, project: Path, path: str) -> str | None:
    if program == "{python}":
        return sys.executable
    if "/" in program:  # a path is relative to the project, since the agent could change a worktree's copy
        program = str(project / expand_home(program))
    return shutil.which(program, path=path)


def _normalized(agent_id: str) -> str:
    return unicodedata.normalize("NFC", agent_id).strip().lower()
