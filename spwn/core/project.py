"""A project: the folder that holds `.spwn/`, which is as a rule the root of a git repository."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from spwn.core.errors import SpwnError

PACKET_MANIFEST = "prompt_runner_packet.md"


class Project(NamedTuple):
    id: str
    dir: Path

    @classmethod
    def at(cls, folder: Path) -> "Project":
        return cls(hashlib.sha256(bytes(folder)).hexdigest()[:12], folder)

    @classmethod
    def around(cls, folder: Path) -> "Project":
        for candidate in (folder, *folder.parents):
            if (candidate / ".spwn" / "workflows").is_dir() or (candidate / ".git").exists():
                return cls.at(candidate)
        raise SpwnError("not-found", f"{folder} is not in a git repository: go to one, or run `git init` here")

    @property
    def workflows(self) -> Path:
        return self.dir / ".spwn" / "workflows"
