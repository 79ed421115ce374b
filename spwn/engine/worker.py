"""This module has the thread that owns a QuickJS runtime, and is the Python half of `runtime/bridge.js`.

Messages in both directions are JSON arrays that start with their kind. Nothing here touches the event loop's objects.
"""

import json
import queue
import threading
from collections.abc import Callable, Mapping
from typing import Any

from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.engine import crashes, native, web
from spwn.engine.modules import Modules
from spwn.engine.region import Region

Message = list[Any]

_CATCH_UP_INTERVAL = 128
_COLLECT: Message = ["collect"]


class Worker:
    """A worker is the thread that runs one sandbox's code, one message at a time.

    `deliver` is given each message that the code sends, and is called on the worker's thread.
    """

    def __init__(
        self,
        modules: Modules,
        heap_mb: int,
        deliver: Callable[[Message], None],
        entry: str = "main.js",
        start: Callable[[Callable[[], None]], object] = native.start_thread,
    ) -> None:
        self._entry = entry
        self._modules = modules
        self.functions: dict[str, Callable[..., object]] = {
            **web.FUNCTIONS,
            **Region({}).functions,
            "mapStack": modules.map_stack,
            "lineAt": modules.line_at,
            "findRequired": modules.find_required,
        }
        """The code can call these functions on the worker's thread, with no trip to the event loop."""
        self._heap_mb = heap_mb
        self._deliver = deliver
        self._inbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._runtime: native.Runtime | None = None
        self._pending: list[None] = []
        """The length of this list counts the messages still to be handled. Unlike an int, two threads can update it."""
        self.on_pause: Callable[[], object] = lambda: None
        """The worker's thread calls this whenever it is about to wait for a message or for a synchronous call."""
        self.run_as_suspect = crashes.as_suspect("")
        """The code runs inside this function, whose name says what to blame if the process crashes."""
        self._sent = 0
        self._killed = self._is_closed = False
        self.handling: Message | None = None
        """This is the message that the code is working on, or None while the thread is idle."""
        self._start = start
        self._has_thread = True
        self._one_thread = threading.Lock()
        """A resumed worker's new thread waits here until the old one has left."""
        start(self._serve)

    def use_region(self, variables: Mapping[str, str]) -> None:
        """Gives the code the time zone and the locale that `variables` choose, in place of the machine's zone."""
        self.functions.update(Region(variables).functions)

    def post(self, message: Message) -> None:
        self._pending.append(None)
        self._inbox.put(message)

    def collect_garbage(self) -> None:
        self.post(_COLLECT)

    def suspend(self) -> None:
        """Lets the thread end, and keeps the runtime as it is, for `resume`."""
        self._has_thread, self._deliver = False, lambda message: None
        self._inbox.put(None)

    def resume(self, deliver: Callable[[Message], None]) -> None:
        self._has_thread, self._deliver = True, deliver
        self._start(self._serve)

    @property
    def is_busy(self) -> bool:
        return bool(self._pending) and not self._killed

    @property
    def heap_bytes(self) -> int:
        return self._runtime.heap_bytes if self._runtime else 0

    def answer(self, reply: object) -> None:
        """Gives the thread the reply that it is blocked on, after it has sent an `ask` or a `catchUp` message."""
        self._answers.put(reply)

    def interrupt(self) -> None:
        """Ends the code that is running now. Later messages are still handled."""
        if self._runtime:
            self._runtime.interrupt()

    def kill(self) -> None:
        self._killed = True
        if self._runtime:
            self._runtime.kill()
        self._inbox.put(None)
        self._answers.put(None)
        # Only a thread can free the runtime, so start one.
        if not self._has_thread:
            self.resume(self._deliver)

    def _serve(self) -> None:
        with self._one_thread:
            if self._is_closed:
                return
            try:
                self._handle_messages(self._runtime_for_this_thread())
            except Exception as error:
                failure = out_of_memory(self._heap_mb) if isinstance(error, MemoryError) else SpwnError.of(error)
                self._deliver(["crashed", failure])
                self._killed = True
            self._is_closed = self._killed
            if self._is_closed and self._runtime:
                self.run_as_suspect(self._runtime.close)

    def _runtime_for_this_thread(self) -> native.Runtime:
        if self._runtime:
            self._runtime.move_here()
            return self._runtime
        functions: dict[str, Callable[..., str | None]]
        functions = {"__send": self._send, "__ask": self._ask, "__compute": self._compute, "__ping": self._ping}
        self._runtime = native.Runtime(self._modules, functions, self._heap_mb * limits.MB, self._entry)
        return self._runtime

    def _handle_messages(self, runtime: native.Runtime) -> None:
        while (message := self._inbox.get()) is not None and not self._killed:
            self.handling = message
            if message is _COLLECT:
                self.run_as_suspect(runtime.collect_if_grown)
            else:
                self.run_as_suspect(runtime.receive, json.dumps(message).encode())
            self.handling = message = None
            self._pending.pop()
            if not self._killed:
                self.on_pause()

    def _has_ended(self) -> bool:
        """Returns whether the worker has been killed, first killing it if its heap has exceeded the limit."""
        if not self._killed and self._runtime and self._runtime.is_over_its_limit():
            self._deliver(["crashed", out_of_memory(self._heap_mb)])
            self.kill()
        return self._killed

    # The four functions below are called by JavaScript. They must not raise.

    def _ping(self, number: int) -> None:
        """Replies once every promise job that is ready has run."""
        if not self._has_ended():
            self.post(["reply", number, {}])

    def _send(self, text: str) -> str | None:
        """Passes a message on, or returns the JSON of the error that it is refused with."""
        if self._has_ended():
            return None
        try:
            message = limits.parse_json(text, "a value")
        except SpwnError as error:
            return json.dumps(error.to_json())
        self._deliver(message)
        # This kind of line follows a step's commit, which is slow enough that it cannot flood the receiver.
        if message[0] == "logSoon":
            return None
        self._sent += 1
        # Waiting for the receiver now and then keeps code that logs in a loop from flooding the server.
        if self._sent % _CATCH_UP_INTERVAL == 0:
            self._deliver(["catchUp"])
            self._answers.get()
        return None

    def _ask(self, text: str) -> str:
        if self._has_ended():
            return "null"
        try:
            self._deliver(limits.parse_json(text, "a value"))
        except SpwnError as error:
            return json.dumps({"error": error.to_json()})
        self.on_pause()
        return json.dumps(self._answers.get())

    def _compute(self, text: str) -> str:
        try:
            name, *arguments = json.loads(text)
            return json.dumps(None if self._killed else self.functions[name](*arguments))
        except Exception as error:
            SpwnError.of(error)  # called for its effect: it logs an unexpected error
            return "null"


def out_of_memory(heap_mb: int) -> SpwnError:
    return SpwnError(
        "too-large", f"the workflow ran out of memory: its limit is {heap_mb} MB, set by meta.memoryMb", reason="heap"
    )
