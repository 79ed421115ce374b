"""Delivers one recipient's pending inbox items, retrying with backoff for as long as it cannot be reached."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Protocol

from spwn.core.errors import SpwnError
from spwn.core.waiting import Signal
from spwn.store.deliveries import DeliveryTable
from spwn.store.inbox import InboxTable, Item

# Wait for a burst of items to finish, so that the unwanted ones are dropped in one write.
_GATHER_SECONDS = 0.05
_FIRST_PAUSE, _LONGEST_PAUSE, _PAUSE_FOR_A_NEW_ITEM = 1, 600, 10
_STORE_RETRY_SECONDS = 1
_BATCH = 500


class Recipient(Protocol):
    @property
    def id(self) -> str: ...

    def wants(self, item: Item) -> bool: ...

    async def deliver(self, item: Item) -> None:
        """Delivers one item. Raises `SpwnError` if it should be retried."""

    async def note_failure(self, error: SpwnError, failures: int) -> None:
        """Reports a failed delivery. `failures` is how many there have been in a row."""


def pause_after(failures: int) -> float:
    """Gives the seconds to wait after that many failures in a row."""
    return float(min(_FIRST_PAUSE << min(failures - 1, 20), _LONGEST_PAUSE))


class Outbox:
    """The delivery queue of one recipient. One that is down neither delays the others nor causes them duplicates."""

    def __init__(self, recipient: Recipient, deliveries: DeliveryTable, inbox: InboxTable) -> None:
        self.recipient = recipient
        self._deliveries = deliveries
        self._inbox = inbox
        self._work: asyncio.Task[None] | None = None
        self._woken = Signal()
        self._is_closing = False

    @property
    def is_working(self) -> bool:
        return self._work is not None and not self._work.done()

    def wake(self) -> None:
        """Says that there may be more to deliver."""
        self._woken.notify()
        if not (self.is_working or self._is_closing) and self._deliveries.pending(self.recipient.id, 1):
            self._work = asyncio.create_task(self._deliver_all())

    async def close(self, seconds: float) -> None:
        """Goes on delivering until the first failure, for `seconds` at most. The rest is left to the next server."""
        self.wake()
        self._is_closing = True
        if self._work:
            await asyncio.wait([self._work], timeout=seconds)
            self._work.cancel()
            await asyncio.wait([self._work])

    async def _deliver_all(self) -> None:
        await asyncio.sleep(_GATHER_SECONDS)
        while pending := self._deliveries.pending(self.recipient.id, _BATCH):
            try:
                await self._deliver(pending)
            except Exception as error:
                await self._back_off(SpwnError.of(error))
                if self._is_closing:
                    return

    async def _deliver(self, pending: list[Item]) -> None:
        recipient = self.recipient.id
        if unwanted := [item.key for item in pending if not self.recipient.wants(item)]:
            await self._deliveries.drop(recipient, unwanted)
        for number in (item.key for item in pending if item.key not in unwanted):
            try:
                # Read the item again, since it may have been answered meanwhile.
                if item := self._inbox.with_number(number):
                    await self.recipient.deliver(item)
            except Exception:
                await self._deliveries.note_failure(recipient, number)
                raise
            await _until_stored(self._deliveries.note_delivery, recipient, number)

    async def _back_off(self, error: SpwnError) -> None:
        """Waits before the next try.

        A new item shortens the wait, as the service may have refused only the last one.
        """
        failures, woken = max(self._deliveries.failures(self.recipient.id), 1), self._woken.changed()
        with contextlib.suppress(SpwnError):
            await self.recipient.note_failure(error, failures)
        loop, pause = asyncio.get_running_loop(), pause_after(failures)
        began = loop.time()
        while not self._is_closing and (left := began + pause - loop.time()) > 0:
            if (await asyncio.wait([woken], timeout=left))[0]:
                woken, pause = self._woken.changed(), min(pause, _PAUSE_FOR_A_NEW_ITEM)
        woken.cancel()


async def _until_stored(write: Callable[[str, int], Awaitable[object]], recipient: str, item: int) -> None:
    """Retries `write` until the store takes it, since a delivery that is not recorded would be sent again."""
    while True:
        with contextlib.suppress(SpwnError):
            await write(recipient, item)
            return
        await asyncio.sleep(_STORE_RETRY_SECONDS)
