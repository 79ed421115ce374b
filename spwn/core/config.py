"""`$SPWN_HOME/config.toml`."""

from pathlib import Path

from pydantic import Field

from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.core.models import TomlFile, parse_toml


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
    server_idle_seconds: float = Field(10 * 60, gt=0)
    atp_pause_seconds: float = Field(60 * 60, gt=0, le=2 * 60 * 60)
    env: dict[str, str] = Field(default_factory=dict)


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
