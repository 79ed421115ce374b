"""A project: the folder that holds `.spwn/`, which is as a rule the root of a git repository."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from spwn.core.checkouts import is_checkout, upwards_from
from spwn.core.errors import SpwnError
from spwn.core.home import Home

PACKET_MANIFEST = "prompt_runner_packet.md"


@dataclass(unsafe_hash=True)
class Project:
    id: str
    dir: Path = field(compare=False)
    """It changes when the folder is moved, so that the runs which are live follow it."""

    @classmethod
    def at(cls, folder: Path) -> "Project":
        """Gives the project that is known by this path, as one outside a repository is."""
        return cls(short_digest(bytes(folder)), folder)

    @classmethod
    def around(cls, folder: Path) -> "Project":
        for candidate in upwards_from(folder):
            if is_checkout(candidate) or _has_workflows(candidate):
                return cls.at(candidate)
        raise SpwnError("not-found", f"{folder} is not in a git repository: go to one, or run `git init` here")

    @property
    def own_folder(self) -> Path:
        return self.dir / ".spwn"

    @property
    def workflows(self) -> Path:
        return self.dir / ".spwn" / "workflows"


def _has_workflows(folder: Path) -> bool:
    """The workflows in `~/.spwn`, when that is `SPWN_HOME`, are for every project and do not make `~` one."""
    return (folder / ".spwn" / "workflows").is_dir() and not Home(folder / ".spwn").store.exists()


def short_digest(name: bytes) -> str:
    return hashlib.sha256(name).hexdigest()[:12]
