"""Where the person who started a session keeps their things, as their variables tell it."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from spwn.confinement.layout import is_within
from spwn.core.errors import SpwnError
from spwn.core.files import read_text_file, real_path

_EVERYBODYS = ("/tmp", "/var/tmp", "/dev/shm", "/opt", "/etc", "/run", "/proc", "/sys", "/srv", "/mnt", "/home")


class Person:
    def __init__(self, variables: Mapping[str, str], project: Path) -> None:
        self.variables = variables
        self.project = real_path(project)
        self.home = Path(variables.get("HOME") or Path.home())

    @cached_property
    def path(self) -> list[str]:
        """A relative entry is left out: inside, it leads into the worktree."""
        return [folder for folder in dict.fromkeys(self.variables.get("PATH", "").split(":")) if folder.startswith("/")]

    @property
    def config(self) -> Path:
        return self.place("XDG_CONFIG_HOME", "~/.config")

    def place(self, variable: str, default: str | Path) -> Path:
        """The path in a variable, or else the default, in which `~/.local/share` stands for XDG_DATA_HOME."""
        if data := self.variables.get("XDG_DATA_HOME"):
            default = str(default).replace("~/.local/share", data)
        return self.expand(self.variables.get(variable) or str(default))

    def expand(self, path: str) -> Path:
        return self.home / path.removeprefix("~/")

    def is_shared(self, real: str) -> bool:
        """Tells whether a folder is one that all sorts of things are kept in, whatever it holds just now."""
        return any(is_within(each, real) for each in self._shared)

    @cached_property
    def _shared(self) -> list[str]:
        own = (self.project, self.home / ".local/share", self.config, self.home, self.place("TMPDIR", "/tmp"))
        return [*_EVERYBODYS, *(str(real_path(each)) for each in own)]


def text_of(path: Path) -> str:
    """A settings file that cannot be read counts as empty: its own tool is the one to complain of it."""
    try:
        return read_text_file(path)
    except SpwnError:
        return ""
