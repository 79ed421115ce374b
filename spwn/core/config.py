"""`$SPWN_HOME/config.toml`."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from spwn.core import limits
from spwn.core.budgets import MachineBudget
from spwn.core.errors import SpwnError
from spwn.core.hosts import require_valid
from spwn.core.models import InputModel, TomlFile, parse, parse_toml


def _valid_host(entry: str) -> str:
    require_valid(entry)
    return entry


class Confine(InputModel):
    """What a confined session may have, beyond its worktree and the machine's tool chains."""

    network: list[Annotated[str, AfterValidator(_valid_host)]] | None = None
    """Hosts, as in `permissions.fetch`. `"*"` is any public one, and loopback needs its port: `"localhost:5432"`.
    With none given, it reaches the registries of npm, pip, cargo and Go."""
    read: list[Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]] | None = None
    """More paths to show, read-only. A relative one starts at the project."""
    env: list[str] | None = None
    """The names of more variables to pass in."""


class MachineConfine(Confine):
    model_config = TomlFile.model_config
    always: bool = False
    max_processes: int | None = Field(None, ge=8)


def _as_confine(given: object) -> object:
    """Leaves pydantic no union to try, so that a mistake in the object is named as such."""
    if isinstance(given, bool):
        return given
    try:
        return parse(Confine, given, "it is true, false or an object")
    except SpwnError as error:
        raise ValueError(error.message) from None


ConfineOption = Annotated[bool | Confine, BeforeValidator(_as_confine)]


class Config(TomlFile):
    default_agent: str | None = None
    sign_commits: bool = False
    max_agents: int = Field(8, ge=1)
    agent_idle_seconds: float = Field(60, ge=0)
    agent_silence_seconds: float = Field(30 * 60, gt=0)
    git_timeout_seconds: float = Field(5 * 60, gt=0)
    hook_timeout_seconds: float = Field(10 * 60, gt=0)
    integrate_timeout_seconds: float = Field(30 * 60, gt=0)
    usage_limit_pause_seconds: float = Field(60, ge=0)
    keep_runs_days: float = Field(30, ge=0, le=1e6)
    keep_worktrees_days: float = Field(7, ge=0, le=1e6)
    server_idle_seconds: float = Field(10 * 60, gt=0)
    atp_pause_seconds: float = Field(60 * 60, gt=0, le=2 * 60 * 60)
    env: dict[str, str] = Field(default_factory=dict)
    budget: MachineBudget | None = None
    confine: MachineConfine = Field(default_factory=MachineConfine)


class Settings:
    """Holds the last `Config` that could be read, so that a slip in the file does not fail work under way."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._loaded: bytes | None = None
        self.current = Config()

    @property
    def have_loaded(self) -> bool:
        """False while `current` is only the defaults, because the file has had a mistake since the server started."""
        return self._loaded is not None

    def reload(self) -> None:
        """Raises if the file cannot be read as settings."""
        try:
            with self._path.open("rb") as file:
                content = file.read(limits.MODULE + 1)
        except FileNotFoundError:
            content = b""
        except OSError as error:
            raise SpwnError("invalid", f"cannot read {self._path}: {error.strerror}") from None
        if content != self._loaded:
            self.current, self._loaded = parse_toml(Config, self._path) if content else Config(), content
