"""Decides which agent a prompt gets, and with what options.

Options come from the environment, a profile, the manifest, the prompt and the command line. The later ones win.
"""

import re
from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator

from spwn.checks.contract import Several
from spwn.core.environment import Environment
from spwn.core.errors import did_you_mean
from spwn.core.models import Model

PASS_THROUGH = tuple(
    f"{name}_opts" for name in ("sdk", "adapter", "claude", "codex", "codex_thread", "amp", "cursor", "antigravity")
)
AGENT_KEYS = ("provider", "model", "permission_mode", "recovery", "timeout")

_MODES = {
    "default": "default",
    "plan": "plan",
    **dict.fromkeys(("auto", "full_auto", "accept_edits", "auto_edit", "delegate", "dont_ask"), "acceptEdits"),
    **dict.fromkeys(
        ("bypass", "yolo", "bypass_permissions", "dangerously_skip_permissions", "dangerously_allow_all"),
        "bypassPermissions",
    ),
}
_WEEK_MS = 7 * 24 * 3_600_000


class LenientModel(Model):
    """The base of the models for a packet's files, which ignore any key that they do not know."""

    model_config = ConfigDict(alias_generator=None, coerce_numbers_to_str=True)


class AgentOptions(LenientModel):
    """The options that choose a prompt's agent and configure it. `timeout` is in milliseconds."""

    provider: str | None = None
    model: str | None = None
    reasoning_effort: str | None = None
    allowed_tools: Several[str] = Field(default_factory=list)
    system_prompt: str | None = None
    append_system_prompt: str | None = None
    max_turns: int | None = Field(None, ge=1)
    timeout: float = Field(_WEEK_MS, gt=0)
    permission_mode: str | None = None
    cli_confirmation: Literal["off", "warn", "require"] = "warn"

    @field_validator("provider", "cli_confirmation", mode="before")
    @classmethod
    def _normalize_case(cls, given: Any) -> Any:
        return "off" if given is False else given.strip().lower() if isinstance(given, str) else given

    @field_validator("timeout", mode="before")
    @classmethod
    def _may_be_unbounded(cls, given: Any) -> Any:
        return _WEEK_MS if str(given).lower() in ("unbounded", "infinity", "infinite") else given

    @field_validator("permission_mode")
    @classmethod
    def _normalize_mode(cls, given: str) -> str:
        by_letters = {name.replace("_", ""): mode for name, mode in _MODES.items()}
        if mode := by_letters.get(re.sub(r"[\s_-]", "", given.lower())):
            return mode
        raise ValueError(f"there is no mode '{given}': {did_you_mean(given, list(_MODES))}")

    @property
    def agent(self) -> str | None:
        """The id of the agent that the provider or else the model implies, or None for spwn's default."""
        if self.provider or not self.model:
            return self.provider
        return "codex" if "gpt" in self.model.lower() else "amp" if "amp" in self.model.lower() else "claude"


def layered(*layers: dict[str, Any]) -> dict[str, Any]:
    """Merges layers of options, of which later ones win. A layer that changes the provider drops the earlier model."""
    merged: dict[str, Any] = {}
    for layer in layers:
        layer = {key: value for key, value in layer.items() if value is not None}
        if len({str(each["provider"]).lower() for each in (merged, layer) if "provider" in each}) > 1:
            merged.pop("model", None)
        merged |= layer
    return merged


def from_environment(env: Environment) -> dict[str, str | None]:
    return {"provider": env.get("PROMPT_RUNNER_PROVIDER"), "model": env.get("PROMPT_RUNNER_MODEL")}
