"""A fake agent that plays a script inside the server and starts no process.

Simulated packets and `spwn test` use it.
"""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from spwn.agents.definitions import Agent, ConfineTable, Definition
from spwn.agents.equipment import SERVER_NAME, ToolResult
from spwn.agents.protocol import Choice, Cost, Prompt, Reply, Request, TokenCount, Update
from spwn.agents.requests import Ask, refuses
from spwn.agents.setup import Setup
from spwn.core.errors import SpwnError
from spwn.core.models import Model
from spwn.core.waiting import unless

_ALLOW_OR_NOT = [
    Choice(id="allow", label="Allow", kind="allow_once"),
    Choice(id="deny", label="Deny", kind="reject_once"),
]


class Write(NamedTuple):
    path: Path
    """Relative to the agent's working folder, unless it is absolute."""
    text: str | None
    """The text to write, or None to remove the file."""
    append: bool = False


class Step(NamedTuple):
    """What the agent does in one turn, in the order of these fields. A refused `request` ends the turn."""

    request: Request | None = None
    calls: tuple[tuple[str, dict[str, Any]], ...] = ()
    """The name and input of each of the workflow's tools that the agent calls."""
    seconds: float = 0
    writes: tuple[Write, ...] = ()
    messages: tuple[str, ...] = ()
    tokens: int | None = None
    usd: float | None = None
    error: SpwnError | None = None


class Asked(Model):
    """A prompt, with the settings that its agent had at the time."""

    text: str
    session: str
    images: int
    permission_mode: str | None
    model: str | None
    system: str | None
    effort: str | None


def permission(title: str, command: str | None = None) -> Request:
    request = Request(kind="permission", title=title, options=_ALLOW_OR_NOT, tool_kind="other", paths=[])
    return (
        request.model_copy(update={"command": command, "tool_kind": "execute", "input": {"command": command}})
        if command
        else request
    )


class Script:
    """Takes the place of every agent that its principal would start.

    `play` is given a prompt, and returns the step for that turn. `note` is called for each tool call and steering
    message.
    """

    def __init__(
        self,
        play: Callable[[Asked], Awaitable[Step]],
        note: Callable[[str, dict[str, Any]], Awaitable[object]] = lambda kind, fields: asyncio.sleep(0),
    ) -> None:
        self.play = play
        self.note = note
        self.histories: dict[str, list[Update]] = defaultdict(list)
        self.costs: dict[str, float] = defaultdict(float)

    @staticmethod
    def agent(agent_id: str | None) -> Agent:
        return Agent(
            agent_id or "simulated",
            Definition(command=["-"], confine=ConfineTable(), supports=["system", "effort", "images", "fork", "steer"]),
            ["-"],
            True,
        )


class ScriptedConnection:
    """Plays a script behind as much of the interface of `AgentConnection` as a session uses."""

    can_load = can_steer = True

    def __init__(
        self,
        setup: Setup,
        script: Script,
        session: str,
        on_update: Callable[[Update], None],
        ask: Ask,
        call: Callable[[str, dict[str, Any]], Awaitable[ToolResult]],
    ) -> None:
        self.agent = setup.agent
        self.setup = setup
        self.alive = True
        self.conversation = ""
        self._script = script
        self._session = session
        self._on_update = on_update
        self._ask = setup.deciding(ask)
        self._call = call
        self._cwd = Path()
        self._cancelled: asyncio.Future[None] = asyncio.Future()

    async def start(self, cwd: Path, env: Mapping[str, str]) -> None:
        self._cwd = cwd

    async def is_logged_out(self) -> bool:
        return False

    async def open(self, cwd: Path) -> None:
        self.conversation = str(uuid.uuid4())

    async def load(self, conversation: str, cwd: Path) -> list[Update]:
        self.conversation = conversation
        return self._script.histories[conversation]

    async def fork(self, conversation: str, cwd: Path) -> str:
        self._script.histories[copy := str(uuid.uuid4())] = list(self._script.histories[conversation])
        return copy

    async def choose(self, mode: str | None, model: str | None) -> None:
        self.setup.choices, self.setup.model = (mode, model), model

    def require_able_to_take(self, prompt: Prompt) -> None:
        pass

    async def steer(self, text: str) -> bool:
        await self._script.note("steer", {"text": text, "session": self._session})
        return True

    async def prompt(self, prompt: Prompt) -> Reply:
        self._cancelled, text = asyncio.Future(), prompt.text
        self._script.histories[self.conversation].append(_chunk("user_message_chunk", text))
        (mode, model), equipment = self.setup.choices, self.setup.equipment
        asked = Asked(
            text=text,
            session=self._session,
            images=len(prompt.images),
            permission_mode=mode,
            model=model,
            system=equipment.system,
            effort=equipment.effort,
        )
        step = await self._script.play(asked)
        answer = await self._ask(step.request) if step.request else ""
        for name, given in () if refuses(answer) else step.calls:
            await unless(self._cancelled, self._call_tool(name, given))
        if step.seconds:
            await unless(self._cancelled, asyncio.sleep(step.seconds))
        if self._cancelled.done():
            return Reply(stop_reason="cancelled")
        if refuses(answer):
            self._on_update(_chunk("agent_message_chunk", "I was refused."))
            return Reply()
        self._act(step)
        if step.error:
            raise step.error
        return Reply(usage=TokenCount(total_tokens=step.tokens))

    def cancel(self) -> None:
        if not self._cancelled.done():
            self._cancelled.set_result(None)

    async def close(self) -> None:
        self.alive = False

    async def _call_tool(self, name: str, given: dict[str, Any]) -> None:
        call = Update(kind="tool_call", tool_call_id=str(uuid.uuid4()), name=f"mcp__{SERVER_NAME}__{name}")
        self._on_update(call.model_copy(update={"raw_input": given}))
        result = await self._call(name, given)
        status = "failed" if result.is_error else "completed"
        self._on_update(call.model_copy(update={"status": status, "raw_output": result.text}))
        await self._script.note(
            "toolCall", {"name": name, "input": given, **result.model_dump(), "session": self._session}
        )

    def _act(self, step: Step) -> None:
        for write in step.writes:
            _write(self._cwd / write.path, write)
            call = Update(kind="tool_call", tool_call_id=str(uuid.uuid4()), name="Write", title=str(write.path))
            self._on_update(call.model_copy(update={"status": "completed", "raw_output": "written"}))
        for message in step.messages:
            self._on_update(_chunk("agent_message_chunk", message))
        if step.usd is not None:
            self._script.costs[self.conversation] += step.usd
            cost = Cost(amount=self._script.costs[self.conversation], currency="USD")
            self._on_update(Update(kind="usage_update", cost=cost))


def _write(path: Path, write: Write) -> None:
    try:
        if write.text is None:
            path.unlink(missing_ok=True)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab" if write.append else "wb") as file:
            file.write(write.text.encode())
    except OSError as error:
        raise SpwnError("invalid", f"the script cannot write {write.path}: {error.strerror}") from None


def _chunk(kind: str, text: str) -> Update:
    return Update(kind=kind, content={"type": "text", "text": text}, message_id=str(uuid.uuid4()))
