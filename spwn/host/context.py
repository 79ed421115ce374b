"""What one attempt's calls work with."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field

from spwn.core.http import Http
from spwn.core.models import InputModel
from spwn.engine.sandbox import Sandbox
from spwn.github.client import GitHub
from spwn.host.journal import Journal
from spwn.host.permit import Permit
from spwn.processes import Launcher
from spwn.sessions.happenings import EventBus
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.store.inbox import InboxTable
from spwn.store.runs import RunRow
from spwn.store.state import StateTable

_FETCHES_AT_ONCE = 100  # the rest queue here, since httpx takes time in the square of its connections


class Emit(InputModel):
    workflow: str
    id: str
    event: str
    data: Any = None
    event_id: str | None = None
    source: str | None = Field(None, max_length=200)


Emitter = Callable[[Principal, Emit], Awaitable[object]]


@dataclass(frozen=True)
class Context:
    principal: Principal
    run: RunRow
    attempt: int
    sandbox: Sandbox
    journal: Journal
    state: StateTable
    inbox: InboxTable
    emit: Emitter
    happenings: EventBus
    launcher: Launcher
    http: Http
    github: GitHub
    sessions: Sessions
    permit: Permit | None
    """None for a workflow that declares no permissions, and so has them all."""
    fetches: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_FETCHES_AT_ONCE))
    held: dict[object, Callable[[], None]] = field(default_factory=dict)
    """What the attempt has registered elsewhere, each with what undoes that when it ends."""

    @property
    def parks(self) -> bool:
        """An event workflow's `main` is run again from the top at every wake."""
        return self.run.has_events

    @property
    def folder(self) -> Path:
        return self.principal.project.dir
