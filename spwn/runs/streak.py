"""Tells the inbox of a keep-alive run that throws at every attempt, since it never ends and so never fails."""

import asyncio
import contextlib
from collections.abc import Iterator

from spwn.core.errors import SpwnError
from spwn.store.inbox import InboxTable
from spwn.store.runs import RunRow

_FAILURES_TO_TELL = 3
_HEALTHY_AFTER_SECONDS = 10


class FailureStreak:
    def __init__(self, row: RunRow, inbox: InboxTable) -> None:
        self._row = row
        self._inbox = inbox
        self._trouble = f"failing:{row.key}"
        self._longest_seconds = 0.0

    @contextlib.contextmanager
    def attempting(self) -> Iterator[None]:
        """Wraps an attempt, and ends the streak if it lasts much longer than the failed ones.

        A healthy one never returns.
        """

        async def end_in_time() -> None:
            await asyncio.sleep(_HEALTHY_AFTER_SECONDS + 2 * self._longest_seconds)
            await self.end()

        ending = asyncio.create_task(end_in_time()) if self._row.failures and self._row.meta.get("keepAlive") else None
        try:
            yield
        finally:
            if ending:
                ending.cancel()

    async def add(self, attempt_seconds: float) -> None:
        row = self._row
        row.failures, self._longest_seconds = row.failures + 1, max(self._longest_seconds, attempt_seconds)
        if row.failures >= _FAILURES_TO_TELL:
            why = (row.error or "").partition("\n")[0]
            said = f"{row.ref} throws at every attempt: {why}. See `spwn logs {row.ref}`"
            with contextlib.suppress(SpwnError):  # the next failure tries again
                await self._inbox.report_trouble(row.project, self._trouble, said, row.key)

    async def end(self) -> None:
        if self._row.failures:
            with contextlib.suppress(SpwnError):
                await self._inbox.end_trouble(self._row.project, self._trouble)
                self._row.failures, self._longest_seconds = 0, 0
