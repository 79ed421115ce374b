"""This module gives a conversation its permission mode, model and tuning, in whichever way its agent supports."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from spwn.agents.definitions import Agent
from spwn.agents.protocol import ConfigOption, Opened, Tuning
from spwn.core.errors import SpwnError, did_you_mean

_STANDARD_MODES = ["default", "acceptEdits", "plan", "bypassPermissions"]

Requester = Callable[..., Awaitable[object]]
"""A requester sends the agent a method with its parameters, and adds the conversation's id itself."""


class Setup:
    """A setup is the permission mode, model and tuning that a session wants of its agent.

    It is applied every time that the agent starts, because no agent's initial mode asks before writing, and some agents
    forget their mode. `is_confined` is for a confined session in a worktree of spwn's, which by default does not ask.
    """

    def __init__(
        self,
        agent: Agent,
        mode: str | None = None,
        model: str | None = None,
        tuning: Tuning | None = None,
        *,
        is_confined: bool = False,
    ) -> None:
        self.agent = agent
        self.model = model
        """This is the model that was asked for or, if none was, the one that the agent says it uses."""
        self.unheeded: list[str] = []
        """These are the names of the settings that were asked for, and that the agent does not support."""
        self._asked_mode = mode
        self._never_asks = is_confined and mode is None
        self._mode = mode or ("bypassPermissions" if is_confined else "acceptEdits")
        self._asked_model = model
        self._tuning = tuning or Tuning()

    def open_params(self, cwd: Path, capabilities: dict[str, Any]) -> dict[str, object]:
        """Returns the parameters of `session/new` and `session/load`, for an agent with these capabilities."""
        given: dict[str, object] = {"cwd": str(cwd), "mcpServers": []}
        tuning = self._tuning
        appended = {"mode": "append", "content": [{"type": "text", "text": tuning.instructions}]}
        for name, value in (
            ("systemPrompt", tuning.instructions and appended),
            ("additionalDirectories", tuning.folders),
        ):
            if value and name in (capabilities.get("sessionCapabilities") or {}):
                given[name] = value
            elif value and name not in self.unheeded:
                self.unheeded.append(name)
        # The protocol has no fields for these options, so they go in Claude Code's extension, which others ignore.
        options = {"allowedTools": tuning.allowed_tools, "maxTurns": tuning.max_turns}
        options = {name: value for name, value in options.items() if value}
        return {**given, "_meta": {"claudeCode": {"options": options, "emitRawSDKMessages": [{"type": "result"}]}}}

    async def apply(self, opened: Opened, request: Requester) -> None:
        """Sets the model, the reasoning effort and the permission mode of a conversation that has just been opened."""
        if option := opened.option("model"):
            self.model = self._asked_model or str(option.current_value)
        if opened.models and not option:
            self.model = self._asked_model or opened.models.current_model_id
            if self._asked_model:
                await request("session/set_model", modelId=self._asked_model)
        else:
            await self._choose("model", option, self._asked_model, request)
        await self._choose("reasoning effort", opened.option("thought_level"), self._tuning.effort, request)
        if opened.modes and (offered := [each.id for each in opened.modes.available_modes]):
            if chosen := self._own_mode(offered):
                await request("session/set_mode", modeId=chosen)
        elif option := opened.option("mode"):
            if chosen := self._own_mode(option.values):
                await request("session/set_config_option", configId=option.id, value=chosen)
        elif self._mode not in _STANDARD_MODES:
            hint = did_you_mean(self._mode, _STANDARD_MODES)
            raise SpwnError("invalid", f"unknown permissionMode '{self._mode}': {hint}")

    def grants(self, tool_call: dict[str, Any]) -> bool:
        """Returns whether spwn itself allows a tool call, for an agent that asks although its mode says not to."""
        is_edit = self._mode == "acceptEdits" and tool_call.get("kind") == "edit"
        is_granted = is_edit or self._mode == "bypassPermissions"
        return self._never_asks or (self.agent.definition.asks_always and is_granted)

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
        """Sets a config option to `value`. If the agent cannot take it, this raises or adds `what` to `unheeded`."""
        if not value:
            return
        if option is None:
            if self._tuning.insists:
                raise SpwnError("invalid", f"{self.agent.name} offers no choice of {what}")
            self.unheeded.append(what)
            return
        try:  # a value that is not listed is tried too, since agents also accept full names
            await request("session/set_config_option", configId=option.id, value=value)
        except SpwnError as error:
            if error.code != "agent-error" or (what == "model" and value in option.values):
                raise
            if what == "model" or self._tuning.insists:
                hint = did_you_mean(value, option.values)
                raise SpwnError("invalid", f"{self.agent.name} has no {what} '{value}': {hint}") from None
            self.unheeded.append(what)  # the levels of effort that exist depend on the model
