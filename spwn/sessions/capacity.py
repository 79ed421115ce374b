"""Limits how many agents may work, start and sit idle at once. An agent's process takes some 300 MB."""

import asyncio
import os
from collections.abc import Callable

from spwn.core.config import Settings
from spwn.core.waiting import now, wall_clock


class Slot:
    """A turn needs one of the `max_agents` slots. It releases its slot while it is blocked, and then queues again."""

    def __init__(self, capacity: "Capacity", agent: str) -> None:
        self.agent = agent
        self._capacity = capacity

    async def acquire(self) -> None:
        granted = self._capacity.queue[self] = asyncio.Event()
        self._capacity.admit()
        await granted.wait()

    def release(self) -> None:
        """Gives the slot up, or ends the wait for it."""
        if waiting := self._capacity.queue.pop(self, None):
            waiting.set()
        self._capacity.working.discard(self)
        self._capacity.admit()


class Capacity:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._idle: dict[Callable[[], None], asyncio.TimerHandle] = {}
        self._paused_until: dict[str, float] = {}
        self.queue: dict[Slot, asyncio.Event] = {}
        self.working: set[Slot] = set()
        self.starts = asyncio.Semaphore(max(4, os.cpu_count() or 1))

    @property
    def silence_seconds(self) -> float:
        """How long a turn may hold a slot without a word from its agent."""
        return self._settings.current.agent_silence_seconds

    def admit(self) -> None:
        """Grants the free slots to the turns that have waited longest, passing over agents that are paused."""
        while len(self.working) < self._settings.current.max_agents:
            slot = next((slot for slot in self.queue if self._paused_until.get(slot.agent, 0) <= now()), None)
            if slot is None:
                return
            self.working.add(slot)
            self.queue.pop(slot).set()

    def pause(self, agent: str, resets_at: float | None) -> float:
        """Holds an agent's turns back until its usage limit resets, and gives that time in seconds since 1970."""
        default = now() + self._settings.current.usage_limit_pause_seconds
        until = resets_at if resets_at and resets_at > now() else default
        self._paused_until[agent] = max(self._paused_until.get(agent, 0), until)
        self._resume_in_time(agent)
        return until

    def mark_idle(self, close: Callable[[], None]) -> None:
        """Calls `close` once its agent has been idle for long, or is the longest idle of too many."""
        self.mark_active(close)
        config = self._settings.current
        self._idle[close] = asyncio.get_running_loop().call_later(config.agent_idle_seconds, self._retire, close)
        if len(self._idle) > config.max_agents:
            self._retire(next(iter(self._idle)))

    def mark_active(self, close: Callable[[], None]) -> None:
        if timer := self._idle.pop(close, None):
            timer.cancel()

    def _resume_in_time(self, agent: str) -> None:
        if (left := self._paused_until[agent] - now()) > 0:
            asyncio.get_running_loop().call_later(
                min(left + 0.001, wall_clock.longest_sleep), self._resume_in_time, agent
            )
        self.admit()

    def _retire(self, close: Callable[[], None]) -> None:
        self.mark_active(close)
        close()
