"""An event loop whose clock stands still until a test moves it, and then jumps from one timer to the next.

It jumps only when nothing is at work: no thread, no child process, no sandbox and no write to the store.
"""

import asyncio
import selectors
import time
from collections.abc import Callable
from typing import Any

_GLANCE_SECONDS = 0.002
_PATIENCE_SECONDS = 1  # after this much unbroken work the clock runs, so that a command's timeout still comes


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self.others_are_busy: Callable[[], bool] = lambda: False
        self.hand_over: Callable[[], object] = lambda: None
        """Lets the sandboxes run for a moment before the loop goes on. Two threads that take turns are quicker."""
        self._now = 0.0
        self._jobs: set[asyncio.Future[Any]] = set()
        self._children: list[asyncio.SubprocessTransport] = []
        self._resting: list[asyncio.Future[float | None]] = []
        self._busy_since: float | None = None
        super().__init__(_Selector(self._select))
        self._clock_resolution = 1e-4  # a year of seconds is not exact to the nanosecond

    def time(self) -> float:
        return self._now

    async def run_for(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        """Returns with nothing at work."""
        end = self._now + seconds
        while True:
            self._resting.append(rest := self.create_future())
            next_timer = await rest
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

    def _select(self, look: Callable[[float | None], Any], next_timer: float | None) -> Any:
        """Whoever falls idle has first said all that they had to, so `look` comes after asking who is busy."""
        if next_timer == 0:
            return look(0)
        self.hand_over()
        self._children = [child for child in self._children if child.get_returncode() is None]
        self._resting = [rest for rest in self._resting if not rest.done()]
        if self._jobs or self._children or self.others_are_busy() or not self._resting:
            return self._wait_for_work(look)
        self._busy_since = None
        if (events := look(0)) or self._ready:  # type: ignore[attr-defined]
            return events
        for rest in self._resting:
            rest.set_result(next_timer)
        return []

    def _wait_for_work(self, look: Callable[[float | None], Any]) -> Any:
        started = time.monotonic()
        self._busy_since = self._busy_since or started
        events = look(_GLANCE_SECONDS)
        if started - self._busy_since > _PATIENCE_SECONDS:
            self._now += time.monotonic() - started
        return events


class _Selector(selectors.DefaultSelector):
    def __init__(self, select: Callable[[Callable[[float | None], Any], float | None], Any]) -> None:
        super().__init__()
        self._instead = select

    def select(self, timeout: float | None = None) -> Any:
        return self._instead(super().select, timeout)
