"""Applies a session's permission mode, model and equipment to a conversation, in whichever way its agent supports."""

import re
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from spwn.agents import dialects
from spwn.agents.definitions import Agent
from spwn.agents.equipment import SERVER_NAME, Equipment
from spwn.agents.protocol import ConfigOption, Opened, Request, Tuning
from spwn.agents.requests import Answer, Ask, interpret
from spwn.core.errors import SpwnError, did_you_mean

_STANDARD_MODES = ["default", "acceptEdits", "plan", "bypassPermissions"]
_OUR_TOOL = re.compile(rf"(mcp__{SERVER_NAME}__|{SERVER_NAME}_)[\w-]+|[\w-]+ \({SERVER_NAME} MCP Server\)")

Requester = Callable[..., Awaitable[object]]
"""Sends the agent a method with its parameters, adding the conversation's id."""


class Setup:
    """The permission mode, model and tuning that a session wants of its agent.

    It is applied every time that the agent starts, because no agent's initial mode asks before writing, and some agents
    forget their mode. `is_confined` is for a confined session in its own worktree, which by default does not ask for
    permission. `address` is where the agent's relay finds the server.
    """

    def __init__(
        self,
        agent: Agent,
        mode: str | None = None,
        model: str | None = None,
        tuning: Tuning | None = None,
        equipment: Equipment | None = None,
        *,
        is_confined: bool = False,
        address: str = "",
    ) -> None:
        self.agent = agent
        self.equipment = equipment or Equipment()
        self.model = model
        """The model that was asked for or, if none was, the one that the agent says it uses."""
        self.unsupported: list[str] = []
        """The names of the settings that were asked for, and that the agent does not support."""
        self.choices = mode, model
        self._adapter = dialects.adapter_of(agent)
        self._address = address
        self._is_confined = is_confined
        self._tuning = tuning or Tuning(instructions=self.equipment.system, effort=self.equipment.effort)

    @property
    def has_hook(self) -> bool:
        """True if the agent has a hook that checks each command against `deny`, whatever its mode."""
        return bool(self.equipment.deny) and self._adapter in ("claude", "codex", "simulated")

    @property
    def _asked_mode(self) -> str | None:
        return self.choices[0]

    @property
    def _never_asks(self) -> bool:
        return self._is_confined and self._asked_mode is None and not self.equipment.asks

    @property
    def _mode(self) -> str:
        may_bypass = self._never_asks and (self.has_hook or not self.equipment.deny)
        return self._asked_mode or ("bypassPermissions" if may_bypass else "acceptEdits")

    def variables(self, given: Mapping[str, str]) -> dict[str, str]:
        given = {**given, **self.agent.definition.env}
        return given | dialects.variables(self._adapter, self.equipment, self._address, given)

    def open_params(self, cwd: Path, capabilities: dict[str, Any]) -> dict[str, object]:
        """Returns the parameters of `session/new` and `session/load`, for an agent with these capabilities."""
        given: dict[str, object] = {"cwd": str(cwd), "mcpServers": self._servers(capabilities)}
        tuning = self._tuning
        appended = {"mode": "append", "content": [{"type": "text", "text": tuning.instructions}]}
        for name, value in (
            ("systemPrompt", tuning.instructions and appended),
            ("additionalDirectories", tuning.folders),
        ):
            if value and name in (capabilities.get("sessionCapabilities") or {}):
                given[name] = value
            elif value and self.equipment.system:
                raise SpwnError("invalid", f"{self.agent.name} cannot take system: put that text in the prompt")
            elif value and name not in self.unsupported:
                self.unsupported.append(name)
        # The protocol has no fields for these options, so they go in Claude Code's extension, which others ignore.
        allowed = [*tuning.allowed_tools, *[f"mcp__{SERVER_NAME}"] * self.equipment.serves_tools]
        options = {name: value for name, value in (("allowedTools", allowed), ("maxTurns", tuning.max_turns)) if value}
        options |= dialects.claude_options(self.equipment, self._address)
        claudes = {"options": options, "emitRawSDKMessages": [{"type": "result"}]}
        return {**given, "_meta": {"claudeCode": claudes, "spwn": {"hasPolicy": self.equipment.asks}}}

    async def apply(self, opened: Opened, request: Requester, *, is_a_change: bool = False) -> None:
        """Sets the model, the reasoning effort and the permission mode of a conversation that is open.

        If it `is_a_change`, an agent that lacks the default mode goes back to the one that it was opened in.
        """
        model = self.choices[1]
        if option := opened.option("model"):
            self.model = model or str(option.current_value)
        if opened.models and not option:
            self.model = model or opened.models.current_model_id
            if model:
                await request("session/set_model", modelId=model)
        else:
            await self._choose("model", option, model, request)
        await self._choose("reasoning effort", opened.option("thought_level"), self._tuning.effort, request)
        if opened.modes and (offered := [each.id for each in opened.modes.available_modes]):
            if chosen := self._own_mode(offered) or (is_a_change and opened.modes.current_mode_id):
                await request("session/set_mode", modeId=chosen)
        elif option := opened.option("mode"):
            if chosen := self._own_mode(option.values) or (is_a_change and option.current_value):
                await request("session/set_config_option", configId=option.id, value=chosen)
        elif self._mode not in _STANDARD_MODES:
            hint = did_you_mean(self._mode, _STANDARD_MODES)
            raise SpwnError("invalid", f"unknown permissionMode '{self._mode}': {hint}")

    def deciding(self, ask: Ask) -> Ask:
        """Wraps `ask` with the policy. What the policy allows is granted at once, and what it denies is marked so."""

        async def decide(request: Request) -> Answer:
            if request.kind != "permission":
                return await ask(request)
            is_granted = self._needs_no_answer(request)
            if request.command and (self.equipment.allow or self.equipment.deny):
                from spwn.agents import policy

                request.is_denied = bool(policy.why_denied(request.command, self.equipment.deny))
                is_granted |= request.tool_kind == "execute" and policy.is_allowed(
                    request.command, self.equipment.allow or []
                )
            elif request.tool_kind == "execute" and self.equipment.deny:  # the command is unknown, so it may be denied
                is_granted = False
            return interpret(request, "allow") if is_granted and not request.is_denied else await ask(request)

        return decide

    def _needs_no_answer(self, request: Request) -> bool:
        """Returns whether a request needs no answer.

        Some agents ask although their mode says not to, and some ask before they call one of the workflow's own tools.
        """
        is_by_mode = self._mode == "bypassPermissions" or (self._mode, request.tool_kind) == ("acceptEdits", "edit")
        named = _OUR_TOOL.fullmatch(request.title) if request.tool_kind == "other" and not request.command else None
        is_our_tool = named is not None and self.equipment.serves_tools
        return self._never_asks or is_our_tool or (self.agent.definition.asks_always and is_by_mode)

    def _servers(self, capabilities: dict[str, Any]) -> list[dict[str, object]]:
        servers: list[dict[str, object]] = []
        if self.equipment.serves_tools and self._adapter != "codex":  # Codex gets it through CODEX_CONFIG
            program, *arguments = dialects.relay_command(self._address, "tools")
            servers.append({"name": SERVER_NAME, "command": program, "args": arguments, "env": []})
        for name, server in self.equipment.mcp_servers.items():
            if server.command:
                servers.append(
                    {"name": name, "command": server.command, "args": server.args, "env": _pairs(server.env)}
                )
            elif (capabilities.get("mcpCapabilities") or {}).get("http"):
                servers.append({"name": name, "type": "http", "url": server.url, "headers": _pairs(server.headers)})
            else:
                raise SpwnError("invalid", f"mcpServers.{name}: {self.agent.name} takes a command, and not a url")
        return servers

    def _own_mode(self, offered: list[str]) -> str | None:
        """Returns the agent's name for the permission mode, among the modes that it has `offered`.

        If the agent lacks the mode, this raises when the mode was asked for, and returns None when it is only the
        default.
        """
        modes = self.agent.definition.modes
        if (chosen := modes.get(self._mode, self._mode)) in offered:
            return chosen
        if self._asked_mode is None:
            return None
        usable = [name for name in dict.fromkeys([*modes, *offered]) if modes.get(name, name) in offered]
        hint = did_you_mean(self._mode, usable)
        raise SpwnError("invalid", f"{self.agent.name} has no permissionMode '{self._mode}' here: {hint}")

    async def _choose(self, what: str, option: ConfigOption | None, value: str | None, request: Requester) -> None:
        """Sets a config option to `value`. If the agent cannot take it, this raises or adds `what` to `unsupported`."""
        if not value:
            return
        if option is None:
            if self._tuning.insists:
                raise SpwnError("invalid", f"{self.agent.name} offers no choice of {what}")
            self.unsupported.append(what)
            return
        try:  # a value that is not listed is tried too, since agents also accept full names
            await request("session/set_config_option", configId=option.id, value=value)
        except SpwnError as error:
            if error.code != "agent-error" or (what == "model" and value in option.values):
                raise
            if what == "model" or self._tuning.insists:
                hint = did_you_mean(value, option.values)
                raise SpwnError("invalid", f"{self.agent.name} has no {what} '{value}': {hint}") from None
            self.unsupported.append(what)  # the levels of effort that exist depend on the model


def _pairs(values: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in values.items()]
