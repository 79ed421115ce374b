"""Starts, restarts and closes a session's agent process.

The process is closed when it is idle, or when its settings change. The conversation outlasts it, and is loaded into the
next process.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path

from spwn.agents import confined
from spwn.agents.connection import AgentConnection
from spwn.agents.definitions import Agent
from spwn.agents.protocol import Tuning, Update
from spwn.agents.requests import Ask
from spwn.agents.scripted import ScriptedConnection
from spwn.agents.setup import Setup
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.masking import mask
from spwn.core.waiting import Tasks, shielded
from spwn.gateway.access import Charge
from spwn.processes import TerminalCommand
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.capacity import Capacity
from spwn.sessions.kit import Kit
from spwn.sessions.pinned import PinnedFiles
from spwn.sessions.principal import Principal
from spwn.sessions.prompt_options import PromptOptions
from spwn.sessions.tools import Toolbox
from spwn.sessions.transcript import Transcript
from spwn.sessions.worktree import Worktree
from spwn.store.sessions import SessionRow, SessionTable

Connection = AgentConnection | ScriptedConnection
READY_SECONDS = 120.0  # npx may have to download the agent first
_HELD_SECONDS = 90


class SessionAgent:
    on_update: Callable[[Update], None]
    """Called with everything that the agent does. The session sets this, `ask` and `on_request`."""
    ask: Ask
    on_request: Callable[[Principal], Charge]
    """Called before the gateway forwards each request to the model, with the principal that started the process."""

    def __init__(
        self,
        row: SessionRow,
        worktree: Worktree,
        kit: Kit,
        toolbox: Toolbox,
        catalog: AgentCatalog,
        pinned: PinnedFiles,
        capacity: Capacity,
        table: SessionTable,
        tasks: Tasks,
        home: Path,
    ) -> None:
        self.id = row.agent
        self.kit = kit
        self.toolbox = toolbox
        self.capacity = capacity
        self.is_to_fork = False
        """True while the row names another session's conversation, which the agent must copy before using it."""
        self.is_metered = False
        """True if the gateway measures what the process costs, so the agent's own reports are ignored."""
        self.connection: Connection | None = None
        self.transcript = Transcript(row.id, table, tasks, self.mask)
        self._row = row
        self._worktree = worktree
        self._catalog = catalog
        self._pinned = pinned
        self._table = table
        self._home = home
        self._process_env = self._latest_env = Environment({})
        self._process_secrets: Mapping[str, str] = {}
        self._log: Callable[[str, str], None] = lambda level, text: None
        self._held_until = 0.0
        self._is_afresh = False
        self._closing: asyncio.Task[None] | None = None
        toolbox.redact = self.redact

    def mask(self, text: str) -> str:
        """Hides the secrets that the process was started with, and those of the latest turn."""
        return mask(self._latest_env.mask(self._process_env.mask(text)), self.kit.masks)

    def redact(self, text: str) -> str:
        """Masks the values from `spwn secret` in text for the agent, which logs its conversation and sends it to a
        model.
        """
        return self._latest_env.mask_secrets(text)

    def note_secrets_in(self, text: str) -> None:
        for env in (self._process_env, self._latest_env.with_variables(self.kit.equipment.secrets)):
            env.note_secrets_in(text)

    async def connect(
        self,
        principal: Principal,
        options: PromptOptions | None = None,
        *,
        seconds: float = READY_SECONDS,
        prepared: Awaitable[None] | None = None,
    ) -> tuple[Connection, list[Update] | None]:
        """Returns a connection that is ready for a prompt, and the history that the agent replayed, if it did.

        A new process is started at once, but opens the folder only when `prepared` is done, since the agent reads its
        settings there.
        """
        self.capacity.mark_active(self._begin_closing)
        self._latest_env, self._log = principal.env, principal.log
        try:
            if self.connection and self.connection.alive and not self._must_restart_for(principal):
                async with asyncio.timeout(seconds):
                    return await self._choose(self.connection, options), None
            await self.close()  # two processes on one conversation lose turns
            self._process_env, self._process_secrets = principal.env, principal.env.secrets
            async with self.capacity.starts, asyncio.timeout(seconds):
                connection = await self._start(principal)
            if prepared:
                await prepared
            async with self.capacity.starts, asyncio.timeout(seconds):
                history = await self._open_conversation(connection, principal)
                return await self._choose(connection, options), history
        except BaseException as error:
            await self.close()
            if isinstance(error, TimeoutError):
                name = self._catalog.choose(principal, self.id).name
                raise SpwnError("timeout", f"{name} was not ready within {seconds:g} s") from None
            raise

    async def connect_between_turns(self, principal: Principal, seconds: float = READY_SECONDS) -> None:
        """Like `connect`, for a caller outside a turn. On a cluster, it takes a node's slot for the start."""
        worktree = self._worktree
        async with worktree.site.visit(principal, worktree.launcher, with_git=False) as visit, visit.slot():
            await self.connect(principal, seconds=seconds)

    async def seems_logged_out(self) -> bool:
        """Asks the agent whether it is logged out.

        Being closed meanwhile counts too: a prompt with no login does that.
        """
        connection = self.connection
        return connection is not None and (await connection.is_logged_out() or connection is not self.connection)

    async def forget_conversation(self) -> None:
        """Closes the process, and has the next `connect` start a new conversation."""
        self._row.conversation = None
        await self.close()

    async def begin_afresh(self, agent: str) -> None:
        """Like `forget_conversation`, but with no warning that it was lost. The next one may be with another agent."""
        await self.forget_conversation()
        self.id = self._row.agent = agent
        self._is_afresh = True

    @contextlib.asynccontextmanager
    async def attaching(self, principal: Principal) -> AsyncIterator[TerminalCommand]:
        """Closes the process, and gives the command that opens the conversation in the agent's own command line."""
        row, agent = self._row, self._catalog.available(principal.project, principal.env, principal.branch).get(self.id)
        if not agent.definition.attach:
            raise SpwnError("invalid", f"{agent.name} has no `attach` command in its definition")
        if not (row.conversation and self._table.last_turn(row.id)):
            raise SpwnError("invalid", f"session {row.short_id} has no conversation yet: send it a prompt first")
        await self.close()
        worktree = self._worktree
        try:
            async with worktree.site.visit(principal, worktree.launcher) as visit:
                definition = self._as_started(self.kit.equipment.given_to(agent), principal).definition
                argv = [word.replace("{sessionId}", row.conversation) for word in definition.attach or []]
                env = visit.env.for_child(definition.env) if visit.staging else definition.env
                yield await visit.launcher.for_terminal(argv, cwd=worktree.folder, env=env)
        finally:
            worktree.site.serve_model(None, None)
            # The agent's command line can keep the conversation locked for a while.
            self._held_until = time.monotonic() + _HELD_SECONDS

    @property
    def can_be_closed(self) -> bool:
        """False if the process has the only copy of its conversation."""
        return self.connection is None or self._can_restart

    def mark_idle(self) -> None:
        """Lets the process be closed after the idle timeout, if nothing would be lost with it."""
        if self._can_restart:
            self.capacity.mark_idle(self._begin_closing)

    async def close(self) -> None:
        self._begin_closing()
        if self._closing:
            await shielded(self._closing)

    @property
    def _can_restart(self) -> bool:
        return self.connection is not None and (self.connection.can_load or not self._was_prompted())

    def _must_restart_for(self, principal: Principal) -> bool:
        """Returns whether the variables or equipment have changed since the process started, so that it needs a
        restart.
        """
        if self.connection and self.connection.setup.equipment != self.kit.equipment:
            if not self._can_restart:
                raise SpwnError("invalid", f"{self.id} cannot load its conversation, so its equipment cannot change")
            return True
        if (
            principal.env.gives_children_the_same_as(self._process_env)
            and principal.env.secrets == self._process_secrets
        ):
            return False
        if not self._can_restart:
            why = "it cannot load its conversation, so it keeps the variables that it was started with"
            principal.log("warn", f"session {self._row.short_id}: {self.id} is not restarted for this turn: {why}")
        return self._can_restart

    async def _choose(self, connection: Connection, options: PromptOptions | None) -> Connection:
        row, options = self._row, options or PromptOptions()
        # Remember the default, for the next turn to go back to.
        if options.model and not row.model and (own := connection.setup.model):
            row.model = own
        await connection.choose(options.permission_mode or row.mode, options.model or row.model)
        return connection

    async def _start(self, principal: Principal) -> Connection:
        row, worktree, equipment, address = self._row, self._worktree, self.kit.equipment, ""
        if self.kit.is_incomplete:
            lost = "its env and mcpServers are no longer kept: give them to sessions.ensure again"
            raise SpwnError("not-found", f"session {row.short_id} cannot start its agent, as {lost}")
        if principal.env.has_secrets:
            self._require_no_secret(principal)
        script = self._catalog.script_for(principal)
        if (equipment.serves_tools or equipment.deny) and not script:
            address = await self.toolbox.open(worktree.site.serve_relay(self.toolbox.accept))
        await self._pinned.refresh_agents(principal)
        async with worktree.site.visit(principal, worktree.launcher, with_git=False) as visit:
            if row.confine is None:
                agent = self._catalog.choose(principal, self.id)
            elif visit.away:
                agent = await visit.away.find(self._catalog.choose(principal, self.id))
            else:
                agent = await self._catalog.resolved(principal, self.id, may_install=True)
            tuning = None if row.tuning is None else Tuning.model_validate(row.tuning)
            is_confined = row.confine is not None and bool(row.branch)
            agent = self._as_started(equipment.given_to(agent), principal)
            setup = Setup(agent, row.mode, row.model, tuning, equipment, is_confined=is_confined, address=address)
            if script:
                self.connection = ScriptedConnection(setup, script, row.id, self.on_update, self.ask, self.toolbox.call)
            else:
                self.connection = AgentConnection(setup, visit.launcher, self._log_or_pass_on, self.ask)
            await (connection := self.connection).start(worktree.folder, self._variables(visit.env, principal))
            return connection

    def _require_no_secret(self, principal: Principal) -> None:
        """Raises if the equipment would tell the agent a value from `spwn secret`.

        An unconfined agent may have one in a variable or for an MCP server. A confined agent may have one only as the
        model's key, which the gateway keeps from it.
        """
        agent = self._catalog.available(principal.project, principal.env, principal.branch).get(self.id)
        keys = agent.definition.confine.key if agent.definition.confine else []
        is_confined, equipment = self._row.confine is not None, self.kit.equipment
        given = equipment.model_dump_json(exclude={"env": set(keys)} if is_confined else {"env", "mcp_servers"})
        if names := principal.env.secrets_in(given):
            whose = f"the {'confined ' * is_confined}agent of session {self._row.short_id}"
            why = f"cannot be told the secret {names[0]}: use that in a tool, which runs in the workflow"
            raise SpwnError("denied", f"{whose} {why}", reason="secret")

    def _as_started(self, agent: Agent, principal: Principal) -> Agent:
        """Returns the agent ready to start. If it is confined, this also has the gateway serve its model."""
        model = None if self._row.confine is None else confined.model_of(agent, principal.env)
        if self._row.confine is not None and (why := confined.why_not_confinable(agent, principal.env)):
            raise SpwnError("agent-login", f"session {self._row.short_id} is confined, and {why}")
        self.is_metered = bool(model and model.api)
        gateway = self._worktree.site.serve_model(model, lambda: self.on_request(principal))
        return confined.as_started(agent, principal.env, gateway)

    def _log_or_pass_on(self, update: Update) -> None:
        if update.kind != "notice":
            return self.on_update(update)
        message = self.mask(": ".join(filter(None, (update.title, update.description))))
        return self._log("info" if update.severity == "info" else "warn", f"session {self._row.short_id}: {message}")

    def _begin_closing(self) -> None:
        self.capacity.mark_active(self._begin_closing)
        if self.connection or self.toolbox.is_open:
            self._worktree.site.serve_model(None, None)
            self._worktree.site.serve_relay(None)
            self.toolbox.is_open = False
            self.connection, self._closing = None, asyncio.create_task(self._close(self.connection))

    async def _close(self, connection: Connection | None) -> None:
        if connection:
            await connection.close()
        await self.toolbox.close()

    async def _open_conversation(self, connection: Connection, principal: Principal) -> list[Update] | None:
        row, name = self._row, connection.agent.name
        if row.conversation and self.is_to_fork:
            row.conversation, self.is_to_fork = await connection.fork(row.conversation, self._worktree.folder), False
            return await self._load(connection, row.conversation)
        if row.conversation and connection.can_load and self._was_prompted():
            try:
                return await self._load(connection, row.conversation)
            except SpwnError as error:
                if error.code != "not-found":
                    raise
        is_meant, self._is_afresh = self._is_afresh, False
        if self._table.last_answered(row.id) and not is_meant:
            lost = "no longer has its conversation, and starts a new one in the same worktree"
            principal.log("warn", f"{name} in session {row.id} {lost}")
        await connection.open(self._worktree.folder)
        if unsupported := connection.setup.unsupported:
            principal.log("warn", f"{name} goes on without what it cannot take: {', '.join(unsupported)}")
        row.conversation, row.conversation_usd, row.conversation_tokens = connection.conversation, 0, 0
        return [] if connection.can_load else None

    async def _load(self, connection: Connection, conversation: str) -> list[Update]:
        while True:
            try:
                return await connection.load(conversation, self._worktree.folder)
            except SpwnError as error:
                if error.code != "agent-error" or time.monotonic() > self._held_until:
                    raise
            await asyncio.sleep(2)

    def _was_prompted(self) -> bool:
        """Returns whether the conversation can be loaded. Agents store one only at its first prompt."""
        return self._table.next_message(self._row.id) > 0

    def _variables(self, env: Environment, principal: Principal) -> dict[str, str]:
        return env.for_child(
            {
                "SPWN_HOME": str(self._home),
                "SPWN_PROJECT_DIR": str(principal.project.dir),
                "SPWN_TERMINAL_ID": self._row.id,
            }
        )
