"""The one Ray actor on each node. It passes messages to and from the `Node`, and holds that node's lease."""

import asyncio
import os
import time
from collections import deque

from spwn import __version__
from spwn.cluster.channel import Message
from spwn.cluster.node import Node
from spwn.cluster.terms import HEARTBEAT_SECONDS, LEASE_SECONDS
from spwn.core.errors import SpwnError
from spwn.core.limits import MB
from spwn.core.waiting import Tasks

_LARGEST_BATCH = 8 * MB


class Outbox:
    """Messages that wait for the call that takes them to the other side."""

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
        """Every release must keep this method as it is."""
        return __version__

    async def open(self, coordinator: str) -> tuple[str | None, str | None]:
        """Gives the node's lasting id, or else why it can take no work."""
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
        """`heard_at` is the time that the last call gave. So a call that was held up on its way renews nothing."""
        self._heard_at = max(self._heard_at, heard_at)
        messages = await self._outbox.take(HEARTBEAT_SECONDS)
        return _now(), messages

    async def _hold_the_lease(self) -> None:
        while (left := self._heard_at + LEASE_SECONDS - _now()) > 0:
            await asyncio.sleep(min(left, HEARTBEAT_SECONDS))
        os._exit(0)  # each sandbox ends with this process, and all that is in it


def _now() -> float:
    """This clock goes on while the machine sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
