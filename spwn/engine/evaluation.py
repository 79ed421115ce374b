"""This module runs a workflow's module with no API and a short deadline.

That is enough to read the workflow's `meta`, or to map a webhook's delivery, without starting a run.
"""

import asyncio
import time
from collections.abc import Mapping

from spwn.core import limits
from spwn.engine.modules import Modules
from spwn.engine.sandbox import Outcome, Sandbox

_SECONDS = 2


class _NoApi:
    """This host serves only timers: the code is given no `spwn` object, and its project may not be allowed yet."""

    async def call(self, name: str, arguments: object, in_step: bool) -> None:
        assert name == "time.sleep" and isinstance(arguments, dict)
        await asyncio.sleep(arguments["ms"] / 1000)

    def log(self, level: str, text: str) -> None:
        pass


async def evaluate(
    modules: Modules,
    kind: str,
    entry: str,
    *arguments: object,
    suspect: str = "",
    region: Mapping[str, str] | None = None,
) -> Outcome:
    """Runs the handler `kind` of `runtime/main.js` on the module `entry`, in a new sandbox, and returns the outcome.

    Time spent compiling TypeScript does not count against the deadline. If the code crashes the process, that is
    blamed on `suspect`. With no variables in `region`, the time zone is the machine's.
    """
    sandbox, started = Sandbox(modules, limits.HEAP_MB), time.monotonic()
    sandbox.use_region(region or {})
    sandbox.blame_crash_on(suspect)
    sandbox.start(_NoApi(), kind, entry, *arguments)
    try:
        while not sandbox.outcome.done():
            left = _SECONDS - (time.monotonic() - started - modules.compile_seconds)
            if left <= 0:
                why = f"its top level did not finish within {_SECONDS} s; move slow work into main"
                return Outcome(error=f"{entry}: {why}", code="timeout")
            await asyncio.wait([sandbox.outcome], timeout=max(left, 0.05))
        return sandbox.outcome.result()
    finally:
        await sandbox.close()
