"""Remote calls and flow-controlled byte streams between two processes, over any ordered message transport."""

import asyncio
import inspect
import itertools
import pickle
from collections.abc import Callable
from typing import Any

from spwn.core.errors import SpwnError
from spwn.core.limits import MB
from spwn.core.waiting import Signal, Tasks
from spwn.processes.launcher import Sink

Message = tuple[Any, ...]
_WINDOW = 2 * MB
"""How many bytes a stream's writer may be ahead of its reader."""


class Channel:
    """One end of a channel.

    The other end may call any method of `served`: both hold the cluster's token, and are trusted.
    """

    def __init__(self, send: Callable[[Message], None], served: object) -> None:
        self.failure: SpwnError | None = None
        """Why the channel was closed, or None while it is open."""
        self.streams: dict[str, Stream] = {}
        self._send = send
        self._served = served
        self._numbers = itertools.count()
        self._calls: dict[int, asyncio.Future[Any]] = {}
        self._answering: dict[int, asyncio.Task[None]] = {}
        self._tasks = Tasks()

    def send(self, *message: object) -> None:
        if not self.failure:
            self._send(message)

    def tell(self, method: str, *arguments: object) -> None:
        """Calls a synchronous method at the other end, without waiting for its result."""
        self.send("tell", method, arguments)

    async def call(self, method: str, *arguments: object) -> Any:
        """Calls a method at the other end and returns its result. Cancelling the call cancels the method."""
        if self.failure:
            raise SpwnError.from_json(self.failure.to_json())
        answer = self._calls[number := next(self._numbers)] = asyncio.get_running_loop().create_future()
        self.send("call", number, method, arguments)
        try:
            return await answer
        finally:
            if self._calls.pop(number, None):
                self.send("cancel", number)

    def receive(self, message: Message) -> None:
        match message:
            case "stream", name, *rest if name in self.streams:
                self.streams[name].receive(*rest)
            case "tell", method, arguments:
                getattr(self._served, method)(*arguments)
            case "call", number, method, arguments:
                self._answering[number] = task = self._tasks.start(self._answer(number, method, arguments))
                task.add_done_callback(lambda _: self._answering.pop(number))
            case "cancel", number if number in self._answering:
                self._answering[number].cancel()
            case "answer", number, value, error if (answer := self._calls.pop(number, None)) and not answer.done():
                answer.set_exception(SpwnError.from_json(error)) if error else answer.set_result(value)

    def close(self, failure: SpwnError) -> None:
        """Fails the calls that are under way and all later ones, and ends each stream."""
        self.failure = self.failure or failure
        for number in list(self._calls):
            self.receive(("answer", number, None, self.failure.to_json()))
        for each in self._answering.values():
            each.cancel()
        for stream in list(self.streams.values()):
            stream.receive("abort", None)

    async def _answer(self, number: int, method: str, arguments: tuple[object, ...]) -> None:
        try:
            value = getattr(self._served, method)(*arguments)
            self.send("answer", number, await value if inspect.isawaitable(value) else value, None)
        except OSError as error:
            self.send("answer", number, None, SpwnError("machine", str(error)).to_json())
        except Exception as error:
            self.send("answer", number, None, SpwnError.of(error).to_json())


class Stream(asyncio.WriteTransport):
    """One end of a two-way byte stream. The `Stream` with the same name at the channel's other end is its peer.

    `on_full` is told whether more has been written than the reader has room for, so that the writer can pause.
    """

    def __init__(self, channel: Channel, name: str, on_data: Sink) -> None:
        super().__init__()
        self.on_data = on_data
        self.on_full: Callable[[bool], None] = lambda is_full: None
        self.on_abort: Callable[[], None] = lambda: None
        self._channel = channel
        self._name = name
        self._unsent = bytearray()
        self._room = _WINDOW
        self._taken = 0
        self._is_paused = self._is_closing = self._has_sent_end = False
        self._drained = Signal()
        channel.streams[name] = self

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if not self._is_closing:
            self._unsent += data
            self._flush()

    def close(self) -> None:
        """Ends this direction, once all that was written has been sent."""
        self._is_closing = True
        self._flush()

    def abort(self) -> None:
        """Ends both directions, and drops what has not been sent."""
        if self._forget():
            self._channel.send("stream", self._name, "abort", None)

    def is_closing(self) -> bool:
        return self._is_closing

    def get_write_buffer_size(self) -> int:
        return len(self._unsent)

    async def drain(self) -> None:
        await self._drained.until(lambda: not self._unsent)

    def pause(self, is_paused: bool) -> None:
        """Pauses or resumes reading. While paused, the other end's window is not refilled."""
        self._is_paused = is_paused
        self._give_room()

    def receive(self, kind: str, value: Any) -> None:
        if kind == "data":
            self._taken += len(value)
            self.on_data(value)
            self._give_room()
        elif kind == "room":
            self._room += value
            self._flush()
        elif self._forget():
            self.on_abort()

    def _forget(self) -> bool:
        self._is_closing = self._has_sent_end = True
        self._unsent.clear()
        self._flush()
        return self._channel.streams.pop(self._name, None) is not None

    def _give_room(self) -> None:
        if self._taken >= _WINDOW // 4 and not self._is_paused:
            self._channel.send("stream", self._name, "room", self._taken)
            self._taken = 0

    def _flush(self) -> None:
        if chunk := bytes(self._unsent[: self._room]):
            del self._unsent[: len(chunk)]
            self._room -= len(chunk)
            self._channel.send("stream", self._name, "data", chunk)
        if self._is_closing and not (self._unsent or self._has_sent_end):
            self._has_sent_end = True
            self._channel.send("stream", self._name, "data", b"")
        self.on_full(bool(self._unsent))
        self._drained.notify()


def framed(message: Message) -> bytes:
    """Serializes a message for a pipe, with a length prefix."""
    body = pickle.dumps(message)
    return len(body).to_bytes(4) + body


def unframing(receive: Callable[[Message], None]) -> Sink:
    """Returns a sink that splits a pipe's bytes into `framed` messages, and calls `receive` with each."""
    unread = bytearray()

    def feed(chunk: bytes) -> None:
        unread.extend(chunk)
        while len(unread) >= (end := 4 + int.from_bytes(unread[:4])):
            message = pickle.loads(unread[4:end])
            del unread[:end]
            receive(message)

    return feed


def feeding(stdin: asyncio.WriteTransport, pause: Callable[[bool], None]) -> Sink:
    """Returns a sink that writes to a process's input, and calls `pause` while the process lags behind."""
    is_paused = False

    def resume_in_time() -> None:
        nonlocal is_paused
        if is_paused := stdin.get_write_buffer_size() > MB and not stdin.is_closing():
            asyncio.get_running_loop().call_later(0.002, resume_in_time)
        pause(is_paused)

    def feed(chunk: bytes) -> None:
        if not stdin.is_closing():
            stdin.write(chunk) if chunk else stdin.close()
            if not is_paused:
                resume_in_time()

    return feed
