"""This module is the event loop's side of a sandbox, whose code runs on a thread of its own (see `worker.py`).

It starts the code, serves the code's host calls, and can end the code whatever it is doing.
"""

import asyncio
import contextlib
import itertools
import math
from collections import deque
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from spwn.core.errors import SpwnError
from spwn.core.waiting import Signal
from spwn.engine import crashes
from spwn.engine.modules import Modules
from spwn.engine.worker import Message, Worker, out_of_memory

_LOG_SOON_SECONDS = 0.02
_BUSY_SECONDS = 0.025
_WIND_DOWN_SECONDS = 1
_ON_STOP_SECONDS = 10
_question_numbers = itertools.count()


class Host(Protocol):
    """A host serves the calls that a sandbox's code makes, and receives its log."""

    async def call(self, name: str, arguments: object, in_step: bool) -> object:
        """Carries out one host call and returns a JSON value, or raises `SpwnError`."""

    def log(self, level: str, text: str) -> None: ...


class Outcome(NamedTuple):
    """An outcome is how a sandbox's code ended: with a value, or with an error and that error's code."""

    value: str = "null"
    """This is what the code returned, as JSON text."""
    error: str | None = None
    code: str | None = None


class _Call(NamedTuple):
    name: str
    arguments: object
    in_step: bool
    task: asyncio.Task[None]


class Suspended(NamedTuple):
    """A paused runtime, with no thread and no host, which a new `Sandbox` can take over and resume."""

    worker: Worker
    calls: list[tuple[int, str, object, bool]]
    """The host calls that the code is waiting for."""

    @property
    def size(self) -> int:
        """An upper bound on the heap's size in bytes: QuickJS collects garbage once the heap has grown by half."""
        return self.worker.heap_bytes * 3 // 2

    def discard(self) -> None:
        self.worker.kill()


