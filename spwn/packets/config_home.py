"""Reads the user's packet profiles and templates, which are kept in `~/.config/prompt_runner`."""

import re
from pathlib import Path
from typing import Any

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.packets import front_matter
from spwn.packets.options import AGENT_KEYS

BUILT_IN_PROFILES: dict[str, dict[str, str]] = {"simulated-default": {"provider": "simulated"}}


class ConfigHome:
    """The user's folder of profiles and templates, which all packets share."""

    def __init__(self, env: Environment) -> None:
        self.path = Path(env.get("PROMPT_RUNNER_CONFIG_HOME") or f"{env.get('HOME')}/.config/prompt_runner")
        self.templates = self.path / "templates"

    @property
    def default_profile(self) -> str:
        config = self.path / "config.md"
        fields = front_matter.read(config).fields if config.exists() else {}
        return str(fields.get("default_profile", "codex-default"))

    def profiles(self) -> list[str]:
        return sorted({*BUILT_IN_PROFILES, *(path.stem for path in (self.path / "profiles").glob("*.md"))})

    def profile_file(self, name: str) -> Path:
        return self.path / "profiles" / f"{plain_name(name, 'a profile')}.md"

    def profile(self, name: str) -> dict[str, Any] | None:
        """Returns a profile's fields, from its file or else the built-in ones, or None if there is no such profile."""
        path = self.profile_file(name)
        if not path.exists():
            return BUILT_IN_PROFILES.get(name)
        fields = front_matter.read(path).fields
        front_matter.refuse_near_misses(fields, AGENT_KEYS, path)
        return fields


def plain_name(name: str, what: str) -> str:
    """Returns `name` if it is safe as a file's name. Otherwise it raises an error that says it cannot name `what`."""
    if not re.fullmatch(r"\w[\w .-]*", name):
        raise SpwnError("invalid", f"'{name}' cannot name {what}: start with a letter or digit, and use no slash")
    return name
