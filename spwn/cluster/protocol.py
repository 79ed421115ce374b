"""The messages that the coordinator and a node exchange, and the timing of a node's lease.

The lease keeps a turn from running twice at once. A node that is cut off ends its own processes, and the coordinator
waits for that before it gives the work to another.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

HEARTBEAT_SECONDS = 1
SILENCE_SECONDS = 12
"""A node that has said nothing for this long is lost."""
LEASE_SECONDS = 15
"""A node ends all of its processes this long after sending its last message that the coordinator acknowledged."""
GRACE_SECONDS = 2
"""The extra time that a node gets to end them, before its work is given to another."""

NAME_LABEL = "spwn/name"


class Member(NamedTuple):
    """A node, as Ray lists it."""

    id: str
    name: str
    is_alive: bool
    slots: int
    labels: dict[str, str]


class ReplicaLayout(NamedTuple):
    """What a replica's sandbox holds. Each path is the coordinator's, and the node mounts its own copy at that path."""

    replica: str
    repository: str
    """The name of the node's cache of the project's objects."""
    project: Path
    worktree: Path
    git_dir: Path
    objects: Path
    settings: Path
    shown: Mapping[str, Path]
    """The read-only paths that are copied to the node, by the name of each copy."""
    read: Sequence[Path]
    """The read-only paths that are too large to copy, which the node must have itself."""
    beside: tuple[str, Path] | None
    """The name and mount point of another replica on the node, whose worktree is shown read-only."""
    variables: Mapping[str, str]
    """Those of the user's variables that mean the same on any machine."""
    programs: Sequence[Path]
    home_files: Mapping[str, bytes | Path]
    own_sandbox: bool
    ports: Sequence[int]
    max_processes: int | None


class Command(NamedTuple):
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    """The variables to add to those that the node gives it."""
    stdin: bool
    mark: str
    layout: ReplicaLayout | None
    """None for spwn's own work on the node's folders, outside any sandbox."""
    online: bool
