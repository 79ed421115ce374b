"""Limits how many agents may work, start and sit idle at once. An agent's process takes some 300 MB."""

import asyncio
import itertools
import math
import os
from collections import Counter
from collections.abc import Callable

from spwn.core.config import Settings
from spwn.core.waiting import Tasks, now, now_ms, wall_clock
from spwn.store.pauses import PauseTable


class Slot:
    """A turn's claim on one of the `max_agents` slots. A blocked turn releases its slot, and later queues again."""

    def __init__(self, capacity: "Capacity", agent: str, run: int | None) -> None:
        self.agent = agent
        self.run = run
        """The run that the turn belongs to, or None for a person's turn."""
        self._capacity = capacity

    async def acquire(self) -> None:
        granted = self._capacity.queue[self] = asyncio.Event()
        self._capacity.admit()
        await granted.wait()

    def release(self) -> None:
        """Releases the slot, or ends the wait for it."""
        if waiting := self._capacity.queue.pop(self, None):
            waiting.set()
        self._capacity.working.discard(self)
        self._capacity.admit()


class Capacity:
    def __init__(self, settings: Settings, pauses: PauseTable, tasks: Tasks) -> None:
        self._settings = settings
        self._pauses = pauses
        self._tasks = tasks
        self._served: dict[int | None, int] = {}
        """The sequence number of each run's latest grant, for taking runs in round-robin order."""
        self._grants = itertools.count(1)
        self._idle: dict[Callable[[], None], asyncio.TimerHandle] = {}
        self._paused_until = {agent: until / 1000 for agent, until in pauses.after(now_ms()).items()}
        self.queue: dict[Slot, asyncio.Event] = {}
        self.working: set[Slot] = set()
        self.starts = asyncio.Semaphore(max(4, os.cpu_count() or 1))
        for agent in self._paused_until:
            self._resume_in_time(agent)

    @property
    def silence_seconds(self) -> float:
        """How long an agent may send nothing before its turn is ended."""
        return self._settings.current.agent_silence_seconds

    def admit(self) -> None:
        """Grants the free slots, passing over agents that are paused."""
        while len(self.working) < self._settings.current.max_agents and (slot := self._next_in_line()):
            self.working.add(slot)
            self.queue.pop(slot).set()
            self._served[slot.run] = next(self._grants)
        if not self.queue:
            self._served = {slot.run: self._served[slot.run] for slot in self.working}

    def pause(self, agent: str, resets_at: float | None) -> float:
        """Holds an agent's turns back until its usage limit resets, and returns that time in seconds since 1970."""
        default = now() + self._settings.current.usage_limit_pause_seconds
        until = resets_at if resets_at and resets_at > now() else default
        self._paused_until[agent] = max(self._paused_until.get(agent, 0), until)
        self._tasks.start(self._pauses.save(agent, math.ceil(self._paused_until[agent] * 1000)))
        self._resume_in_time(agent)
        return until

    def paused_until(self, agent: str) -> float | None:
        return until if (until := self._paused_until.get(agent, 0)) > now() else None

    def mark_idle(self, close: Callable[[], None]) -> None:
        """Calls `close` after the idle timeout, or sooner if too many agents are idle and this one is the oldest."""
        self.mark_active(close)
        config = self._settings.current
        self._idle[close] = asyncio.get_running_loop().call_later(config.agent_idle_seconds, self._retire, close)
        if len(self._idle) > config.max_agents:
            self._retire(next(iter(self._idle)))

    def mark_active(self, close: Callable[[], None]) -> None:
        if timer := self._idle.pop(close, None):
            timer.cancel()

    def _next_in_line(self) -> Slot | None:
        """Picks the next turn: a person's, then that of the run with the fewest slots, then the run served
        longest ago.
        """
        held, at = Counter(slot.run for slot in self.working), now()
        return min(
            (slot for slot in self.queue if self._paused_until.get(slot.agent, 0) <= at),
            key=lambda slot: (slot.run is not None, held[slot.run], self._served.get(slot.run, 0)),
            default=None,
        )

    def _resume_in_time(self, agent: str) -> None:
        if (left := self._paused_until[agent] - now()) > 0:
            asyncio.get_running_loop().call_later(
                min(left + 0.001, wall_clock.longest_sleep), self._resume_in_time, agent
            )
        self.admit()

    def _retire(self, close: Callable[[], None]) -> None:
        self.mark_active(close)
        close()
