"""Parses an inference request, and makes sure that its response will report usage."""

import json
import re
from functools import cached_property
from typing import Any

from spwn.gateway.endpoints import Dialect, Endpoint
from spwn.gateway.refusal import Refusal

Fields = dict[str, Any]
"""A JSON object from an agent or a provider, which may hold anything."""

BYTES_IN_A_TOKEN = 4

_MOST_VALUES = 1_000_000
_TOKENS_IN_AN_IMAGE = 1600
_ATTACHMENT = re.compile(rb'(?:;base64,|"data": ?")[\w+/=]{6400,}')


def parse(text: bytes | bytearray) -> object:
    """Parses JSON. Returns None if it is invalid, or has so many values that they would take hundreds of megabytes."""
    if len(text) > 2 * _MOST_VALUES and sum(map(text.count, b",[{")) > _MOST_VALUES:
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def as_fields(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


class Inference:
    """One inference request. Only OpenAI's are parsed before they are sent, so that the rest are not delayed."""

    def __init__(self, dialect: Dialect, endpoint: Endpoint, body: bytes) -> None:
        self.dialect = dialect
        self.body = body
        self._endpoint = endpoint
        if dialect in ("responses", "chat"):
            self._make_meterable()

    @property
    def model(self) -> str | None:
        model = self._endpoint.model or self._settings.get("model")
        return model if isinstance(model, str) else None

    @property
    def is_streamed(self) -> bool:
        return self._endpoint.is_streamed if self.dialect == "gemini" else self._settings.get("stream") is True

    def estimate_tokens(self) -> int:
        text, attachments = _ATTACHMENT.subn(b"", self.body)
        return len(text) // BYTES_IN_A_TOKEN + attachments * _TOKENS_IN_AN_IMAGE

    @cached_property
    def _settings(self) -> Fields:
        return _settings_in(as_fields(parse(self.body)))

    def _make_meterable(self) -> None:
        if not (fields := as_fields(parse(self.body))):
            raise Refusal(
                400, "a request to the model must be a JSON object, not compressed, so that it can be metered"
            )
        if fields.get("background"):
            raise Refusal(400, "a confined agent may not ask for a background response, which cannot be metered")
        self._settings = _settings_in(fields)
        if self.dialect == "chat" and fields.get("stream"):
            self._ask_for_usage(fields)

    def _ask_for_usage(self, fields: Fields) -> None:
        options = as_fields(fields.get("stream_options"))
        if "stream_options" not in fields:  # append it: serializing a long conversation takes milliseconds
            self.body = self.body.rstrip()[:-1] + b',"stream_options":{"include_usage":true}}'
        elif options.get("include_usage") is not True:
            fields["stream_options"] = {**options, "include_usage": True}
            self.body = json.dumps(fields, separators=(",", ":")).encode()


def _settings_in(fields: Fields) -> Fields:
    """Keeps only the fields that metering needs, as parsed JSON can be many times the size of its text."""
    return {name: value for name in ("model", "stream") if isinstance(value := fields.get(name), str | bool)}
