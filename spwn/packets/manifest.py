"""A packet's `prompt_runner_packet.md`, over the profile that it names."""

from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.models import TomlFile, parse
from spwn.core.project import PACKET_MANIFEST
from spwn.packets import front_matter
from spwn.packets.options import AGENT_KEYS, ConfigHome, LenientModel, from_environment, layered

MOST_ITERATIONS = 20


class Repo(LenientModel):
    name: str
    path: str | None = None
    default: bool = False


class Execution(TomlFile):
    completion: Literal["verifier_owned", "agent_owned"] = "verifier_owned"
    incomplete: Literal["fail", "repeat"] = "fail"

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if (self.completion == "agent_owned") != (self.incomplete == "repeat"):
            raise ValueError("`completion: agent_owned` and `incomplete: repeat` go together")
        return self


class AgentControl(TomlFile):
    enabled: bool = True
    default_action: Literal["continue", "repeat"] = "continue"
    max_iterations: int = Field(MOST_ITERATIONS, ge=1)
    completion_verify: dict[str, Any] = Field(default_factory=dict)


class Settings(LenientModel):
    name: str
    prompt_dir: str = "prompts"
    profile: str
    prompt_template: str = "default"
    phases: dict[str, str] = Field(default_factory=dict)
    repos: list[Repo] = Field(default_factory=list)
    recovery: dict[str, Any] = Field(default_factory=dict)
    execution: Any = None
    agent_control: Any = None

    @field_validator("repos", mode="before")
    @classmethod
    def _as_a_list(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return [{**(repo if isinstance(repo, dict) else {"path": repo}), "name": name} for name, repo in given.items()]


class Manifest(NamedTuple):
    root: Path
    settings: Settings
    fields: dict[str, Any]
    """With those of the profile and the environment."""

    @classmethod
    def read(cls, path: Path, env: Environment) -> "Manifest":
        root, home = _root_of(path), ConfigHome(env)
        file = root / PACKET_MANIFEST
        own = front_matter.read(file).fields
        front_matter.refuse_near_misses(own, (*AGENT_KEYS, "profile", "repos", "execution", "agent_control"), file)
        profile = str(own.get("profile") or home.default_profile)
        fields = layered(
            from_environment(env), home.profile(profile) or {}, {"name": root.name, **own, "profile": profile}
        )
        return cls(root, parse(Settings, fields, str(file)), fields)

    @property
    def repos(self) -> dict[str, Path]:
        """In name order."""
        declared = sorted(self.settings.repos, key=lambda repo: repo.name)
        return {repo.name: (self.root / Path(repo.path or "").expanduser()).resolve() for repo in declared}

    @property
    def default_repo(self) -> str:
        flagged = [repo.name for repo in self.settings.repos if repo.default]
        return min(flagged or self.repos, default="packet")

    @property
    def folders(self) -> dict[str, Path]:
        """By every name that a prompt can use."""
        return {"packet": self.root, **self.repos}


def _root_of(path: Path) -> Path:
    root = (path.parent if path.name == PACKET_MANIFEST else path).resolve()
    if root.suffix == ".exs" or (root / "runner_config.exs").exists():
        advice = f"move its options into {PACKET_MANIFEST}, and remove it"
        raise SpwnError("invalid", f"Elixir configuration (runner_config.exs) is not supported: {advice}")
    if root.is_file() and root.suffix in (".yml", ".yaml"):
        raise SpwnError("invalid", f"{root.name}: operator workspaces are not supported: name the packet's own folder")
    if not (root / PACKET_MANIFEST).is_file():
        raise SpwnError(
            "not-found", f"{root} is not a packet, as it has no {PACKET_MANIFEST}: `spwn packet new` makes one"
        )
    return root
