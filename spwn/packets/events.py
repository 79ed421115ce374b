"""Defines the events that a packet's run publishes to those who follow it."""

from typing import Literal, Protocol

from typing_extensions import TypedDict

from spwn.core.models import Json

EventType = Literal[
    "run_started", "prompt_started", "attempt_started", "prompt_completed", "prompt_failed", "run_completed"
]


class PacketEvent(TypedDict):
    type: EventType
    prompt: str | None
    at: int
    data: dict[str, Json]


class EmitEvent(Protocol):
    """Publishes one event. `prompt` is the id of the prompt that it is about, or None for the whole run."""

    def __call__(self, kind: EventType, prompt: str | None, **data: Json) -> None: ...
