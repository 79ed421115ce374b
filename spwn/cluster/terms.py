"""What the coordinator and a node tell each other, and the lease that both go by."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

HEARTBEAT_SECONDS = 1
SILENCE_SECONDS = 12
"""A node that has said nothing for this long is lost."""
LEASE_SECONDS = 15
"""A node ends all of its processes this long after the last of its own words that it knows to have been heard."""
GRACE_SECONDS = 2
"""For it to end them in. Only then is its work given to another."""

NAME_LABEL = "spwn/name"


class Member(NamedTuple):
    """A node, as Ray lists it."""

    id: str
    name: str
    is_alive: bool
    slots: int
    labels: dict[str, str]


class Layout(NamedTuple):
    """What a replica's sandbox has. Each path is the coordinator's, at which the node mounts its own copy."""

    replica: str
    repository: str
    """The name of the node's cache of the project's objects."""
    project: Path
    worktree: Path
    git_dir: Path
    objects: Path
    settings: Path
    shown: Mapping[str, Path]
    """What is copied to be read, by the name of its copy."""
    read: Sequence[Path]
    """What is too large for that, and so must be the node's own."""
    beside: tuple[str, Path] | None
    """Another replica on the node, whose worktree is shown."""
    variables: Mapping[str, str]
    """The person's, as far as they hold on any machine."""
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
    layout: Layout | None
    """None for spwn's own work on the node's folders, outside any sandbox."""
    online: bool
