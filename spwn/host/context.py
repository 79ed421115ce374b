"""What one attempt's calls work with."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from spwn.engine.sandbox import Sandbox
from spwn.github.client import GitHub
from spwn.http import Http
from spwn.processes import Processes
from spwn.sessions.manager import Sessions
from spwn.sessions.sponsor import Sponsor
from spwn.store.runs import RunRow
from spwn.store.state import StateTable

_FETCHES_AT_ONCE = 100  # the rest queue here, since httpx takes time in the square of its connections


@dataclass(frozen=True)
class Context:
    sponsor: Sponsor
    run: RunRow
    attempt: int
    sandbox: Sandbox
    state: StateTable
    processes: Processes
    http: Http
    github: GitHub
    sessions: Sessions
    fetches: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_FETCHES_AT_ONCE))
    held: dict[object, Callable[[], None]] = field(default_factory=dict)
    """What the attempt has registered elsewhere, each with what undoes that when it ends."""

    @property
    def folder(self) -> Path:
        return self.sponsor.project.dir
