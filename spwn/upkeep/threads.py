"""Long work on a thread, which a caller that has gone away does not have to wait out."""

import asyncio
import contextlib
import threading
from collections.abc import Callable

from spwn.core.waiting import shielded


async def in_thread_unless_cancelled(given_up: threading.Event, work: Callable[[], None]) -> None:
    """`work` raises `InterruptedError` soon after `given_up` is set. It has ended by the time that this has."""
    task = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        given_up.set()
        with contextlib.suppress(Exception):
            await shielded(task)
        raise
