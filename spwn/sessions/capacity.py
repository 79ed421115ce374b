"""How many agents may work, start and sit idle at once. An agent's process takes some 300 MB."""

import asyncio
import os
from collections.abc import Callable

from spwn.core.config import Settings
from spwn.core.waiting import now, wall_clock


class Place:
    """One of `max_agents`. A turn gives its place up while it is blocked, and queues for another afterwards."""

    def __init__(self, capacity: "Capacity", agent: str) -> None:
        self.agent = agent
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
        self._paused: dict[str, float] = {}
        self.queue: dict[Place, asyncio.Event] = {}
        self.working: set[Place] = set()
        self.starts = asyncio.Semaphore(max(4, os.cpu_count() or 1))

    def admit(self) -> None:
        while len(self.working) < self._settings.current.max_agents:
            place = next((place for place in self.queue if self._paused.get(place.agent, 0) <= now()), None)
            if place is None:
                return
            self.working.add(place)
            self.queue.pop(place).set()

    def pause(self, agent: str, seconds: float) -> None:
        self._paused[agent] = max(self._paused.get(agent, 0), now() + seconds)
        self._resume_in_time(agent)

    def _resume_in_time(self, agent: str) -> None:
        if (left := self._paused[agent] - now()) > 0:
            asyncio.get_running_loop().call_later(
                min(left + 0.001, wall_clock.longest_sleep), self._resume_in_time, agent
            )
        self.admit()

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
