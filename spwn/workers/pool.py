"""This module starts worker processes, exchanges messages with them, and keeps idle ones for reuse.

The messages are listed in `__main__.py`.
"""

import asyncio
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.core.waiting import Tasks
from spwn.engine.worker import Message
from spwn.processes import Launcher, Process

_MOST_IDLE = 16


class WorkerProcess:
    """This is the server's handle on one worker process, whose messages are untrusted.

    `listener` is given each message. If the process dies, or sends something unreadable or too large, it is killed and
    `listener` is given `["crashed", error]`.
    """

    def __init__(self) -> None:
        self.listener: Callable[[Message], None] = lambda message: None
        self.is_alive = True
        self.is_busy = False
        """True from when it is asked something until it has answered."""
        self.sources: object = None
        """These are the sources that were last sent to the process, so that the same ones are not sent again."""
        self._child: Process
        self._unread = bytearray()

    async def start(self, launcher: Launcher, program: str) -> "WorkerProcess":
        env = {name: os.environ[name] for name in ("PYTHONPATH", "PYTHONHOME") if name in os.environ}
        command = [sys.executable, "-P", "-X", "utf8", "-m", program]
        self._child = await launcher.scope().start(
            command, cwd=Path("/"), env=env, stdout=self._on_stdout, stderr=lambda _: None
        )
        return self

    def send(self, *message: object) -> None:
        if self.is_alive:
            self._child.stdin.write(json.dumps(message).encode() + b"\n")

    async def ask(self, *message: object) -> Message:
        """Sends a job that has one answer and returns that answer, or raises the error that the process reports."""
        answer: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        self.listener = lambda said: None if answer.done() else answer.set_result(said)
        self.is_busy = True
        self.send(*message)
        kind, value = await answer
        self.is_busy = False
        if kind != "done":
            raise SpwnError.from_json(value)
        return list(value)

    def kill(self) -> None:
        if self.is_alive:
            self.is_alive = False
            self._child.ignore_output()
            self._child.kill()

    def _on_stdout(self, chunk: bytes) -> None:
        if not chunk:
            return self._crash(SpwnError("internal", "the process that ran the code has died"))
        self._unread += chunk
        if len(self._unread) > limits.PAYLOAD:
            return self._crash(limits.too_large("a value from the code", limits.PAYLOAD))
        if b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            try:
                for line in lines:
                    if self.is_alive:
                        self.listener(json.loads(line))
            except (ValueError, TypeError, LookupError, RecursionError):
                self._crash(
                    SpwnError("invalid", "the code sent a value that cannot be read, as one nested too deeply is")
                )
        return None

    def _crash(self, error: SpwnError) -> None:
        self.kill()
        self.listener(["crashed", error.to_json()])


class Pool:
    """A pool reuses worker processes. It ends those that are idle for `idle_seconds`, but keeps `warm` of them.

    `program` is the Python module that they run.
    """

    def __init__(self, launcher: Launcher, idle_seconds: float, warm: int = 0, program: str = "spwn.workers") -> None:
        self._launcher = launcher
        self._program = program
        self._idle_seconds = idle_seconds
        self._warm = warm
        self._idle: dict[WorkerProcess, asyncio.TimerHandle] = {}
        self._tasks = Tasks()
        self._is_closed = False
        self._top_up()

    async def acquire(self) -> WorkerProcess:
        """Returns an idle worker process, or a new one if none is idle.

        The one that has been idle longest is chosen, since it has had the most time to make its next sandbox.
        """
        while self._idle:
            self._idle.pop(worker := next(iter(self._idle))).cancel()
            if worker.is_alive:
                return worker
        return await WorkerProcess().start(self._launcher, self._program)

    def release(self, worker: WorkerProcess) -> None:
        """Takes back a worker process, which must have finished its work or have been killed."""
        worker.listener = lambda message: None
        if self._is_closed or len(self._idle) >= _MOST_IDLE:
            worker.kill()
        if worker.is_alive:
            self._idle[worker] = asyncio.get_running_loop().call_later(self._idle_seconds, self._retire, worker)
        else:
            self._top_up()

    def close(self) -> None:
        self._is_closed = True
        for worker, timer in self._idle.items():
            timer.cancel()
            worker.kill()

    def _top_up(self) -> None:
        """Starts processes in the background until `warm` of them are idle or starting."""

        async def add() -> None:
            self.release(await WorkerProcess().start(self._launcher, self._program))

        for _ in range(0 if self._is_closed else self._warm - len(self._idle) - len(self._tasks)):
            self._tasks.start(add())

    def _retire(self, worker: WorkerProcess) -> None:
        if len(self._idle) > self._warm:
            del self._idle[worker]
            worker.kill()
