"""Passes each new inbox item to the runs that listen with `spwn.on("inbox")`."""

from spwn.runs.views import RunViews
from spwn.sessions.events import EventBus
from spwn.store.inbox import MACHINE, InboxTable
from spwn.store.runs import RunTable


class InboxEvents:
    def __init__(self, inbox: InboxTable, runs: RunTable, views: RunViews, bus: EventBus) -> None:
        self._inbox = inbox
        self._runs = runs
        self._views = views
        self._bus = bus
        self._last = inbox.last_number()

    def start(self) -> None:
        self._inbox.listeners.append(self._emit_new_items)

    def _emit_new_items(self) -> None:
        """Emits each new item to the listening runs of every project whose inbox shows it."""
        for item in self._inbox.newer_than(self._last):
            self._last = item.key
            if item.is_from_handler or not (listening := self._bus.projects_listening_to("inbox")):
                continue
            row = self._runs.get(item.run) if item.run else None
            for project in listening:
                if item.project in (project, MACHINE) or (row and row.origin == project):
                    self._bus.emit(project, "inbox", self._views.item(item))
