"""The parts of the Agent Client Protocol that spwn reads.

The SDK's own models refuse an update that they do not know and lack `usage`, so these are looser on purpose.
"""

from typing import Any, Literal

from pydantic import Field

from spwn.core.models import Model


class Cost(Model):
    amount: float
    currency: str


class Update(Model):
    """`session/update`. Which fields are there depends on the kind."""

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
    meta: dict[str, Any] | None = Field(None, alias="_meta")

    @property
    def text(self) -> str:
        return (self.content.get("text") if isinstance(self.content, dict) else None) or ""

    @property
    def ends_background_work(self) -> bool:
        """Claude Code has finished speaking of its own accord, about a command that it left in the background."""
        return bool((self.meta or {}).get("_claude/origin", {}).get("kind") == "task-notification")

    @property
    def fails_the_turn(self) -> bool:
        """Codex ends a failed turn as it does any other, with the error as its reply. This is the only sign."""
        status = (self.meta or {}).get("codex", {}).get("threadStatus") or {}
        return status.get("type") == "systemError"


class Mode(Model):
    id: str


class Modes(Model):
    available_modes: list[Mode] = Field(default_factory=list)


class ConfigOption(Model):
    id: str
    category: str | None = None
    current_value: Any = None
    options: list[dict[str, Any]] = Field(default_factory=list)

    @property
    def values(self) -> list[str]:
        """Options may come in groups."""
        return [str(option["value"]) for entry in self.options for option in entry.get("options", [entry])]


class Opened(Model):
    """The answer to `session/new` and `session/load`."""

    session_id: str | None = None
    modes: Modes | None = None
    config_options: list[ConfigOption] | None = None

    def option(self, category: str) -> ConfigOption | None:
        return next((option for option in self.config_options or [] if category in (option.category, option.id)), None)


class Tuning(Model):
    """What a packet can ask of an agent, beyond its mode and model."""

    instructions: str | None = None
    """Added to its system prompt."""
    effort: str | None = None
    allowed_tools: list[str] = Field(default_factory=list)
    max_turns: int | None = None
    folders: list[str] = Field(default_factory=list)
    """That it may work in, beside its own."""
    insists: bool = True
    """An agent that offers no choice of model or effort is refused, and not used as it is."""


class TokenCount(Model):
    total_tokens: int | None = None


class Reply(Model):
    """The answer to `session/prompt`."""

    stop_reason: str = "end_turn"
    usage: TokenCount | None = None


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
