"""Builds the text of the notification for an inbox item."""

import json
from pathlib import Path
from typing import NamedTuple

from spwn.core.waiting import now_ms
from spwn.store.inbox import Item

_HEADINGS = {"question": "a question", "post": "a note", "blocked": "an agent is waiting", "stuck": "a run is stuck"}


class Message(NamedTuple):
    title: str
    text: str
    """The item's own text. It is the part that gets shortened for a service that takes only short messages."""
    details: str


def message_for(item: Item, folder: Path | None, run: str | None) -> Message:
    """Returns the message for `item`. `folder` is its project's folder, and `run` is its run's ref."""
    lines = [f"Project: {folder}"] if folder else []
    lines += [f"Run: {run}"] if run else []
    title = f"spwn{f' in {folder.name}' if folder else ''}: {_HEADINGS[item.kind]}"
    return Message(title, item.text + _choices(item), "\n".join([*lines, _what_to_do(item)]))


def _choices(item: Item) -> str:
    if item.options:
        return f"\nOptions: {' | '.join(item.options)}"
    return f"\nAn answer is JSON that fits {json.dumps(item.answer_schema)}" if item.answer_schema else ""


def _what_to_do(item: Item) -> str:
    if item.closed_at or (item.deadline is not None and item.deadline <= now_ms()):
        return f"Item {item.id} {'has been answered' if item.answer else 'is no longer in the inbox'}"
    return f"Dismiss: spwn reply {item.id} ok" if item.kind == "post" else f"Answer: spwn reply {item.id} ANSWER"
