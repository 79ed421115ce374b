"""A session's link to its agent, whose process comes and goes while the conversation lasts."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from spwn.agents.connection import AgentConnection
from spwn.agents.protocol import Tuning, Update
from spwn.agents.requests import Ask
from spwn.agents.scripted import ScriptedConnection
from spwn.agents.setup import Setup
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.waiting import shielded
from spwn.sessions.facilities import Facilities
from spwn.sessions.principal import Principal
from spwn.store.sessions import SessionRow

Connection = AgentConnection | ScriptedConnection
READY_SECONDS = 120.0  # npx may have to download the agent first
_HELD_SECONDS = 90


class Conversation:
    def __init__(self, row: SessionRow, shared: Facilities, on_update: Callable[[Update], None], ask: Ask) -> None:
        self.agent: Connection | None = None
        self.env: Environment | None = None
        self._row = row
        self._shared = shared
        self._on_update = on_update
        self._ask = ask
        self._held_until = 0.0
        self._closing: asyncio.Task[None] | None = None

    async def connect(
        self, principal: Principal, *, seconds: float = READY_SECONDS, prepared: Awaitable[None] | None = None
    ) -> tuple[Connection, list[Update] | None]:
        """The agent, ready for a prompt, and the history that it replayed: None if it cannot tell.

        It is started at once, but shown the folder only when `prepared` is done, since it reads its settings there.
        """
        self._shared.capacity.wake(self._begin_closing)
        if self.agent and self.agent.alive:
            return self.agent, None
        await self.close()  # two processes on one conversation lose turns
        row, tuning = self._row, Tuning.model_validate(self._row.tuning or {})
        setup = Setup(self._shared.agent(principal, row.agent), row.mode, row.model, tuning)
        self.env = principal.env
        agent = self.agent = (
            ScriptedConnection(setup, script, row.id, self._on_update, self._ask)
            if (script := self._shared.script_for(principal))
            else AgentConnection(setup, self._shared.launcher, self._on_update, self._ask)
        )
        try:
            async with self._shared.capacity.starts, asyncio.timeout(seconds):
                await agent.start(Path(self._row.cwd), self._variables(principal))
            if prepared:
                await prepared
            async with self._shared.capacity.starts, asyncio.timeout(seconds):
                return agent, await self._open(agent, principal)
        except BaseException as error:
            await self.close()
            if isinstance(error, TimeoutError):
                raise SpwnError("timeout", f"{setup.agent.name} was not ready within {seconds:g} s") from None
            raise

    async def seems_logged_out(self) -> bool:
        """Also if it is closed before it can say, as it is when a prompt fails for want of a login."""
        agent = self.agent
        return agent is not None and (await agent.is_logged_out() or agent is not self.agent)

    async def abandon(self) -> None:
        """The next `connect` starts a new conversation."""
        self._row.conversation = None
        await self.close()

    def note_takeover(self) -> None:
        """An agent's own command line can hold on to the conversation for a while after it has quit."""
        self._held_until = time.monotonic() + _HELD_SECONDS

    def rest(self) -> None:
        """Lets an agent be closed in time, if nothing would be lost with it."""
        if self.agent and (self.agent.can_load or not self._was_prompted()):
            self._shared.capacity.rest(self._begin_closing)

    async def close(self) -> None:
        self._begin_closing()
        if self._closing:
            await shielded(self._closing)

    def _begin_closing(self) -> None:
        self._shared.capacity.wake(self._begin_closing)
        if agent := self.agent:
            self.agent, self._closing = None, asyncio.create_task(agent.close())

    async def _open(self, agent: Connection, principal: Principal) -> list[Update] | None:
        row, cwd = self._row, Path(self._row.cwd)
        if row.conversation and agent.can_load and self._was_prompted():
            try:
                return await self._load(agent, row.conversation)
            except SpwnError as error:
                if error.code != "not-found":
                    raise
        if self._shared.table.last_reply(row.id):
            lost = "no longer has its conversation, and starts a new one in the same worktree"
            principal.log("warn", f"{agent.agent.name} in session {row.id} {lost}")
        await agent.open(cwd)
        if unheeded := agent.setup.unheeded:
            principal.log("warn", f"{agent.agent.name} goes on without what it cannot take: {', '.join(unheeded)}")
        row.conversation, row.conversation_usd = agent.conversation, 0
        return [] if agent.can_load else None

    async def _load(self, agent: Connection, conversation: str) -> list[Update]:
        while True:
            try:
                return await agent.load(conversation, Path(self._row.cwd))
            except SpwnError as error:
                if error.code != "agent-error" or time.monotonic() > self._held_until:
                    raise
            await asyncio.sleep(2)

    def _was_prompted(self) -> bool:
        """A conversation that never was cannot be loaded."""
        return self._shared.table.next_message(self._row.id) > 0

    def _variables(self, principal: Principal) -> dict[str, str]:
        return principal.env.for_child(
            {
                "SPWN_HOME": str(self._shared.home.path),
                "SPWN_PROJECT_DIR": str(principal.project.dir),
                "SPWN_TERMINAL_ID": self._row.id,
            }
        )
