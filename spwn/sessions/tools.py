"""Serves an agent's relay (`agents/relay.py`): calls of the workflow's tools, and commands to check against `deny`."""

import asyncio
import contextlib
import importlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from spwn.agents import dialects
from spwn.agents.equipment import ToolResult
from spwn.agents.protocol import Choice, Request
from spwn.agents.requests import Answer
from spwn.core import schemas
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.masking import mask
from spwn.core.waiting import Tasks
from spwn.sessions.kit import Kit
from spwn.sessions.notifier import Notifier
from spwn.sessions.principal import Principal
from spwn.sessions.sites import LONGEST_MESSAGE
from spwn.store.sessions import SessionRow

_CONNECTIONS = 32
_NOTES_IN_A_TURN = 20
_TEXT = {"type": "string", "minLength": 1, "maxLength": 10_000}
INBOX_TOOLS = {
    "inbox_post": {
        "description": "Leave a note for the person in charge, who will read it later. It gives no reply.",
        "schema": {"type": "object", "properties": {"text": _TEXT}, "required": ["text"]},
    },
    "inbox_ask": {
        "description": "Ask the person in charge a question that you cannot settle, and wait for the answer.",
        "schema": {
            "type": "object",
            "properties": {"question": _TEXT, "options": {"type": "array", "items": _TEXT, "maxItems": 20}},
            "required": ["question"],
        },
    },
}


class ActiveTurn(Protocol):
    """What tools need of the turn that is under way."""

    principal: Principal
    notes: int
    has_lost_its_tools: bool

    def waiting(self) -> contextlib.AbstractAsyncContextManager[None]: ...

    async def ask(self, request: Request) -> Answer: ...

    def note_refusal(self, title: str, command: str | None) -> None: ...


class Toolbox:
    """One session's tools. `socket` is where it listens for an unconfined agent."""

    turn: Callable[[], ActiveTurn | None]
    """Returns the turn that is under way. The session sets this."""
    redact: Callable[[str], str]
    """Masks secrets in a tool's result. The session's agent sets this."""

    def __init__(self, row: SessionRow, kit: Kit, notifier: Notifier, socket: Path) -> None:
        self.is_open = False
        self.has_checked = False
        """True once the agent's process has called its hook, which proves that `deny` sees its commands."""
        self._row = row
        self._kit = kit
        self._notifier = notifier
        self._socket = socket
        self._server: asyncio.Server | None = None
        self._connections = Tasks()

    @property
    def specs(self) -> dict[str, Any]:
        return self._kit.equipment.tools | (INBOX_TOOLS if self._kit.equipment.inbox else {})

    async def open(self, address: str | None) -> str:
        """Returns the address for the relay: the site's own `address` if it has one, and otherwise a Unix socket's."""
        self.is_open, self.has_checked = True, False
        if self.specs:
            await asyncio.to_thread(importlib.import_module, "spwn.agents.tool_server")
        if not (address or self._server):
            self._server = await asyncio.start_unix_server(self.accept, self._socket, limit=LONGEST_MESSAGE)
        return address or str(self._socket)

    async def close(self) -> None:
        if server := self._server:
            self._server = None
            server.close()
            self._socket.unlink(missing_ok=True)
        await self._connections.cancel()

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._connections) >= _CONNECTIONS:
            return writer.close()
        self._connections.start(self._serve(reader, writer)).add_done_callback(lambda _: writer.close())
        return None

    async def call(self, name: str, given: dict[str, Any]) -> ToolResult:
        """Calls a tool. Any failure is returned as the tool's error, which the agent can read and act on."""
        if name not in (specs := self.specs):
            return _failed(f"there is no tool '{name}': {did_you_mean(name, list(specs))}")
        if not (turn := self.turn()):
            return _failed("no turn is under way, so the tool cannot be called")
        try:
            if why := await schemas.mismatch_off_loop(given, specs[name]["schema"]):
                return _failed(f"the input does not fit the tool's schema: {why}")
            if name in INBOX_TOOLS and self._kit.equipment.inbox:
                return await (self._ask(turn, given) if name == "inbox_ask" else self._post(turn, given["text"]))
        except SpwnError as error:
            return _failed(error.message)
        async with turn.waiting():
            call_tool = self._kit.handlers.call_tool
            result = await call_tool(self._row.id, name, given) if call_tool else None
        turn.has_lost_its_tools |= result is None
        result = result and ToolResult(text=self.redact(result.text), is_error=result.is_error)
        return result or _failed("the run that gave this tool has ended, so it cannot be called: go on without it")

    def why_denied(self, command: str) -> str | None:
        from spwn.agents import policy

        if why := policy.why_denied(command, self._kit.equipment.deny):
            if turn := self.turn():
                turn.note_refusal(command, command)
            return f"The session's policy refuses this command: {why}."
        return None

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            purpose = await reader.readline()
            if purpose == b"tools\n" and self.specs:
                from spwn.agents import tool_server

                await tool_server.serve(reader, writer, self.specs, self.call)
            elif purpose == b"check\n":
                self.has_checked = True
                why = self.why_denied(str(json.loads(await reader.readline())["tool_input"].get("command", "")))
                writer.write(json.dumps(dialects.refusal_from_hook(why)).encode())
        except* (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            pass  # the relay hung up or sent nonsense; a hook that gets no answer refuses its command

    async def _post(self, turn: ActiveTurn, text: str) -> ToolResult:
        if turn.notes >= _NOTES_IN_A_TURN:
            return _failed(f"a turn can leave {_NOTES_IN_A_TURN} notes: put the rest in your reply")
        turn.notes += 1
        await self._notifier.post(self._row, mask(turn.principal.env.mask(text), self._kit.masks), turn.principal.run)
        return ToolResult(text="The note is in the inbox.")

    async def _ask(self, turn: ActiveTurn, given: dict[str, Any]) -> ToolResult:
        options = [Choice(id=label, label=label, kind="choice") for label in given.get("options", [])]
        answer = await turn.ask(
            Request(kind="question", title=given["question"], options=options, is_for_a_person=True)
        )
        if answer is None:
            return _failed("the person declined to answer")
        return ToolResult(text=answer.label if isinstance(answer, Choice) else str(answer))


def _failed(why: str) -> ToolResult:
    return ToolResult(text=why, is_error=True)
