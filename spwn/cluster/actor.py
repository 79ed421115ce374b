"""The one Ray actor on each node. It passes messages to and from the `Node`, and exits if its lease runs out."""

import asyncio
import os
import time
from collections import deque

from spwn import __version__
from spwn.cluster.channel import Message
from spwn.cluster.node import Node
from spwn.cluster.protocol import HEARTBEAT_SECONDS, LEASE_SECONDS
from spwn.core.errors import SpwnError
from spwn.core.limits import MB
from spwn.core.waiting import Tasks

_LARGEST_BATCH = 8 * MB


class Outbox:
    """A queue of messages that are sent to the other side in batches."""

    def __init__(self) -> None:
        self._messages: deque[Message] = deque()
        self._has_any = asyncio.Event()

    def put(self, message: Message) -> None:
        self._messages.append(message)
        self._has_any.set()

    async def take(self, seconds: float | None = None) -> list[Message]:
        timer = asyncio.get_running_loop().call_later(seconds, self._has_any.set) if seconds else None
        await self._has_any.wait()
        if timer:
            timer.cancel()
        batch, size = [], 0
        while self._messages and size < _LARGEST_BATCH:
            batch.append(message := self._messages.popleft())
            size += len(message[-1]) if isinstance(message[-1], bytes) else 0
        if not self._messages:
            self._has_any.clear()
        return batch


class Actor:
    def __init__(self) -> None:
        self._outbox = Outbox()
        self._tasks = Tasks()
        self._node: Node
        self._heard_at = 0.0

    async def version(self) -> str:
        """Returns spwn's version. The driver calls this on nodes of any release, so it must never change."""
        return __version__

    async def open(self, coordinator: str) -> tuple[str | None, str | None]:
        """Starts the `Node`. Returns its persistent id, or else None and the reason why it can take no work."""
        try:
            self._node = await Node.open(coordinator, self._outbox.put)
        except (SpwnError, OSError) as error:
            return None, str(error)
        self._heard_at = _now()
        self._tasks.start(self._hold_the_lease())
        return self._node.id, None

    async def put(self, messages: list[Message]) -> None:
        for message in messages:
            self._node.channel.receive(message)

    async def take(self, heard_at: float) -> tuple[float, list[Message]]:
        """Renews the lease, and returns this node's time and its next messages.

        `heard_at` is the time that the previous call returned. The lease counts from then, so a delayed call cannot
        extend it.
        """
        self._heard_at = max(self._heard_at, heard_at)
        messages = await self._outbox.take(HEARTBEAT_SECONDS)
        return _now(), messages

    async def _hold_the_lease(self) -> None:
        while (left := self._heard_at + LEASE_SECONDS - _now()) > 0:
            await asyncio.sleep(min(left, HEARTBEAT_SECONDS))
        os._exit(0)  # every sandbox dies with this process


def _now() -> float:
    """Returns the time by a monotonic clock that keeps running while the machine sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
