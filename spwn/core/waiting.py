"""This module has the asyncio patterns for waiting without polling, and for cleaning up without being cut short."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from spwn.core.errors import SpwnError

T = TypeVar("T")

_MOST_LOST_MACHINES = 3


class WallClock:
    """The source of the current time for the whole process. `spwn test` replaces it with virtual time."""

    def __init__(self) -> None:
        self.read_ms: Callable[[], int] = lambda: time.time_ns() // 1_000_000
        self.longest_sleep: float = 60
        """This caps a sleep, in seconds, because the loop's clock stands still while a laptop sleeps."""


wall_clock = WallClock()


def now_ms() -> int:
    return wall_clock.read_ms()


def now() -> float:
    return now_ms() / 1000


def seconds_until(at_ms: float | None) -> float | None:
    """Returns how long to sleep before looking again for the time `at_ms`, or None if there is no such time."""
    return None if at_ms is None else min(max(at_ms - now_ms(), 1) / 1000, wall_clock.longest_sleep)


class Signal:
    """Wakes the tasks that are waiting for something to change. `also` is an optional callback for each change."""

    def __init__(self, also: Callable[[], None] | None = None) -> None:
        self._also = also
        self._waiters: set[asyncio.Future[None]] = set()

    def notify(self) -> None:
        if self._also:
            self._also()
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)

    def changed(self) -> asyncio.Future[None]:
        """Returns a future that is done at the first change after this call, even one before it is awaited."""
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.add(waiter)
        waiter.add_done_callback(self._waiters.discard)
        return waiter

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self.changed()


class Tasks:
    """This keeps background tasks from the garbage collector, and writes their unexpected failures to the log."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            SpwnError.of(error)

    async def finish(self) -> None:
        """Waits for every task to end, including any that start meanwhile."""
        while self._running:
            await asyncio.wait(self._running)

    async def cancel(self) -> None:
        for task in self._running:
            task.cancel()
        await self.finish()


async def shielded(work: Awaitable[T]) -> T:
    """Waits for `work` even if the caller is cancelled meanwhile, and passes the cancellation on afterwards."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        if not task.cancelled() and (error := task.exception()):
            # The caller will never see this error, so log it if it is unexpected.
            SpwnError.of(error)
        raise


async def unless(stop: asyncio.Future[None], work: Coroutine[Any, Any, None]) -> None:
    """Runs `work`, and cancels it if `stop` completes first."""
    task = asyncio.create_task(work)
    await asyncio.wait([task, stop], return_when=asyncio.FIRST_COMPLETED)
    task.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await task


async def again_if_its_machine_is_lost(work: Callable[[], Awaitable[T]]) -> T:
    """Runs `work`, and retries it if its cluster node is lost. Retries are limited, as `work` may be the cause."""
    for _ in range(_MOST_LOST_MACHINES):
        try:
            return await work()
        except SpwnError as error:
            if not error.is_lost_machine:
                raise
    return await work()


@contextlib.asynccontextmanager
async def deadline(seconds: float | None, what: str) -> AsyncIterator[None]:
    """Cancels the block after `seconds`, and raises a `timeout` error that reads "`what` within N s"."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise SpwnError("timeout", f"{what} within {seconds:g} s") from None
