"""The machine-wide settings in `$SPWN_HOME/config.toml`: their schema, and reloading them while the server runs."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from spwn.core import limits
from spwn.core.budgets import MachineBudget
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.hosts import require_valid
from spwn.core.masking import Masks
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
    """Validates the `confine` option by hand, since pydantic would report a mistake once for each side of the union."""
    if isinstance(given, bool):
        return given
    try:
        return parse(Confine, given, "it is true, false or an object")
    except SpwnError as error:
        raise ValueError(error.message) from None


ConfineOption = Annotated[bool | Confine, BeforeValidator(_as_confine)]


ItemKind = Literal["question", "post", "blocked", "stuck"]


def _as_urls(given: object) -> list[str]:
    """Validates `notify.urls` by hand, since the URLs hold credentials and pydantic's own errors quote their input."""
    urls = given if isinstance(given, list) else [given]
    if not all(isinstance(url, str) and url.strip() for url in urls):
        raise ValueError('it is a list of URLs, such as ["ntfys://ntfy.sh/TOPIC"]')
    return [str(url).strip() for url in urls]


def _as_heartbeat(given: object) -> str:
    """Validates `notify.heartbeat` by hand, for the same reason as `_as_urls`."""
    if not (isinstance(given, str) and given.strip().lower().startswith(("http://", "https://"))):
        raise ValueError("it is one URL, which starts with https:// or http://")
    return given.strip()


def _as_kinds(given: object) -> list[str]:
    kinds, known = [str(kind) for kind in (given if isinstance(given, list) else [given])], list(get_args(ItemKind))
    for kind in kinds:
        if kind not in known:
            raise ValueError(f"one of them is no kind of inbox item: {did_you_mean(kind, known)}")
    return kinds


class Notify(TomlFile):
    urls: Annotated[list[str], BeforeValidator(_as_urls)] = Field(default_factory=list, repr=False)
    kinds: Annotated[list[str], BeforeValidator(_as_kinds)] = Field(list(get_args(ItemKind)))
    heartbeat: Annotated[str, BeforeValidator(_as_heartbeat)] | None = Field(None, repr=False)

    @property
    def masks(self) -> Masks:
        return dict.fromkeys(filter(None, [*self.urls, self.heartbeat]), "***notify***")


class Webhooks(TomlFile):
    port: int | None = Field(None, ge=1, le=65535)


def as_address(given: str) -> str:
    host, _, port = given.strip().rpartition(":")
    if not (re.fullmatch(r"[\w.-]+", host) and port.isascii() and port.isdigit() and 0 < int(port) < 65536):
        raise ValueError("it is HOST:PORT, such as 10.0.0.5:6479, with the port of Ray's head and no scheme")
    return given.strip().lower()


class ClusterSettings(TomlFile):
    address: Annotated[str, AfterValidator(as_address)] | None = None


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
    cluster: ClusterSettings = Field(default_factory=ClusterSettings)
    confine: MachineConfine = Field(default_factory=MachineConfine)
    notify: Notify = Field(default_factory=Notify)
    webhooks: Webhooks = Field(default_factory=Webhooks)


class Settings:
    """Holds the last valid `Config`, so that a typo in the file does not break work that is already running."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._loaded: bytes | None = None
        self.current = Config()
        self.listeners: list[Callable[[], None]] = []
        """Callbacks that are called whenever `current` changes."""

    @property
    def have_loaded(self) -> bool:
        """False while `current` is only the defaults, because the file has had a mistake since the server started."""
        return self._loaded is not None

    def reload(self) -> None:
        """Reads the file again if it has changed. If it is invalid, raises `invalid` and leaves `current` as it was."""
        try:
            with self._path.open("rb") as file:
                content = file.read(limits.MODULE + 1)
        except FileNotFoundError:
            content = b""
        except OSError as error:
            raise SpwnError("invalid", f"cannot read {self._path}: {error.strerror}") from None
        if content != self._loaded:
            self.current, self._loaded = parse_toml(Config, self._path) if content else Config(), content
            for listener in self.listeners:
                listener()
