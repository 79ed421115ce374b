"""On whose behalf a session works."""

from collections.abc import Callable
from dataclasses import dataclass

from spwn.environment import Environment
from spwn.project import Project


@dataclass(frozen=True)
class Sponsor:
    """A run, or a person at the command line. A session takes its variables from the last one to use it."""

    project: Project
    env: Environment
    log: Callable[[str, str], None]
    """Takes a level and a message."""
    workflow: str | None = None
    run: int | None = None
