"""A sandbox's own files."""

import asyncio
import threading

from spwn.confinement import sandbox as module
from spwn.confinement.sandbox import Sandbox, SandboxOptions
from spwn.core.waiting import Tasks


def test_a_use_that_is_cancelled_has_stopped_writing_files_before_the_sandbox_can_be_removed(tmp_path, monkeypatch):
    has_begun, may_write, order = threading.Event(), threading.Event(), []

    def write_slowly(*_, **__):
        has_begun.set()
        may_write.wait()
        order.append("written")

    async def use(sandbox):
        try:
            async with sandbox.use(SandboxOptions({}, tmp_path, mounts=None)):
                order.append("used")
        finally:
            order.append("given up")

    async def cancel_a_use():
        using = asyncio.create_task(use(Sandbox(tmp_path / "sandbox", [], None, Tasks())))
        await asyncio.to_thread(has_begun.wait)
        using.cancel()
        for _ in range(10):  # turns of the loop, in which a task that did not wait would end
            await asyncio.sleep(0)
        may_write.set()
        await asyncio.wait([using])

    monkeypatch.setattr(module, "view_for", write_slowly)
    asyncio.run(cancel_a_use())
    assert order == ["written", "given up"]
