"""Reads a packet's manifest, `prompt_runner_packet.md`, with the defaults from its profile."""

from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.files import expand_home
from spwn.core.models import TomlFile, parse
from spwn.core.project import PACKET_MANIFEST
from spwn.packets import front_matter
from spwn.packets.config_home import ConfigHome
from spwn.packets.options import AGENT_KEYS, LenientModel, from_environment, layered

MOST_ITERATIONS = 20


class Repo(LenientModel):
    name: str
    path: str | None = None
    default: bool = False


class Execution(TomlFile):
    """The `execution` key says whether the contract or the agent decides that a prompt is complete."""

    completion: Literal["verifier_owned", "agent_owned"] = "verifier_owned"
    incomplete: Literal["fail", "repeat"] = "fail"

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if (self.completion == "agent_owned") != (self.incomplete == "repeat"):
            raise ValueError("`completion: agent_owned` and `incomplete: repeat` go together")
        return self


class AgentControl(TomlFile):
    """The `agent_control` key lets an agent repeat a prompt, or finish the whole packet."""

    enabled: bool = True
    default_action: Literal["continue", "repeat"] = "continue"
    max_iterations: int = Field(MOST_ITERATIONS, ge=1)
    completion_verify: dict[str, Any] = Field(default_factory=dict)


class Settings(LenientModel):
    """The manifest's keys other than its agent options.

    `execution` and `agent_control` are validated later, by `Packet`, so that `lint` can list their faults with others.
    """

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
    """A packet's folder with its parsed settings."""

    root: Path
    settings: Settings
    fields: dict[str, Any]
    """The manifest's raw fields, over those of the profile and the environment."""

    @classmethod
    def read(cls, path: Path, env: Environment) -> "Manifest":
        """Reads the manifest of the packet at `path`, which is its folder or the manifest itself."""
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
        """The absolute folder of each declared repo, in name order."""
        declared = sorted(self.settings.repos, key=lambda repo: repo.name)
        return {repo.name: (self.root / expand_home(repo.path or "")).resolve() for repo in declared}

    @property
    def default_repo(self) -> str:
        """The repo for prompts with no targets: the one marked default, the first by name, or `packet`."""
        flagged = [repo.name for repo in self.settings.repos if repo.default]
        return min(flagged or self.repos, default="packet")

    @property
    def folders(self) -> dict[str, Path]:
        """The folder for each name that a prompt can use: the repos, and `packet` for the packet's own."""
        return {"packet": self.root, **self.repos}


def _root_of(path: Path) -> Path:
    """Returns the packet's folder, and raises if `path` is not a packet of a supported kind."""
    root = (path.parent if path.name == PACKET_MANIFEST else path).resolve()
    if root.suffix == ".exs" or (root / "runner_config.exs").exists():
        advice = f"move its options into {PACKET_MANIFEST}, and remove it"
        raise SpwnError("invalid", f"Elixir configuration (runner_config.exs) is not supported: {advice}")
    if root.is_file() and root.suffix in (".yml", ".yaml"):
        raise SpwnError(
            "invalid",
            f"{root.name}: workspace manifests are not supported: name the packet, and --workspace",
        )
    if not (root / PACKET_MANIFEST).is_file():
        raise SpwnError(
            "not-found", f"{root} is not a packet, as it has no {PACKET_MANIFEST}: `spwn packet new` makes one"
        )
    return root
