"""How many agents may work, start and sit idle at once. An agent's process takes some 300 MB."""

import asyncio
import os
from collections.abc import Callable

from spwn.config import Settings


class Place:
    """One of `max_agents`. A turn gives its place up while it is blocked, and queues for another afterwards."""

    def __init__(self, capacity: "Capacity") -> None:
        self._capacity = capacity

    async def take(self) -> None:
        granted = self._capacity.queue[self] = asyncio.Event()
        self._capacity.admit()
        await granted.wait()

    def leave(self) -> None:
        if waiting := self._capacity.queue.pop(self, None):
            waiting.set()
        self._capacity.working.discard(self)
        self._capacity.admit()


class Capacity:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._idle: dict[Callable[[], None], asyncio.TimerHandle] = {}
        self.queue: dict[Place, asyncio.Event] = {}
        self.working: set[Place] = set()
        self.starts = asyncio.Semaphore(max(4, os.cpu_count() or 1))

    def admit(self) -> None:
        while self.queue and len(self.working) < self._settings.current.max_agents:
            place = next(iter(self.queue))
            self.working.add(place)
            self.queue.pop(place).set()

    def rest(self, close: Callable[[], None]) -> None:
        """Calls `close` once its agent has been idle for long, or is the longest idle of too many."""
        self.wake(close)
        config = self._settings.current
        self._idle[close] = asyncio.get_running_loop().call_later(config.agent_idle_seconds, self._retire, close)
        if len(self._idle) > config.max_agents:
            self._retire(next(iter(self._idle)))

    def wake(self, close: Callable[[], None]) -> None:
        if timer := self._idle.pop(close, None):
            timer.cancel()

    def _retire(self, close: Callable[[], None]) -> None:
        self.wake(close)
        close()
