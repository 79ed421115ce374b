"""Blocking work queues by its owner."""

import asyncio
import threading

from spwn.core.threads import in_thread


def test_one_owner_takes_two_threads_even_if_it_cancels_and_asks_again():
    release, started = threading.Event(), []

    def block():
        started.append(None)
        release.wait()

    async def flood():
        for _ in range(100):
            waiting = asyncio.create_task(in_thread("greedy", block))
            await asyncio.sleep(0)
            waiting.cancel()
        try:
            return await in_thread("other", str, 1), await asyncio.to_thread(str, 2), len(started) <= 2
        finally:
            release.set()

    assert asyncio.run(flood()) == ("1", "2", True)