class Sandbox:
    """A sandbox runs one piece of code in a QuickJS runtime of its own.

    `outcome` is set when the code returns or throws. Whether it has or not, the owner must call `close`, `abandon` or
    `suspend` in the end, to free the thread.
    """

    def __init__(self, modules: Modules, heap_mb: int, suspended: Suspended | None = None) -> None:
        self._loop = asyncio.get_running_loop()
        self._host: Host
        self._questions: dict[int, asyncio.Future[object]] = {}
        self._cleaning_up = False
        self._heap_mb = heap_mb
        self._calls: dict[int, _Call] = {}
        self._ending: set[asyncio.Task[None]] = set()
        self._quiet: asyncio.Future[None] = self._loop.create_future()
        self._arrived: deque[Message] = deque()
        self._waking_in = math.inf
        self.is_cut_off = False
        """This is True once the sandbox has been closed, abandoned or suspended, and its messages are ignored."""
        self.activity = Signal()
        """This signal is notified when a host call ends, and on each message but the answer to an `ask`."""
        self.outcome: asyncio.Future[Outcome] = self._loop.create_future()
        self.is_resumed = suspended is not None
        self._calls_to_resume = suspended.calls if suspended else []
        self._exposed: list[str] = []
        self._worker = suspended.worker if suspended else Worker(modules, heap_mb, self._deliver)
        if suspended:
            self._worker.resume(self._deliver)

    @property
    def pending(self) -> int:
        """Returns the number of host calls that are being served."""
        return len(self._calls)

    @property
    def is_busy(self) -> bool:
        return self._worker.is_busy

    def on_pause(self, callback: Callable[[], object]) -> None:
        """Sets a callback that the sandbox's thread calls whenever it is about to wait."""
        self._worker.on_pause = callback

    def blame_crash_on(self, suspect: str) -> None:
        """Sets the name that `spwn.engine.crashes` reports if this sandbox's code crashes the process."""
        self._worker.run_as_suspect = crashes.as_suspect(suspect)

    def use_region(self, variables: Mapping[str, str]) -> None:
        """Gives the code the time zone and the locale that `variables` choose. Call it before `start`."""
        self._worker.use_region(variables)

    def start(self, host: Host, kind: str, *arguments: object) -> None:
        self._host = host
        self.post(kind, *arguments)

    def resume(self, host: Host) -> None:
        """Takes the place of `start` for code that was suspended. `host` is given the calls that it is waiting for."""
        self._host = host
        for call in self._calls_to_resume:
            self._on_call(*call)

    def expose(self, name: str, function: Callable[..., object]) -> None:
        """Makes `function` callable by the code. It runs on the sandbox's thread, and not on the event loop."""
        self._worker.functions[name] = function
        self._exposed.append(name)

    def collect_garbage(self) -> None:
        self._worker.collect_garbage()

    def post(self, kind: str, *arguments: object) -> None:
        """Calls the handler that the JavaScript side has registered for `kind`."""
        if not self.is_cut_off:
            self._worker.post([kind, *arguments])

    async def ask(self, kind: str, *arguments: object) -> object:
        """Calls a handler as `post` does, and returns what the handler resolves with.

        The result is None if the handler throws, or if the sandbox is closed first.
        """
        if self.is_cut_off:
            return None
        number = next(_question_numbers)
        self._questions[number] = self._loop.create_future()
        self.post("question", number, kind, *arguments)
        try:
            return await self._questions[number]
        finally:
            del self._questions[number]

    async def close(self, *, by_stop: bool = False, is_to_be_replayed: bool = False) -> None:
        """Rejects the pending host calls, lets `catch` and `finally` blocks run, and then abandons the code.

        Each stage has a time limit, so code that never stops cannot hold this up.
        """
        busy_with = self._worker.handling
        self.post("stop", by_stop, is_to_be_replayed)
        if await self._becomes_responsive(busy_with):
            await asyncio.wait([self._quiet], timeout=_WIND_DOWN_SECONDS)
            if self._cleaning_up:
                await asyncio.wait([self._quiet], timeout=_ON_STOP_SECONDS - _WIND_DOWN_SECONDS)
                if not self._quiet.done():
                    self._host.log("warn", f"the onStop handlers were ended after {_ON_STOP_SECONDS} s")
        await self.abandon()

    async def abandon(self) -> None:
        """Ends the code where it is, with no chance to clean up, and cancels its host calls."""
        if not self.is_cut_off:
            self._worker.kill()
        await self._cut_off()

    async def suspend(self) -> Suspended:
        """Cancels the host calls, but keeps the runtime to be resumed.

        The code must be waiting only for those calls.
        """
        calls = [(number, call.name, call.arguments, call.in_step) for number, call in self._calls.items()]
        self._worker.suspend()
        for name in self._exposed:
            del self._worker.functions[name]
        await self._cut_off()
        return Suspended(self._worker, calls)

    async def _cut_off(self) -> None:
        for number in self._questions:
            self._on_answer(number, None)
        self.is_cut_off = True
        self._on_cancel(*self._calls)
        if self._ending:
            await asyncio.wait(self._ending)

    async def _becomes_responsive(self, busy_with: Message | None) -> bool:
        """Returns whether the thread gets past the message `busy_with`, interrupting it if it takes too long."""
        if busy_with is None:
            return True
        for _ in range(2):
            await asyncio.wait([self._quiet], timeout=_BUSY_SECONDS)
            if self._worker.handling is not busy_with:
                return True
            self._worker.interrupt()
        return False

    def _deliver(self, message: Message) -> None:
        """Queues a message for the event loop. This method is called on the sandbox's thread.

        Waking the loop costs both threads time, so a burst of messages shares one wake.
        """
        self._arrived.append(message)
        delay = _LOG_SOON_SECONDS if message[0] == "logSoon" else 0
        if delay < self._waking_in:
            self._waking_in = delay
            with contextlib.suppress(RuntimeError):  # the loop has closed, and the server is on its way out
                wake = (self._loop.call_later, delay, self._receive) if delay else (self._receive,)
                self._loop.call_soon_threadsafe(*wake)

    def _receive(self) -> None:
        self._waking_in = math.inf
        for _ in range(len(self._arrived)):
            kind, *arguments = self._arrived.popleft()
            if not self.is_cut_off:
                _HANDLERS[kind](self, *arguments)
            if kind != "answer":
                self.activity.notify()

    def _on_call(self, number: int, name: str, arguments: object, in_step: bool) -> None:
        self._serve(number, name, arguments, in_step, lambda reply: self.post("reply", number, reply))

    def _on_ask(self, number: int, name: str, arguments: object, in_step: bool) -> None:
        self._serve(number, name, arguments, in_step, self._worker.answer)

    def _serve(self, number: int, name: str, arguments: object, in_step: bool, reply: Callable[[object], None]) -> None:
        async def serve() -> None:
            try:
                reply({"value": await self._host.call(name, arguments, in_step)})
            except Exception as error:
                reply({"error": SpwnError.of(error).to_json()})
            finally:
                self._calls.pop(number, None)
                self.activity.notify()

        self._calls[number] = _Call(name, arguments, in_step, self._loop.create_task(serve()))

    def _on_cancel(self, *numbers: int) -> None:
        for number in numbers:
            if call := self._calls.pop(number, None):
                call.task.cancel()
                self._ending.add(call.task)
                call.task.add_done_callback(self._ending.discard)

    def _on_log(self, level: str, text: str) -> None:
        self._host.log(level, text)

    def _on_answer(self, number: int, value: object) -> None:
        if (question := self._questions.get(number)) and not question.done():
            question.set_result(value)

    def _on_cleaning_up(self) -> None:
        self._cleaning_up = True

    def _on_returned(self, value: str) -> None:
        self._settle(Outcome(value))

    def _on_threw(self, description: str, code: str | None) -> None:
        self._settle(Outcome(error=description, code=code))

    def _on_out_of_memory(self, stack: str) -> None:
        error = out_of_memory(self._heap_mb)
        self._on_threw(f"{error}\n{stack}".rstrip(), error.code)

    def _on_crashed(self, error: SpwnError) -> None:
        self._on_threw(error.message, error.code)
        self._on_quiet()

    def _on_quiet(self) -> None:
        if not self._quiet.done():
            self._quiet.set_result(None)

    def _settle(self, outcome: Outcome) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)


_HANDLERS: dict[str, Callable[..., None]] = {
    "call": Sandbox._on_call,
    "ask": Sandbox._on_ask,
    "cancel": Sandbox._on_cancel,
    "log": Sandbox._on_log,
    "logSoon": Sandbox._on_log,
    "catchUp": lambda sandbox: sandbox._worker.answer(None),
    "mayBeStalled": lambda sandbox: None,  # like any message, it notifies `activity`
    "answer": Sandbox._on_answer,
    "cleaningUp": Sandbox._on_cleaning_up,
    "returned": Sandbox._on_returned,
    "threw": Sandbox._on_threw,
    "outOfMemory": Sandbox._on_out_of_memory,
    "crashed": Sandbox._on_crashed,
    "quiet": Sandbox._on_quiet,
}
