"""One agent process, and the one conversation that spwn holds with it."""

import asyncio
import contextlib
import importlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spwn import __version__
from spwn.agents import failures
from spwn.agents.definitions import Agent
from spwn.agents.protocol import Opened, Reply, Request, Tuning, Update
from spwn.agents.requests import Answer, Ask, ask_form, ask_permission, interpret
from spwn.errors import SpwnError, did_you_mean
from spwn.processes import Child, Processes
from spwn.waiting import Tasks

if TYPE_CHECKING:
    from acp.connection import Connection

STANDARD_MODES = ("default", "acceptEdits", "plan", "bypassPermissions")

_LAST_WORDS = 2000
_AUTH_STATUS_SECONDS = 10


class AgentConnection:
    """`on_update` hears of everything that the agent does, and `ask` of what it needs an answer to."""

    def __init__(self, agent: Agent, processes: Processes, on_update: Callable[[Update], None], ask: Ask) -> None:
        self.agent = agent
        self.conversation = ""
        self.model: str | None = None
        self.unheeded: list[str] = []
        """What it was asked for, and has no way to take."""
        self._processes = processes.scope()
        self._on_update = on_update
        self._ask = ask
        self._child: Child | None = None
        self._rpc: Connection | None = None
        self._capabilities: dict[str, Any] = {}
        self._stderr = b""
        self._mode: str | None = None
        self._said = ""
        """The end of what it has said since its last tool call, which is where an agent puts an error."""
        self._failed = False
        self._tool_titles: dict[str, str] = {}
        self._tasks = Tasks()

    @property
    def can_load(self) -> bool:
        return bool(self._capabilities.get("loadSession"))

    @property
    def alive(self) -> bool:
        return self._child is not None and self._child.running

    async def start(self, cwd: Path, env: Mapping[str, str]) -> None:
        assert self.agent.argv
        reader = asyncio.StreamReader(limit=1 << 20)

        def feed(chunk: bytes) -> None:
            reader.feed_data(chunk) if chunk else reader.feed_eof()

        try:
            child = self._child = await self._processes.start(
                self.agent.argv, cwd=cwd, env={**env, **self.agent.definition.env}, stdout=feed, stderr=self._keep
            )
        except SpwnError as error:
            raise SpwnError("agent-missing", f"{self.agent.name} cannot be started: {error}") from None
        self._tasks.start(_hang_up_on_exit(child, reader))
        sdk = await asyncio.to_thread(importlib.import_module, "acp.connection")  # slow, so while the agent starts
        self._rpc = sdk.Connection(self._handle, _Pipe(child), reader)
        hello = await self._request(
            "initialize",
            protocolVersion=1,
            clientCapabilities={"elicitation": {"form": {}}},
            clientInfo={"name": "spwn", "version": __version__},
        )
        self._capabilities = hello.get("agentCapabilities") or {}

    async def is_logged_out(self) -> bool:
        """The agent's own word, from those that give it before a prompt fails."""
        if "status" in (self._capabilities.get("auth") or {}):
            with contextlib.suppress(SpwnError, TimeoutError):
                status = await asyncio.wait_for(self._request("auth/status"), _AUTH_STATUS_SECONDS)
                return status.get("state") == "unauthenticated"
        return False

    async def open(self, cwd: Path, mode: str | None, model: str | None, tuning: Tuning) -> None:
        opened = Opened.model_validate(await self._request("session/new", **self._opening(cwd, tuning)))
        self.conversation = opened.session_id or ""
        await self._configure(opened, mode, model, tuning)

    async def load(
        self, conversation: str, cwd: Path, mode: str | None, model: str | None, tuning: Tuning
    ) -> list[Update]:
        """Gives the history that the agent replays. Fails with `not-found` if it does not have the conversation."""
        history: list[Update] = []
        listener, self._on_update, self.conversation = self._on_update, history.append, conversation
        try:
            loaded = await self._request("session/load", sessionId=conversation, **self._opening(cwd, tuning))
        finally:
            self._on_update = listener
        await self._configure(Opened.model_validate(loaded), mode, model, tuning)
        return history

    async def prompt(self, text: str) -> Reply:
        self._tool_titles.clear()
        self._said, self._failed = "", False
        blocks = [{"type": "text", "text": text}]
        reply = Reply.model_validate(await self._request("session/prompt", sessionId=self.conversation, prompt=blocks))
        if self._failed or failures.is_limit_message(self._said):
            raise failures.translate(self.agent, None, self._said or "it gave no reason")
        return reply

    def cancel(self) -> None:
        async def cancel(rpc: "Connection") -> None:
            with contextlib.suppress(ConnectionError):
                await rpc.send_notification("session/cancel", {"sessionId": self.conversation})

        if self._rpc:
            self._tasks.start(cancel(self._rpc))

    async def close(self) -> None:
        await self._processes.end()
        await self._tasks.cancel()
        if self._rpc:
            await self._rpc.close()

    def _opening(self, cwd: Path, tuning: Tuning) -> dict[str, object]:
        given: dict[str, object] = {"cwd": str(cwd), "mcpServers": []}
        instructions = tuning.instructions and {
            "mode": "append",
            "content": [{"type": "text", "text": tuning.instructions}],
        }
        for name, value in (("systemPrompt", instructions), ("additionalDirectories", tuning.folders)):
            if value and name in (self._capabilities.get("sessionCapabilities") or {}):
                given[name] = value
            elif value:
                self.unheeded.append(name)
        # The protocol has no word for these. Other agents ignore what is meant for Claude Code.
        options = {"allowedTools": tuning.allowed_tools, "maxTurns": tuning.max_turns}
        if options := {name: value for name, value in options.items() if value}:
            given["_meta"] = {"claudeCode": {"options": options}}
        return given

    async def _configure(self, opened: Opened, mode: str | None, model: str | None, tuning: Tuning) -> None:
        """Done on every start: no agent asks before it writes in its initial mode, and some forget theirs."""
        self._mode = mode or "acceptEdits"
        if option := opened.option("model"):
            self.model = model or str(option.current_value)
        await self._choose(opened, "model", model, tuning)
        await self._choose(opened, "thought_level", tuning.effort, tuning)
        if opened.modes and (offered := [each.id for each in opened.modes.available_modes]):
            if chosen := self._own_mode(mode, offered):
                await self._request("session/set_mode", sessionId=self.conversation, modeId=chosen)
        elif option := opened.option("mode"):
            if chosen := self._own_mode(mode, option.values):
                await self._set_option(option.id, chosen)
        elif mode and mode not in STANDARD_MODES:
            raise SpwnError("invalid", f"unknown permissionMode '{mode}': {did_you_mean(mode, list(STANDARD_MODES))}")

    def _own_mode(self, mode: str | None, offered: list[str]) -> str | None:
        modes = self.agent.definition.modes
        chosen = modes.get(mode or "acceptEdits", mode or "acceptEdits")
        if chosen in offered:
            return chosen
        if mode is None:
            return None
        usable = [name for name in dict.fromkeys([*modes, *offered]) if modes.get(name, name) in offered]
        raise SpwnError(
            "invalid", f"{self.agent.name} has no permissionMode '{mode}' here: {did_you_mean(mode, usable)}"
        )

    async def _choose(self, opened: Opened, category: str, value: str | None, tuning: Tuning) -> None:
        if not value:
            return
        what = "model" if category == "model" else "reasoning effort"
        if (option := opened.option(category)) is None:
            if tuning.insists:
                raise SpwnError("invalid", f"{self.agent.name} offers no choice of {what}")
            self.unheeded.append(what)
            return
        try:
            await self._set_option(option.id, value)  # tried even if it is not listed: agents take full names too
        except SpwnError as error:
            if error.code != "agent-error" or (category == "model" and value in option.values):
                raise
            if category == "model" or tuning.insists:
                hint = did_you_mean(value, option.values)
                raise SpwnError("invalid", f"{self.agent.name} has no {what} '{value}': {hint}") from None
            self.unheeded.append(what)  # which levels there are depends on the model

    async def _set_option(self, option: str, value: str) -> None:
        await self._request("session/set_config_option", sessionId=self.conversation, configId=option, value=value)

    async def _request(self, method: str, **params: object) -> dict[str, Any]:
        from acp import RequestError

        assert self._rpc and self._child
        try:
            return await self._rpc.send_request(method, params) or {}
        except RequestError as error:
            raise failures.translate(self.agent, error.code, str(error), error.data) from None
        except ConnectionError:
            raise await self._exited(self._child) from None

    async def _exited(self, child: Child) -> SpwnError:
        code = None
        with contextlib.suppress(TimeoutError):
            code = await asyncio.wait_for(child.wait(), 1)
        how = "" if code is None else f" with code {code}"
        lines = map(str.strip, self._stderr.decode(errors="replace").splitlines())
        said = "\n".join([line for line in lines if line and not line.startswith("at ")][-5:])  # less stack frames
        for words in (self._said, said.rpartition("\n")[2]):
            if failures.is_limit_message(words):
                return failures.translate(self.agent, None, words)
        return SpwnError("agent-exited", f"{self.agent.name} exited{how}{said and f'. Its last words: {said}'}")

    async def _handle(self, method: str, params: Any, is_notification: bool) -> object:
        from acp import RequestError

        if method == "session/update":
            self._hear(Update.model_validate(params["update"]))
        elif method == "session/request_permission":
            title = self._tool_titles.get(params["toolCall"].get("toolCallId"))
            return await ask_permission(params, title, _allow if self._mode_grants(params["toolCall"]) else self._ask)
        elif method == "elicitation/create":
            return await ask_form(params, self._ask)
        elif not is_notification:
            raise RequestError.method_not_found(method)
        return None

    def _hear(self, update: Update) -> None:
        if update.tool_call_id and update.title:
            self._tool_titles[update.tool_call_id] = update.title
        if update.kind in ("agent_message_chunk", "tool_call"):
            self._said = (self._said + update.text)[-_LAST_WORDS:] if update.kind != "tool_call" else ""
        self._failed = self._failed or update.fails_the_turn
        self._on_update(update)

    def _mode_grants(self, tool_call: dict[str, Any]) -> bool:
        is_edit = self._mode == "acceptEdits" and tool_call.get("kind") == "edit"
        return self.agent.definition.asks_always and (is_edit or self._mode == "bypassPermissions")

    def _keep(self, chunk: bytes) -> None:
        self._stderr = (self._stderr + chunk)[-_LAST_WORDS:]


async def _allow(request: Request) -> Answer:
    return interpret(request, "allow")


async def _hang_up_on_exit(child: Child, reader: asyncio.StreamReader) -> None:
    """A process that the agent started can hold the pipe open after the agent itself has gone."""
    await child.wait()
    child.ignore_output()
    reader.feed_eof()


class _Pipe:
    """As much of a `StreamWriter` as the SDK uses."""

    def __init__(self, child: Child) -> None:
        self._stdin = child.stdin

    def write(self, data: bytes) -> None:
        if self._stdin.is_closing():
            raise ConnectionError
        self._stdin.write(data)

    async def drain(self) -> None:
        pass
