"""The parts of the Agent Client Protocol that spwn reads.

The SDK's own models refuse an update that they do not know and lack `usage`, so these are looser on purpose.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, get_args

from pydantic import Field

from spwn.agents.edits import diff_of
from spwn.core.masking import mask_json
from spwn.core.models import Model

Adapter = Literal["claude", "codex", "gemini", "simulated", "other"]
"""The adapters that need special handling. Each is recognized by the name that it reports, not by its definition's id.
"""


def adapter_named(name: str) -> Adapter:
    return next((each for each in get_args(Adapter) if each in name.lower()), "other")


class Cost(Model):
    amount: float
    currency: str


class Update(Model):
    """One `session/update` notification. Which fields are set depends on the kind."""

    kind: str = Field(alias="sessionUpdate")
    content: Any = None
    message_id: str | None = None
    tool_call_id: str | None = None
    name: str | None = None
    title: str | None = None
    status: Any = None
    raw_input: Any = None
    raw_output: Any = None
    used: int | None = None
    cost: Cost | None = None
    current_mode_id: str | None = None
    available_commands: list[dict[str, Any]] | None = None
    severity: str | None = None
    description: str | None = None
    conversation_tokens: int | None = None
    """Added by spwn: all the tokens that the conversation has used (see `of_claudes_result`)."""
    ran_a_command: bool = False
    """Added by spwn: true if the update ends a tool call that ran a command."""
    meta: dict[str, Any] | None = Field(None, alias="_meta")

    @classmethod
    def of_claudes_result(cls, result: dict[str, Any]) -> "Update":
        """Reads the token total from Claude Code's raw result message.

        The adapter's own counts leave out subagents after a load, turns that fail, and work in the background.
        """
        kinds = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        total = sum(usage.get(kind) or 0 for usage in (result.get("modelUsage") or {}).values() for kind in kinds)
        return cls(kind="conversation_usage", conversation_tokens=total or None)

    @property
    def text(self) -> str:
        return (self.content.get("text") if isinstance(self.content, dict) else None) or ""

    @property
    def command_output(self) -> str:
        """Codex sends what a command prints only in these pieces, and not with the tool call's result."""
        return str(((self.meta or {}).get("terminal_output_delta") or {}).get("data") or "")

    @property
    def ends_background_work(self) -> bool:
        """True if Claude Code has finished reporting, unprompted, on a command that it left in the background."""
        return bool((self.meta or {}).get("_claude/origin", {}).get("kind") == "task-notification")

    @property
    def is_a_subagents(self) -> bool:
        return bool((self.meta or {}).get("claudeCode", {}).get("parentToolUseId"))

    @property
    def retracts_the_reply(self) -> bool:
        """True if the reply so far is void, because Gemini CLI's stream broke off and it is asking its model again."""
        return self.kind == "agent_thought_chunk" and bool((self.meta or {}).get("retry"))

    @property
    def fails_the_turn(self) -> bool:
        """True if Codex's turn failed. It otherwise ends the turn normally, with the error as its reply."""
        status = (self.meta or {}).get("codex", {}).get("threadStatus") or {}
        return status.get("type") == "systemError"


class Mode(Model):
    id: str


class Modes(Model):
    current_mode_id: str | None = None
    available_modes: list[Mode] = Field(default_factory=list)


class Models(Model):
    """Gemini CLI offers its models like this, and not as a config option."""

    current_model_id: str | None = None


class ConfigOption(Model):
    id: str
    category: str | None = None
    current_value: Any = None
    options: list[dict[str, Any]] = Field(default_factory=list)

    @property
    def values(self) -> list[str]:
        """Returns the option's possible values, which may be listed in groups."""
        return [str(option["value"]) for entry in self.options for option in entry.get("options", [entry])]


class Opened(Model):
    """The answer to `session/new` and `session/load`."""

    session_id: str | None = None
    modes: Modes | None = None
    models: Models | None = None
    config_options: list[ConfigOption] | None = None

    def option(self, category: str) -> ConfigOption | None:
        return next((option for option in self.config_options or [] if category in (option.category, option.id)), None)


class Tuning(Model):
    """What a packet can ask of an agent, beyond its mode and model."""

    instructions: str | None = None
    """Text to add to the agent's system prompt."""
    effort: str | None = None
    allowed_tools: list[str] = Field(default_factory=list)
    max_turns: int | None = None
    folders: list[str] = Field(default_factory=list)
    """More folders that the agent may work in."""
    insists: bool = True
    """If true, an agent that offers no choice of model or effort is refused. Otherwise its default is used."""


class Image(Model):
    type: Literal["image"] = "image"
    mime_type: str
    data: str


class Prompt(NamedTuple):
    text: str
    is_command: bool = False
    images: Sequence[Image] = ()


class TokenCount(Model):
    total_tokens: int | None = None


class Reply(Model):
    """The answer to `session/prompt`."""

    stop_reason: str = "end_turn"
    usage: TokenCount | None = None
    earlier_tokens: int = 0
    """Added by spwn: the tokens of the earlier prompts in the same turn."""
    meta: dict[str, Any] | None = Field(None, alias="_meta")

    @property
    def tokens(self) -> int | None:
        """Returns the tokens used. `usage` counts only the main agent, and the figures by model include subagents."""
        by_model = ((self.meta or {}).get("quota") or {}).get("model_usage") or []
        in_all = sum((each.get("token_count") or {}).get("totalTokens") or 0 for each in by_model)
        own = self.usage.total_tokens if self.usage else None
        return None if own is None else self.earlier_tokens + max(own, in_all)


class Choice(Model):
    id: str
    label: str
    kind: str
    description: str | None = None


class Request(Model):
    """What a blocked agent waits for, as workflows and people see it."""

    kind: Literal["permission", "question"]
    title: str
    options: list[Choice]
    command: str | None = None
    plan: str | None = None
    diff: str | None = None
    multiple: bool | None = None
    """True for a question that takes several of its options."""
    tool_kind: str | None = None
    input: Any = None
    paths: list[str] | None = None
    content: list[Any] = Field(default_factory=list, exclude=True)
    """That of the tool call, from which `diff` is made."""
    is_denied: bool = Field(False, exclude=True)
    """True if the session's `deny` list matches the command."""
    is_for_a_person: bool = Field(False, exclude=True)
    """True if the agent addressed the question to the inbox, so the workflow keeps waiting for the turn."""

    def masked(self, mask: Callable[[str], str]) -> "Request":
        """The diff is made again, since its signs would hide a secret of several lines from `mask`."""
        said = self.model_dump_json(include={"title", "command", "plan", "input", "paths"})
        diff = diff_of(json.loads(mask_json(json.dumps(self.content), mask)))
        return self.model_copy(update={**json.loads(mask_json(said, mask)), "diff": diff})

    @property
    def in_full(self) -> str:
        """The title, with the command or the plan. It goes into notifications, so an edit's diff is left out."""
        more = [each for each in (self.command, self.plan) if each and each not in self.title]
        return "\n\n".join([self.title, *more])
