"""Speaks HTTP/1.1, through h11, to the two ends of a request: the client in the sandbox, and the upstream host."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable, Iterator
from http import HTTPStatus

import h11

from spwn.gateway.refusal import Refusal
from spwn.gateway.streams import Stream

Headers = list[tuple[bytes, bytes]]

_LARGEST_HEAD = 64 << 10
_EVENTS_IN_A_ROW = 64
_HOP_BY_HOP = {
    *(b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade", b"expect", b"host"),
    *(b"proxy-connection", b"proxy-authorization", b"proxy-authenticate", b"http2-settings"),
}


def header(message: h11.Request | h11.Response, name: bytes) -> bytes:
    return b", ".join(value for each, value in message.headers if each == name)


def end_to_end_headers(message: h11.Request | h11.Response, without: Iterable[bytes] = ()) -> Headers:
    """Returns the headers that a proxy forwards, in their original letter case."""
    named = {name.strip() for name in header(message, b"connection").lower().split(b",")} - {b"content-length"}
    dropped = {*_HOP_BY_HOP, *named, *without}
    if header(message, b"transfer-encoding"):  # with both, two servers could disagree on where the body ends
        dropped.add(b"content-length")
    return [(name, value) for name, value in message.headers.raw_items() if name.lower() not in dropped]


class Peer:
    def __init__(self, stream: Stream, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.stream = stream
        self._http = h11.Connection(role, max_incomplete_event_size=_LARGEST_HEAD)
        self._events = 0

    @property
    def unread(self) -> bytes:
        """The bytes received after the last message. After a CONNECT, they are the start of the tunnel."""
        return self._http.trailing_data[0]

    async def send(self, *events: h11.Event) -> None:
        await self.stream.write(b"".join(self._http.send(event) or b"" for event in events))

    async def body(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self._receive(), h11.Data):
            yield bytes(event.data)

    def start_next_cycle(self) -> bool:
        """Gets ready for another request, and tells whether the connection can carry one."""
        if self._http.our_state is not h11.DONE or self._http.their_state is not h11.DONE:
            return False
        self._http.start_next_cycle()
        return True

    async def _receive(self) -> object:
        self._events += 1
        if self._events % _EVENTS_IN_A_ROW == 0:
            await asyncio.sleep(0)  # or many tiny buffered chunks would block the loop
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self.stream.read())
        return event


class Client(Peer):
    def __init__(self, stream: Stream) -> None:
        super().__init__(stream, h11.SERVER)
        self._method = b""

    async def request(self) -> h11.Request | None:
        event = await self._receive()
        self._method = event.method if isinstance(event, h11.Request) else b""
        return event if isinstance(event, h11.Request) else None

    async def body(self) -> AsyncIterator[bytes]:
        if self._http.they_are_waiting_for_100_continue:
            await self.send(h11.InformationalResponse(status_code=100, headers=[], reason=b"Continue"))
        async for piece in super().body():
            yield piece

    async def hang_up(self) -> None:
        """Waits, once the request has been read, until the client has gone. Its next request is kept for later."""
        while len(self.unread) < _LARGEST_HEAD:
            if not (data := await self.stream.read()):
                return
            self._http.receive_data(data)
        await asyncio.Future()

    async def refuse(self, status: int, body: bytes, content_type: str = "text/plain; charset=utf-8") -> None:
        """Sends an error response that closes the connection. If a response has begun, it is cut short instead."""
        if self._http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            return
        headers = [("content-type", content_type), ("content-length", str(len(body))), ("connection", "close")]
        head = h11.Response(status_code=status, headers=headers, reason=HTTPStatus(status).phrase)
        await self.send(head, h11.Data(b"" if self._method == b"HEAD" else body), h11.EndOfMessage())


class Upstream(Peer):
    """The connection to a host.

    Its errors are raised as a `Refusal`, so that they are not mistaken for the client's.
    """

    def __init__(self, stream: Stream, name: str) -> None:
        super().__init__(stream, h11.CLIENT)
        self._name = name

    async def response(self) -> h11.Response:
        while isinstance(event := await self._receive(), h11.InformationalResponse):
            pass
        if not isinstance(event, h11.Response):
            raise Refusal(502, f"{self._name} hung up without an answer")
        return event

    async def send(self, *events: h11.Event) -> None:
        with self._errors_as_refusals():
            await super().send(*events)

    async def _receive(self) -> object:
        with self._errors_as_refusals():
            return await super()._receive()

    @contextlib.contextmanager
    def _errors_as_refusals(self) -> Iterator[None]:
        try:
            yield
        except (OSError, h11.RemoteProtocolError):  # the error's text may quote the request, key included
            raise Refusal(502, f"{self._name} hung up, or did not answer in HTTP") from None
