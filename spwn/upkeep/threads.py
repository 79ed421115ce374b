"""Runs long, blocking work on a thread in a way that can be cancelled."""

import asyncio
import contextlib
import threading
from collections.abc import Callable

from spwn.core.waiting import shielded


async def in_thread_unless_cancelled(cancelled: threading.Event, work: Callable[[], None]) -> None:
    """Runs `work` on a thread. If the caller is cancelled, sets `cancelled` and waits for `work` to end.

    `work` must check `cancelled` often, and raise `InterruptedError` once it is set.
    """
    task = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        cancelled.set()
        with contextlib.suppress(Exception):
            await shielded(task)
        raise
