"""A session as a terminal would show it, and the keys that a person would press there."""

from typing import Literal

from spwn.core.errors import SpwnError
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session
from spwn.sessions.transcript import TranscriptTurn

Paragraph = tuple[Literal["prompt", "reply", "tool"], str]
"""What a piece of a message is, and its text as a terminal shows it."""

_MESSAGES = 12
_LINES = 60
_TOOL_CHARACTERS = 200
_KEYS = ("up", "down", "enter", "escape", "c-c", *"123456789")


async def screen(session: Session) -> str:
    request, selected = session.request, session.exchange.selected if session.exchange else 0
    messages = await session.agent.transcript.read(last=_MESSAGES)
    lines = "\n\n".join(text for message in messages for _, text in paragraphs(message)).splitlines()[-_LINES:]
    if request:
        lines += ["", f"Allow this? {request.title}" if request.kind == "permission" else request.title]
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


async def press(session: Session, principal: Principal, named: str) -> None:
    if (key := named.lower()) not in _KEYS:
        raise SpwnError("invalid", f"unknown key '{named}': press Up, Down, Enter, Escape, C-c or a digit")
    exchange, request, draft = session.exchange, session.request, session.row.draft
    if not (exchange and request):
        if key in ("escape", "c-c"):
            await session.interrupt(principal)
        elif key == "enter" and draft.strip():
            await session.send(principal, "")
    elif key in ("escape", "c-c"):
        session.answer("deny")
    elif key in ("up", "down"):
        exchange.selected = max(0, min(exchange.selected + (1 if key == "down" else -1), len(request.options) - 1))
    elif key == "enter" and draft and request.kind == "question":
        session.row.draft = ""
        session.answer(draft)
        await session.add_to_draft("")
    elif (number := exchange.selected if key == "enter" else int(key) - 1) < len(request.options):
        exchange.answer(request.options[number])
    else:
        raise SpwnError("invalid", f"there is no choice {number + 1}: the agent offers {len(request.options)}")
