"""Reports each change of one session's status, and keeps an inbox item open while its agent is blocked."""

from spwn.agents.protocol import Request
from spwn.sessions.events import SessionStatus
from spwn.sessions.notifier import Notifier
from spwn.store.sessions import SessionRow


class Reporter:
    def __init__(self, row: SessionRow, notifier: Notifier, status: SessionStatus) -> None:
        self.inbox_item: str | None = None
        """The id of the item for the request that blocks the agent."""
        self._row = row
        self._notifier = notifier
        self._status = status
        self._request: Request | None = None

    def report(self, status: SessionStatus, request: Request | None, run: int | None) -> None:
        self._notifier.note_change(self._row)
        if request is not self._request:
            self._request = request
            if self.inbox_item:
                self._notifier.close_inbox_item(self.inbox_item)
            self.inbox_item = self._notifier.open_inbox_item(self._row, request, run) if request else None
        if status != self._status:
            self._status = status
            self._notifier.emit_status(self._row, status)
