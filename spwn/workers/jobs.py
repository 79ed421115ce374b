"""This module runs the jobs that need one answer from a worker process.

There are two: compiling a snippet of TypeScript, and evaluating an untrusted workflow's module, as for its `meta`.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.waiting import deadline
from spwn.engine.compiler import Compiled
from spwn.engine.sandbox import Outcome
from spwn.engine.sources import Source
from spwn.processes import Launcher
from spwn.workers.pool import Pool, WorkerProcess

_AT_ONCE = 2  # kept low, since each worker process may hold a compiler in memory
_SECONDS = 120


class Jobs:
    def __init__(self, launcher: Launcher, cache: Path, idle_seconds: float) -> None:
        self.pool = Pool(launcher, idle_seconds)
        self._cache = str(cache)
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def compile(self, source: str) -> Compiled:
        async with self._worker() as worker:
            return Compiled(*await worker.ask("compile", self._cache, source))

    async def evaluate(self, sources: dict[str, Source], *arguments: object) -> tuple[Outcome, list[str]]:
        """Runs `spwn.engine.evaluation.evaluate` in a worker process.

        Returns the outcome, and the paths of the modules that were loaded. If the process fails, the outcome holds that
        error and every source counts as loaded.
        """
        try:
            async with self._worker() as worker, deadline(_SECONDS, "it was not compiled"):
                if worker.sources is not sources:
                    worker.sources = sources
                    worker.send("sources", sources)
                fields, loaded = await worker.ask("evaluate", self._cache, *arguments)
                # After a timeout the sandbox's thread may be impossible to stop, so the process is not reused.
                if (outcome := Outcome(*fields)).code == "timeout":
                    worker.kill()
                return outcome, loaded
        except SpwnError as error:
            return Outcome(error=error.message, code=error.code), list(sources)

    @contextlib.asynccontextmanager
    async def _worker(self) -> AsyncIterator[WorkerProcess]:
        """Lends a worker process for one job, and kills it if the job fails or is cancelled."""
        async with self._slots:
            worker = await self.pool.acquire()
            try:
                yield worker
            except BaseException:
                worker.kill()
                raise
            finally:
                self.pool.release(worker)
