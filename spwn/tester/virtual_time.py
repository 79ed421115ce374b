"""An event loop whose clock stands still until a test moves it, and then jumps from one timer to the next.

It jumps only when nothing is busy: no thread, no child process, no sandbox and no write to the store.
"""

import asyncio
import selectors
import time
from collections.abc import Callable
from typing import Any

_POLL_SECONDS = 0.002
# After being busy for this long, the clock runs in real time, so that a hung command still times out.
_PATIENCE_SECONDS = 1


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self.others_are_busy: Callable[[], bool] = lambda: False
        self.hand_over: Callable[[], object] = lambda: None
        """Called before each wait, to let the sandboxes' threads run.

        Taking turns is faster than competing for the GIL.
        """
        self._now = 0.0
        self._jobs: set[asyncio.Future[Any]] = set()
        self._children: list[asyncio.SubprocessTransport] = []
        self._idle_waiters: list[asyncio.Future[float | None]] = []
        self._busy_since: float | None = None
        super().__init__(_Selector(self._select))
        # A float that counts a year of seconds is not exact to the nanosecond.
        self._clock_resolution = 1e-4

    def time(self) -> float:
        return self._now

    async def run_for(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        """Advances the clock by `seconds`, or less if `until` becomes true. The loop is idle when this returns."""
        end = self._now + seconds
        while True:
            self._idle_waiters.append(idle := self.create_future())
            next_timer = await idle
            if until() or self._now >= end:
                return
            self._now = end if next_timer is None else min(self._now + next_timer, end)

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        self._jobs.add(job := super().run_in_executor(executor, func, *args))
        job.add_done_callback(self._jobs.discard)
        return job

    async def subprocess_exec(self, *args: Any, **kwargs: Any) -> Any:
        transport, protocol = await super().subprocess_exec(*args, **kwargs)
        self._children.append(transport)
        return transport, protocol

    def _select(self, poll: Callable[[float | None], Any], next_timer: float | None) -> Any:
        """Replaces the selector's wait: when nothing is busy, wakes `run_for` to move the clock instead of sleeping.

        It checks who is busy before it polls, because a thread posts its last message before it becomes idle.
        """
        if next_timer == 0:
            return poll(0)
        self.hand_over()
        self._children = [child for child in self._children if child.get_returncode() is None]
        self._idle_waiters = [idle for idle in self._idle_waiters if not idle.done()]
        if self._jobs or self._children or self.others_are_busy() or not self._idle_waiters:
            return self._wait_for_work(poll)
        self._busy_since = None
        if (events := poll(0)) or self._ready:  # type: ignore[attr-defined]
            return events
        for idle in self._idle_waiters:
            idle.set_result(next_timer)
        return []

    def _wait_for_work(self, poll: Callable[[float | None], Any]) -> Any:
        started = time.monotonic()
        self._busy_since = self._busy_since or started
        events = poll(_POLL_SECONDS)
        if started - self._busy_since > _PATIENCE_SECONDS:
            self._now += time.monotonic() - started
        return events


class _Selector(selectors.DefaultSelector):
    def __init__(self, select: Callable[[Callable[[float | None], Any], float | None], Any]) -> None:
        super().__init__()
        self._instead = select

    def select(self, timeout: float | None = None) -> Any:
        return self._instead(super().select, timeout)
