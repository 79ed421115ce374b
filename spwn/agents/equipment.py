"""The options with which a workflow equips its agent: instructions, variables, tools, MCP servers and a policy."""

from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from spwn.agents.definitions import Agent
from spwn.core.errors import SpwnError
from spwn.core.hosts import entry_for
from spwn.core.models import InputModel, Model

SERVER_NAME = "spwn"
"""The MCP server that has the workflow's tools."""
_MODES_THAT_NEVER_ASK = ("bypassPermissions", "agent-full-access", "yolo")
_CREDENTIALS = ("auth", "token", "key", "secret", "cookie")


def _one_command(pattern: str) -> str:
    from spwn.agents.policy import require_valid

    return require_valid(pattern)


def _valid_names(given: dict[str, Any]) -> dict[str, Any]:
    """Checks tool names. A model's API allows 64 characters, of which an agent uses 11 for the server's prefix."""
    for name in given:
        if not (name.isascii() and name.replace("_", "a").replace("-", "a").isalnum() and len(name) <= 53):
            raise ValueError(f"the name '{name:.60}' should be 1 to 53 letters, digits, - or _")
    return given


def _not_our_own(given: dict[str, Any]) -> dict[str, Any]:
    if SERVER_NAME in given:
        raise ValueError(f"the name '{SERVER_NAME}' is taken by the server that has the workflow's tools")
    return given


def _as_variables(given: dict[str, str]) -> dict[str, str]:
    for name, value in given.items():
        if not name or "=" in name or "\0" in name + value:
            raise ValueError(f"{name!r} cannot be a variable: a name is not empty and has no =, and nothing has a NUL")
    return given


Variables = Annotated[dict[str, str], AfterValidator(_as_variables)]
Patterns = list[Annotated[str, AfterValidator(_one_command)]]


class McpServer(InputModel):
    """Give a `command`, which runs where the agent does, or a `url`."""

    command: str | None = Field(None, min_length=1)
    args: list[str] = Field(default_factory=list)
    env: Variables = Field(default_factory=dict)
    url: str | None = Field(None, pattern=r"^https?://[^/\s]")
    headers: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.command or self.args or self.env) == bool(self.url or self.headers) or not (
            self.command or self.url
        ):
            raise ValueError("give either command, args and env, or url and headers")
        if self.url and not (urlsplit(self.url).hostname and urlsplit(self.url).port != 0):
            raise ValueError("the url names no host")
        return self


class ToolSpec(InputModel):
    description: str = Field(min_length=1)
    input_schema: dict[str, Any] = Field({"type": "object"}, alias="schema")

    @model_validator(mode="after")
    def _takes_an_object(self) -> Self:
        from spwn.core import schemas

        self.input_schema = {"type": "object", **self.input_schema}
        if self.input_schema["type"] != "object":
            raise ValueError("a tool's schema must be that of an object")
        schemas.check(self.input_schema, "a tool's schema")
        schemas.require_resolvable(self.input_schema, "a tool's schema")
        return self


Tools = Annotated[dict[str, ToolSpec], AfterValidator(_valid_names)]


class EquipOptions(InputModel):
    system: str | None = None
    """Added to the agent's standing instructions."""
    effort: str | None = None
    """Its reasoning effort, such as "low" or "high"."""
    env: Variables = Field(default_factory=dict)
    """More variables for the agent."""
    mcp_servers: Annotated[dict[str, McpServer], AfterValidator(_valid_names), AfterValidator(_not_our_own)] = {}  # noqa: RUF012
    inbox: bool = False
    """Give the agent tools to leave a note in the inbox, and to ask a person there without ending its turn."""
    allow: Patterns | None = None
    """Commands to grant unasked, as in "make test" or "git log *". Each part of a compound command must be listed."""
    deny: Patterns = Field(default_factory=list)
    """Commands to refuse unasked, with any further arguments. It wins over `allow`."""


class Equipment(EquipOptions):
    """The options as a session stores them. Functions cannot be stored, so only their descriptions are."""

    tools: dict[str, Any] = Field(default_factory=dict)
    """Each tool's `ToolSpec`, already validated, by name."""
    has_on_permission: bool = False

    @property
    def asks(self) -> bool:
        """True if a policy decides what is granted. Even a confined agent must then ask for permission."""
        return self.allow is not None or self.has_on_permission

    @property
    def serves_tools(self) -> bool:
        return bool(self.tools) or self.inbox

    @property
    def secrets(self) -> dict[str, str]:
        """Returns every value that may hold a secret, in the form of variables, so that it can be masked."""
        found = dict(self.env)
        for name, server in self.mcp_servers.items():
            headers = {f"{key}_TOKEN": value.rpartition(" ")[2] for key, value in server.headers.items()}
            signed = {key: value for key, value in headers.items() if any(map(key.lower().count, _CREDENTIALS))}
            found |= {**server.env, **signed, f"{name}_URL": server.url or ""}
        return found

    @property
    def hosts(self) -> list[str]:
        """Returns the hosts of the MCP servers, which a confined session may reach."""
        urls = [urlsplit(each.url) for each in self.mcp_servers.values() if each.url]
        ports = {"http": 80, "https": 443}
        return [entry_for(url.hostname or "", url.port or ports[url.scheme], needs_port=True) for url in urls]

    @property
    def programs(self) -> list[Path]:
        return [Path(each.command) for each in self.mcp_servers.values() if each.command]

    def require_fits(self, mode: str | None) -> None:
        if mode in _MODES_THAT_NEVER_ASK and (self.asks or self.deny):
            raise SpwnError("invalid", f"with {mode} the agent asks nothing, so leave out allow, deny and onPermission")

    def given_to(self, agent: Agent) -> Agent:
        """Returns `agent` with `env` added to its definition, so that a model's key in `env` stays out of a sandbox
        too.
        """
        return agent._replace(definition=agent.definition.model_copy(update={"env": agent.definition.env | self.env}))


class ToolResult(Model):
    text: str
    is_error: bool = False
