"""Renders a session's recent conversation and open question as plain text, as a terminal would show them."""

from typing import Literal

from spwn.sessions.session import Session
from spwn.sessions.transcript import TranscriptTurn

Paragraph = tuple[Literal["prompt", "reply", "tool"], str]
"""The kind of one piece of a message, and its text."""

_MESSAGES = 12
_LINES = 60
_TOOL_CHARACTERS = 200


async def screen(session: Session) -> str:
    request, selected = session.request, session.exchange.selected if session.exchange else 0
    messages = await session.agent.transcript.read(last=_MESSAGES)
    lines = "\n\n".join(text for message in messages for _, text in paragraphs(message)).splitlines()[-_LINES:]
    if request:
        lines += ["", f"Allow this? {request.in_full}" if request.kind == "permission" else request.title]
        lines += [f"{'>' if n == selected else ' '} {n + 1}. {each.label}" for n, each in enumerate(request.options)]
    return "\n".join([*lines, *([f"> {session.row.draft}"] if session.row.draft else [])]).lstrip("\n")


def paragraphs(message: TranscriptTurn) -> list[Paragraph]:
    shown: list[Paragraph] = []
    for block in message["blocks"]:
        if block["kind"] == "text":
            shown.append(("prompt", f"> {block['text']}") if message["role"] == "user" else ("reply", block["text"]))
        elif block["kind"] != "thinking":
            label = block["name"] if block["kind"] == "toolUse" else "failed" if block["isError"] else "result"
            shown.append(("tool", f"[{label}] {' '.join(block['text'][:_TOOL_CHARACTERS].split())}"))
    return shown
