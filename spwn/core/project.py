"""Finds the project that a folder belongs to. A project holds `.spwn/`, and is usually the root of a git repository."""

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
    """The project's folder. It is updated when the folder is moved, so that live runs follow the move."""

    @classmethod
    def at(cls, folder: Path) -> "Project":
        """Returns a project whose id is derived from its path, which is how one outside a repository is identified."""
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
    """Tells whether `folder` has project workflows.

    Those in a `SPWN_HOME` are global, and do not make `~` a project.
    """
    return (folder / ".spwn" / "workflows").is_dir() and not Home(folder / ".spwn").store.exists()


def short_digest(name: bytes) -> str:
    return hashlib.sha256(name).hexdigest()[:12]
