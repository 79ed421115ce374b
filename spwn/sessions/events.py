"""The event bus: what happens to a project's sessions and runs, for the runs that listen with `spwn.on`."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal

from typing_extensions import TypeAliasType, TypedDict

from spwn.store.runs import RunStatus

SessionStatus = TypeAliasType(
    "SessionStatus", Literal["thinking", "blockedPermission", "blockedQuestion", "done", "error", "idle"]
)
EventName = Literal[
    "session-created",
    "session-ready",
    "session-turn",
    "session-deleted",
    "status",
    "marked-ready",
    "run-ended",
    "host-allowed",
    "inbox",
]


class SessionOwner(TypedDict):
    name: str
    key: str | None


class SessionEvent(TypedDict):
    event: str
    projectId: str
    terminalId: str
    """The session's `id`."""
    sessionId: str | None
    """The agent's own id for the conversation."""
    turnUuid: str | None
    branch: str | None
    worktree: str
    workflow: SessionOwner | None
    """Null for a session that a person made."""


class StatusEvent(TypedDict):
    terminalId: str
    """The session's `id`."""
    status: SessionStatus


class RunEndedEvent(TypedDict):
    workflow: str
    runId: str
    status: RunStatus


class HostAllowedEvent(TypedDict):
    host: str


class InboxItem(TypedDict):
    id: str
    kind: Literal["question", "post", "blocked", "stuck"]
    project: str
    """The id of the project that its run and its session are in. For a child's item, that can be another.
    It is empty for an item about the server itself."""
    run: str | None
    session: str | None
    text: str
    options: list[str]
    schema: dict[str, Any] | None
    at: int
    deadline: int | None
    cursor: str


Payload = SessionEvent | StatusEvent | RunEndedEvent | HostAllowedEvent | InboxItem
Listener = Callable[[EventName, Payload], None]


class EventBus:
    def __init__(self) -> None:
        self._listeners: dict[tuple[str, EventName], set[Listener]] = defaultdict(set)

    def listen(self, project: str, name: EventName, listener: Listener) -> Callable[[], None]:
        """Adds a listener, and gives the function that removes it."""
        self._listeners[project, name].add(listener)
        return lambda: self._listeners[project, name].discard(listener)

    def projects_listening_to(self, name: EventName) -> list[str]:
        return [project for (project, event), listeners in self._listeners.items() if event == name and listeners]

    def emit(self, project: str, name: EventName, payload: Payload) -> None:
        for listener in self._listeners.get((project, name), ()):
            listener(name, payload)
