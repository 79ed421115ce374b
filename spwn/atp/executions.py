"""This module keeps track of every live ATP execution, running or paused.

Each holds a process, so their number is limited. At a client's limit a new execution waits its turn, and at the
server's limit it is refused. No execution is ever ended to make room.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path

from spwn.atp.clients import Client
from spwn.atp.execution import Execution, Result
from spwn.atp.functions import Functions
from spwn.atp.wire import ExecuteRequest, RequestError, ResumeRequest
from spwn.core.config import Settings
from spwn.processes import Launcher
from spwn.workers.jobs import Jobs
from spwn.workers.pool import Pool

_MAX_PER_CLIENT, _MAX_TOTAL = 32, 256
_CAPACITY_WAIT_SECONDS = 1
_IDLE_SECONDS = 60


class Executions:
    def __init__(self, launcher: Launcher, cache: Path, functions: Functions, settings: Settings) -> None:
        self._pool = Pool(launcher, _IDLE_SECONDS, warm=2)
        self._jobs = Jobs(launcher, cache, _IDLE_SECONDS)
        self._functions = functions
        self._settings = settings
        self._live: dict[str, Execution] = {}
        self._starting = 0
        """This counts the executions that have been admitted, and are waiting for a process."""
        self._paused: dict[str, asyncio.TimerHandle] = {}

    async def start(
        self, client: Client, given: ExecuteRequest, on_progress: Callable[[object], None] | None = None
    ) -> Result:
        names = list(await self._functions.exposed()) if "api" in given.code else []
        await self._wait_for_capacity(client)
        client.live += 1
        self._starting += 1
        try:
            execution = Execution(client, given, await self._pool.acquire(), self._functions, self._jobs)
        except BaseException:
            client.live -= 1
            raise
        finally:
            self._starting -= 1
        self._live[execution.id], execution.on_progress = execution, on_progress or execution.on_progress
        return await self._supervise(execution, execution.start(names))

    async def resume(self, client: Client, execution_id: str, answers: ResumeRequest) -> Result:
        if (execution := self._live.get(execution_id)) is None:
            raise RequestError(404, "there is no such execution: it has ended, or its pause has expired")
        if execution.client is not client:
            raise RequestError(403, "that execution is another client's")
        if execution_id not in self._paused:
            raise RequestError(409, "that execution is not paused")
        resumed = execution.resume(answers)
        self._unpause(execution)
        return await self._supervise(execution, resumed)

    def close(self) -> None:
        self._pool.close()
        self._jobs.pool.close()
        for execution in list(self._live.values()):
            self._end(execution)

    async def _wait_for_capacity(self, client: Client) -> None:
        """Waits until `client` may start another execution.

        It refuses if the client's executions are all paused, since waiting would not help, or if the server is full.
        """
        while client.live >= _MAX_PER_CLIENT:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(client.changed.changed(), _CAPACITY_WAIT_SECONDS)
                continue
            if client.paused >= _MAX_PER_CLIENT:
                raise RequestError(
                    429, f"this client has {_MAX_PER_CLIENT} paused executions, the most it may: resume one"
                )
        if len(self._live) + self._starting >= _MAX_TOTAL:
            raise RequestError(429, f"the server has {_MAX_TOTAL} live executions, the most it may: try again later")

    async def _supervise(self, execution: Execution, working: Awaitable[Result]) -> Result:
        """Awaits an execution's next result, and ends the execution unless it has paused. A pause gets an expiry."""
        result = None
        try:
            result = await working
            return result
        finally:
            if result and result["status"] == "paused" and execution.id in self._live:
                seconds = self._settings.current.atp_pause_seconds
                self._paused[execution.id] = asyncio.get_running_loop().call_later(seconds, self._end, execution)
                execution.client.paused += 1
                execution.on_progress = lambda report: None
            else:
                self._end(execution)

    def _unpause(self, execution: Execution) -> None:
        if expiry := self._paused.pop(execution.id, None):
            expiry.cancel()
            execution.client.paused -= 1
            execution.client.changed.notify()

    def _end(self, execution: Execution) -> None:
        if self._live.pop(execution.id, None):
            self._unpause(execution)
            execution.end()
            self._pool.release(execution.worker)
            execution.client.live -= 1
            execution.client.changed.notify()
