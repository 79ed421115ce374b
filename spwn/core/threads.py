"""This module runs blocking work whose amount or cost a workflow decides.

Such work stays out of asyncio's default pool, which git, the reaper and the catalog need, and which has few threads.
"""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

_THREADS_FOR_EACH_OWNER = 2

_pool = ThreadPoolExecutor(64, "workflow-work")
_shares: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()


async def in_thread(owner: object, work: Callable[..., T], *arguments: object) -> T:
    """Calls `work` on a thread. Each `owner`, such as an attempt, has two at once, and the rest of its work queues."""
    share = _shares.setdefault(owner, asyncio.Semaphore(_THREADS_FOR_EACH_OWNER))
    await share.acquire()

    def give_back(job: "asyncio.Future[T]") -> None:
        share.release()
        with contextlib.suppress(asyncio.CancelledError):
            job.exception()  # otherwise asyncio logs the failure of work whose caller has gone

    # A thread cannot be cancelled, so it counts against its owner until its work has ended.
    job = asyncio.get_running_loop().run_in_executor(_pool, work, *arguments)
    job.add_done_callback(give_back)
    return await asyncio.shield(job)
