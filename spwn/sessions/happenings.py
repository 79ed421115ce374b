"""What happens to a project's sessions and runs, for the runs that listen with `spwn.on`."""

from collections import defaultdict
from collections.abc import Callable
from typing import Literal

Name = Literal[
    "session-created", "session-ready", "session-turn", "session-deleted", "status", "marked-ready", "run-ended"
]
Listener = Callable[[str, dict[str, object]], None]


class EventBus:
    def __init__(self) -> None:
        self._listeners: dict[tuple[str, Name], set[Listener]] = defaultdict(set)

    def listen(self, project: str, name: Name, listener: Listener) -> Callable[[], None]:
        """Gives the undo."""
        self._listeners[project, name].add(listener)
        return lambda: self._listeners[project, name].discard(listener)

    def emit(self, project: str, name: Name, payload: dict[str, object]) -> None:
        for listener in self._listeners.get((project, name), ()):
            listener(name, payload)
