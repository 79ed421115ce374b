"""Builds a session's transcript from its agent's updates, and saves it as it grows."""

import asyncio
import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from typing_extensions import TypedDict

from spwn.agents.protocol import Update
from spwn.core.errors import SpwnError
from spwn.core.waiting import Tasks
from spwn.store.sessions import SessionTable

BlockKind = Literal["text", "thinking", "toolUse", "toolResult"]
Role = Literal["user", "assistant"]

_SAVE_AFTER_SECONDS, _RETRY_SECONDS = 0.1, 1
_LONGEST_OUTPUT = 200_000
_SPOKEN: dict[str, BlockKind] = {"agent_message_chunk": "text", "agent_thought_chunk": "thinking"}


class TranscriptBlock(TypedDict):
    kind: BlockKind
    text: str
    name: str | None
    isError: bool
    id: str | None


class TranscriptTurn(TypedDict):
    uuid: str
    parentUuid: str | None
    role: Role
    """A tool's result is the user's."""
    timestamp: str
    model: str | None
    blocks: list[TranscriptBlock]


@dataclass
class _Block:
    kind: BlockKind
    parts: list[str]
    name: str | None = None
    id: str | None = None
    is_error: bool = False
    printed: str = ""
    """For a tool call, what its command has printed so far."""


@dataclass
class _Message:
    position: int
    uuid: str
    parent: str | None
    role: Role
    model: str | None
    timestamp: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="milliseconds"))
    blocks: list[_Block] = field(default_factory=list)


class Transcript:
    """One session's transcript. Only the message being written and the unfinished tool calls are kept in memory."""

    def __init__(self, session: str, table: SessionTable, tasks: Tasks, mask: Callable[[str], str]) -> None:
        self.model: str | None = None
        self._session = session
        self._table = table
        self._tasks = tasks
        self._mask = mask
        self._last: _Message | None = None
        self._speaking: tuple[str, str | None] | None = None
        self._tools: dict[str, tuple[_Message, _Block]] = {}
        self._reply: list[_Block] = []
        self._unsaved: dict[int, _Message] = {}
        self._timer: asyncio.TimerHandle | None = None

    def add_prompt(self, text: str, message_id: str | None = None) -> None:
        self._tools.clear()
        self._reply.clear()
        self._begin("user", message_id).blocks.append(_Block("text", [text]))

    def add_steering(self, text: str) -> None:
        self._begin("user").blocks.append(_Block("text", [text]))

    def add(self, update: Update) -> bool:
        """Adds an update, and tells whether it began a new message."""
        before = self._last
        if update.retracts_the_reply:
            self._drop_last_words()
        if kind := _SPOKEN.get(update.kind):
            self._add_words(kind, update)
        elif update.kind in ("tool_call", "tool_call_update") and update.tool_call_id:
            self._add_tool(update.tool_call_id, update)
        return self._last is not before

    def take_reply(self) -> str | None:
        """Returns what the agent has said since the prompt, unmasked. Anything that it says later is a new block."""
        texts = [text for block in self._reply if (text := "".join(block.parts)).strip()]
        self._reply, self._speaking = [], None
        return "\n\n".join(texts) or None

    async def save(self) -> None:
        if self._timer:
            self._timer.cancel()
        unsaved, self._unsaved, self._timer = self._unsaved, {}, None
        try:
            await self._table.save_messages(self._session, {at: self._as_json(each) for at, each in unsaved.items()})
        except SpwnError:  # keep the messages until the store can be written to
            self._unsaved |= unsaved
            self._save_in(_RETRY_SECONDS)
            raise

    async def read(self, *, start: int = 0, count: int = -1, last: int | None = None) -> list[TranscriptTurn]:
        await self.save()
        start = self.length - last if last else start
        return [json.loads(message) for message in self._table.messages(self._session, start, count)]

    @property
    def length(self) -> int:
        """The number of messages, saved or not."""
        return self._last.position + 1 if self._last else self._table.next_message(self._session)

    def _drop_last_words(self) -> None:
        """Drops what the agent has said since its last tool call."""
        blocks = self._assistant().blocks
        while blocks and blocks[-1].kind != "toolUse":
            dropped = blocks.pop()
            self._reply = [block for block in self._reply if block is not dropped]
        self._speaking = None

    def _add_words(self, kind: BlockKind, update: Update) -> None:
        message = self._assistant()
        if self._speaking != (kind, update.message_id):
            self._speaking = (kind, update.message_id)
            message.blocks.append(_Block(kind, []))
            if kind == "text":
                self._reply.append(message.blocks[-1])
        message.blocks[-1].parts.append(update.text)

    def _add_tool(self, call: str, update: Update) -> None:
        if call not in self._tools:
            if update.kind != "tool_call":
                return
            self._tools[call] = self._assistant(), _Block("toolUse", [], update.name or update.title, call)
            self._tools[call][0].blocks.append(self._tools[call][1])
            self._speaking = None
        message, block = self._tools[call]
        if update.raw_input or (update.title and not block.parts):
            block.parts = [_as_text(update.raw_input or update.title)]
            self._changed(message)
        if printed := update.command_output:
            block.printed = _end_of(block.printed + printed)
        if update.status in ("completed", "failed"):
            del self._tools[call]
            result = _Block(
                "toolResult", [block.printed or _output(update)], block.name, call, update.status == "failed"
            )
            self._begin("user").blocks.append(result)

    def _assistant(self) -> _Message:
        return self._changed(self._last) if self._last and self._last.role == "assistant" else self._begin("assistant")

    def _begin(self, role: Role, message_id: str | None = None) -> _Message:
        position, parent = (self._last.position + 1, self._last.uuid) if self._last else self._stored_end()
        model = self.model if role == "assistant" else None
        self._last, self._speaking = _Message(position, message_id or str(uuid.uuid4()), parent, role, model), None
        return self._changed(self._last)

    def _stored_end(self) -> tuple[int, str | None]:
        position = self._table.next_message(self._session)
        last = self._table.messages(self._session, position - 1)
        return position, json.loads(last[0])["uuid"] if last else None

    def _changed(self, message: _Message) -> _Message:
        self._unsaved[message.position] = message
        self._save_in(_SAVE_AFTER_SECONDS)
        return message

    def _save_in(self, seconds: float) -> None:
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(seconds, lambda: self._tasks.start(self.save()))

    def _as_json(self, message: _Message) -> str:
        """Masks each block whole and not chunk by chunk, since a secret can be split between two chunks."""
        blocks: list[TranscriptBlock] = [
            {
                "kind": block.kind,
                "text": self._mask("".join(block.parts)),
                "name": block.name and self._mask(block.name),
                "isError": block.is_error,
                "id": block.id,
            }
            for block in message.blocks
        ]
        stored: TranscriptTurn = {
            "uuid": message.uuid,
            "parentUuid": message.parent,
            "role": message.role,
            "timestamp": message.timestamp,
            "model": message.model,
            "blocks": blocks,
        }
        return json.dumps(stored)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _end_of(output: str) -> str:
    """Cuts at a line's end, so that no part of a secret is left that masking would not know."""
    if len(output) <= _LONGEST_OUTPUT:
        return output
    return "[...]\n" + output[-_LONGEST_OUTPUT // 2 :].partition("\n")[2]


def _output(update: Update) -> str:
    if isinstance(update.raw_output, str):
        return update.raw_output
    shown = [item.get("content", {}).get("text") for item in update.content or [] if isinstance(item, dict)]
    return "\n".join(filter(None, shown)) or _as_text(update.raw_output or "")
