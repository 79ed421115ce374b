"""Keeps an outbox for each recipient in the settings, and wakes the outboxes when the inbox has a new item.

Pending deliveries are rows in the store. A trigger adds them in the same transaction as the item, so a crash loses
none.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from spwn.core.config import Settings
from spwn.core.errors import SpwnError
from spwn.core.waiting import Tasks
from spwn.notify.outbox import Outbox, Recipient
from spwn.notify.sender import Address, addresses_in
from spwn.store.deliveries import DeliveryTable
from spwn.store.inbox import InboxTable

_CLOSING_SECONDS = 8


class Notifications:
    def __init__(
        self,
        settings: Settings,
        deliveries: DeliveryTable,
        inbox: InboxTable,
        hooks: Recipient,
        service_at: Callable[[Address], Recipient],
    ) -> None:
        self._settings = settings
        self._deliveries = deliveries
        self._inbox = inbox
        self._service_at = service_at
        self._for_hooks = Outbox(hooks, deliveries, inbox)
        self._by_address: dict[str, Outbox] = {}
        self._tasks = Tasks()

    @property
    def has_pending(self) -> bool:
        return any(outbox.is_working for outbox in self._outboxes)

    def start(self) -> None:
        self._settings.listeners.append(self._follow_settings)
        self._inbox.listeners.append(self._note_new_items)
        self._follow_settings()

    async def close(self) -> None:
        """Gives pending notifications a few seconds to go out, so that an item posted just before shutdown is still
        sent.
        """
        await self._tasks.finish()
        await asyncio.gather(*(outbox.close(_CLOSING_SECONDS) for outbox in self._outboxes))

    @property
    def _outboxes(self) -> list[Outbox]:
        return [self._for_hooks, *self._by_address.values()]

    def _note_new_items(self) -> None:
        with contextlib.suppress(SpwnError):  # the last settings that could be read stay in force
            self._settings.reload()
        self._follow_settings()

    def _wake(self) -> None:
        for outbox in self._outboxes:
            outbox.wake()

    def _follow_settings(self) -> None:
        """Creates and closes outboxes to match the settings.

        While the settings have never loaded, the store's recipients and their pending deliveries are left alone.
        """
        config = self._settings.current
        services = {address.id: self._service_at(address) for address in addresses_in(config)}
        for key in self._by_address.keys() - services.keys():
            self._tasks.start(self._by_address.pop(key).close(0))
        for key, service in services.items():
            self._by_address.setdefault(key, Outbox(service, self._deliveries, self._inbox)).recipient = service
        if self._settings.have_loaded and self._deliveries.recipients() != services.keys():
            self._tasks.start(self._wake_after(self._deliveries.set_recipients(list(services), config.notify.kinds)))
        self._wake()

    async def _wake_after(self, write: Awaitable[None]) -> None:
        await write
        self._wake()
