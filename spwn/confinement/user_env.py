"""Finds the user's home, PATH and configuration folders from the variables that they started a session with.

The server's own environment may be different, so it is not consulted.
"""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from spwn.confinement.layout import is_within
from spwn.core.errors import SpwnError
from spwn.core.files import read_text_file, real_path

_SHARED_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm", "/opt", "/etc", "/run", "/proc", "/sys", "/srv", "/mnt", "/home")


class UserEnv:
    def __init__(self, variables: Mapping[str, str], project: Path) -> None:
        self.variables = variables
        self.project = real_path(project)
        self.home = Path(variables.get("HOME") or Path.home())

    @cached_property
    def path(self) -> list[str]:
        """The absolute entries of PATH. In a sandbox, a relative one would lead into the worktree."""
        return [folder for folder in dict.fromkeys(self.variables.get("PATH", "").split(":")) if folder.startswith("/")]

    @property
    def config(self) -> Path:
        return self.place("XDG_CONFIG_HOME", "~/.config")

    def place(self, variable: str, default: str | Path) -> Path:
        """Returns the path in `variable`, or else `default`, in which `~/.local/share` stands for XDG_DATA_HOME."""
        if data := self.variables.get("XDG_DATA_HOME"):
            default = str(default).replace("~/.local/share", data)
        return self.expand(self.variables.get(variable) or str(default))

    def expand(self, path: str) -> Path:
        return self.home / path.removeprefix("~/")

    def is_shared(self, real: str) -> bool:
        """Returns whether a folder holds unrelated things, as a home or `/opt` does, and so must not be shown whole."""
        return any(is_within(each, real) for each in self._shared)

    @cached_property
    def _shared(self) -> list[str]:
        own = (self.project, self.home / ".local/share", self.config, self.home, self.place("TMPDIR", "/tmp"))
        return [*_SHARED_FOLDERS, *(str(real_path(each)) for each in own)]


def text_of(path: Path) -> str:
    """Reads a tool's settings file. An unreadable one counts as empty: reporting that is the tool's own job."""
    try:
        return read_text_file(path)
    except SpwnError:
        return ""
