"""Keeps an outbox for each recipient that the settings name, and wakes them when the inbox has a new item.

What each is owed is in the store, where a trigger puts it in the same transaction as the item. So no crash loses one.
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
    def are_owed(self) -> bool:
        return any(outbox.is_working for outbox in self._outboxes)

    def start(self) -> None:
        self._settings.listeners.append(self._follow_settings)
        self._inbox.listeners.append(self._note_new_items)
        self._follow_settings()

    async def close(self) -> None:
        """A server that ends just after an item has come still sends it, unless the service is down."""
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
        """Until the settings have loaded, the store's recipients stay as they are, and so does what they are owed."""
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
