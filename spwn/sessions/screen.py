"""A session as text, the way that a terminal would show it."""

from typing import Any

from spwn.agents.protocol import Request

MESSAGES = 12

_LINES = 60
_TOOL_CHARACTERS = 200


def render(messages: list[dict[str, Any]], request: Request | None, selected: int = 0) -> str:
    paragraphs = [text for message in messages for block in message["blocks"] if (text := _show(message, block))]
    lines = "\n\n".join(paragraphs).splitlines()[-_LINES:]
    if request:
        lines += ["", f"Allow this? {request.title}" if request.kind == "permission" else request.title]
        lines += [f"{'>' if n == selected else ' '} {n + 1}. {each.label}" for n, each in enumerate(request.options)]
    return "\n".join(lines).lstrip("\n")


def _show(message: dict[str, Any], block: dict[str, Any]) -> str:
    text: str = block["text"]
    if block["kind"] == "text":
        return f"> {text}" if message["role"] == "user" else text
    if block["kind"] == "thinking":
        return ""
    label = block["name"] if block["kind"] == "toolUse" else "failed" if block["isError"] else "result"
    return f"[{label}] {' '.join(text[:_TOOL_CHARACTERS].split())}"
