"""Reads a model's response as it streams past, and collects the token usage that the provider reports."""

import math

from spwn.core import limits
from spwn.gateway.endpoints import Dialect
from spwn.gateway.inference import BYTES_IN_A_TOKEN, Fields, as_fields, parse


class UsageReader:
    """Is fed the bytes of one response, which is either server-sent events or one JSON document."""

    def __init__(self, dialect: Dialect) -> None:
        self.usage: Fields = {}
        """The usage, under the provider's own field names."""
        self.model: str | None = None
        self.service_tier: str | None = None
        self.output_seen = 0
        """An estimate of the output tokens, for a response that ends before its usage comes."""
        self.has_stopped = False
        """True once the model has stopped writing, though the usage may be still to come."""
        self.has_ended = False
        """True once the last event has come."""
        self.has_failed = False
        self._is_document: bool | None = None
        self._pending = bytearray()
        self._read_event = {
            "messages": self._read_messages,
            "responses": self._read_responses,
            "chat": self._read_chat,
            "gemini": self._read_gemini,
        }[dialect]

    def read(self, piece: bytes) -> None:
        if self._is_document is None and piece.strip():
            self._is_document = piece.lstrip().startswith((b"{", b"["))
        self._pending += piece
        if not self._is_document and b"\n" in piece:
            *lines, self._pending = self._pending.split(b"\n")
            for line in lines:
                self._read_line(line)
        if len(self._pending) > limits.PAYLOAD:
            self._count_unread(self._pending)
            self._pending.clear()

    def finish(self) -> None:
        """Reads what is left, once no more will come."""
        rest, self._pending = self._pending, bytearray()
        if not self._is_document:
            self._read_line(rest)
        elif (document := parse(rest)) is None:
            self._count_unread(rest)
        else:
            for part in map(as_fields, document if isinstance(document, list) else [document]):
                self._note(part)
                self._count(part)
            self.has_stopped = True

    def _read_line(self, line: bytearray) -> None:
        if not line.startswith(b"data:"):
            return
        if (data := line.removeprefix(b"data:").strip()) == b"[DONE]":
            self.has_ended = True
        elif event := as_fields(parse(data)):
            self._note(event)
            self._read_event(event)
        else:
            self._count_unread(data)

    def _read_messages(self, event: Fields) -> None:
        self._note(as_fields(event.get("message")))
        kind = event.get("type")
        if kind == "content_block_delta":
            self._count(event.get("delta"))
        self.has_stopped |= kind == "message_delta"
        self.has_ended |= kind in ("message_stop", "error")

    def _read_responses(self, event: Fields) -> None:
        self._note(as_fields(event.get("response")))
        self._count(event.get("delta"))
        self.has_failed |= event.get("type") == "error"
        if event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            self.has_stopped = self.has_ended = True

    def _read_chat(self, event: Fields) -> None:
        for choice in _objects_in(event.get("choices")):
            self._count(choice.get("delta"))
            self.has_stopped |= bool(choice.get("finish_reason"))

    def _read_gemini(self, event: Fields) -> None:
        for candidate in _objects_in(event.get("candidates")):
            self._count(candidate.get("content"))
            self.has_stopped |= bool(candidate.get("finishReason"))

    def _note(self, fields: Fields) -> None:
        """Records an event's usage and model.

        Counts never fall, since some providers repeat one as 0 in a later event.
        """
        for name, value in as_fields(fields.get("usage") or fields.get("usageMetadata")).items():
            known = self.usage.get(name)
            if value is not None:
                self.usage[name] = max(known, value) if isinstance(known, int) and isinstance(value, int) else value
        if isinstance(model := fields.get("model") or fields.get("modelVersion"), str):
            self.model = model
        if isinstance(tier := fields.get("service_tier"), str):
            self.service_tier = tier
        self.has_failed |= bool(fields.get("error"))

    def _count(self, written: object) -> None:
        self.output_seen += math.ceil(_size_of_text(written) / BYTES_IN_A_TOKEN)

    def _count_unread(self, data: bytearray) -> None:
        self.output_seen += len(data) // BYTES_IN_A_TOKEN


def _objects_in(value: object) -> list[Fields]:
    return [as_fields(each) for each in value] if isinstance(value, list) else []


def _size_of_text(value: object) -> int:
    size, waiting = 0, [value]
    while waiting:
        if isinstance(each := waiting.pop(), str):
            size += len(each.encode(errors="replace"))
        elif isinstance(each, dict):
            waiting += [inner for name, inner in each.items() if name not in ("type", "role")]
        elif isinstance(each, list):
            waiting += each
    return size
