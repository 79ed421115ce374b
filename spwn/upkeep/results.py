"""What `gc`, a backup and a restore answer with."""

from collections.abc import Callable
from typing import Literal

from typing_extensions import TypedDict

Progress = Callable[[str], None]
"""A callback that is told, on the event loop, what is being done now."""


RemovedKind = Literal["worktree", "ref", "cache", "leftover", "log", "store"]


class Removed(TypedDict):
    kind: RemovedKind
    name: str
    """A path, or a ref."""
    bytes: int


class Collected(TypedDict):
    removed: list[Removed]
    bytes: int
    notes: list[str]
    """Why each folder that has been idle for long enough has stayed."""


class BackedUp(TypedDict):
    file: str
    bytes: int
    projects: int
    sessions: int
    notes: list[str]
    """What could not be saved as it was."""


class RestoredSession(TypedDict):
    id: str
    project: str
    """The project's folder."""


class Restored(TypedDict):
    projects: int
    sessions: int
    withFiles: list[RestoredSession]
    """The sessions that have files which no commit holds."""
    notes: list[str]
    """What is held and what is missing, as the inbox says too."""
    pid: int
    """The server's, which now ends so that the next one starts from what has been restored."""
