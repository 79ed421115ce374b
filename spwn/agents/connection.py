"""Starts one agent process, and holds one conversation with it over the Agent Client Protocol."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from spwn import __version__
from spwn.agents import failures, prompts
from spwn.agents.protocol import Adapter, Opened, Prompt, Reply, Update, adapter_named
from spwn.agents.requests import Ask, FormResponse, PermissionResponse, ask_form, ask_permission
from spwn.agents.setup import Setup
from spwn.agents.tool_calls import ToolCalls
from spwn.core.errors import SpwnError
from spwn.core.waiting import Tasks
from spwn.processes import Launcher, Process

if TYPE_CHECKING:
    from acp.connection import Connection

_TAIL_LENGTH = 2000
_AUTH_STATUS_SECONDS = 10
_COMMANDS_SECONDS = 5


class AgentConnection:
    """A connection to one agent process.

    `on_update` is called with everything that the agent reports, and `ask` with each request that it needs answered.
    """

    def __init__(self, setup: Setup, launcher: Launcher, on_update: Callable[[Update], None], ask: Ask) -> None:
        self.agent = setup.agent
        self.setup = setup
        self.conversation = ""
        self.can_steer = False
        self._launcher = launcher.scope()
        self._on_update = on_update
        self._ask = setup.deciding(ask)
        self._child: Process | None = None
        self._rpc: Connection | None = None
        self._capabilities: dict[str, Any] = {}
        self._adapter: Adapter = "other"
        self._commands: asyncio.Future[set[str]] = asyncio.Future()
        self._cwd = Path()
        self._stderr = b""
        self._reply_tail = ""
        """The end of the agent's text since its last tool call, which is where agents put an error."""
        self._failed = False
        self._has_acted = False
        self._tool_calls = ToolCalls()
        self._opened = Opened()
        self._tasks = Tasks()

    @property
    def can_load(self) -> bool:
        return bool(self._capabilities.get("loadSession"))

    @property
    def alive(self) -> bool:
        return self._child is not None and self._child.running

    async def start(self, cwd: Path, env: Mapping[str, str]) -> None:
        """Starts the agent's process, and exchanges capabilities with it."""
        assert self.agent.argv
        self._cwd, variables = cwd, self.setup.variables(env)
        reader = asyncio.StreamReader(limit=1 << 20)

        def feed(chunk: bytes) -> None:
            if chunk:
                reader.feed_data(chunk)
            else:
                reader.feed_eof()

        try:
            child = self._child = await self._launcher.start(
                self.agent.argv, cwd=cwd, env=variables, stdout=feed, stderr=self._on_stderr
            )
        except SpwnError as error:
            if error.code == "machine":
                raise
            raise SpwnError("agent-missing", f"{self.agent.name} cannot be started: {error}") from None
        self._tasks.start(_close_on_exit(child, reader))
        from spwn.agents.sdk import Connection

        self._rpc = Connection(self._handle, cast(asyncio.StreamWriter, _Pipe(child)), reader)
        hello = await self._request(
            "initialize",
            protocolVersion=1,
            clientCapabilities={"elicitation": {"form": {}}, "session": {"notices": {}}},
            clientInfo={"name": "spwn", "version": __version__},
        )
        self._capabilities = hello.get("agentCapabilities") or {}
        self.can_steer = bool(((hello.get("_meta") or {}).get("steering") or {}).get("supported"))
        self._adapter = adapter_named((hello.get("agentInfo") or {}).get("name") or "")

    async def is_logged_out(self) -> bool:
        """Returns whether the agent says that it is logged out. An agent that cannot be asked counts as logged in."""
        if "status" in (self._capabilities.get("auth") or {}):
            with contextlib.suppress(SpwnError, TimeoutError):
                status = await asyncio.wait_for(self._request("auth/status"), _AUTH_STATUS_SECONDS)
                return status.get("state") == "unauthenticated"
        return False

    async def open(self, cwd: Path) -> None:
        """Starts a new conversation."""
        answer = await self._request("session/new", **self.setup.open_params(cwd, self._capabilities))
        opened = Opened.model_validate(answer)
        self.conversation = opened.session_id or ""
        await self._set_up(opened)

    async def load(self, conversation: str, cwd: Path) -> list[Update]:
        """Resumes a conversation, and returns the history that the agent replays.

        Raises `not-found` if the agent does not have the conversation.
        """
        history: list[Update] = []
        listener, self.conversation = self._on_update, conversation
        self._on_update = lambda update: listener(update) if update.kind == "notice" else history.append(update)
        try:
            answer = await self._in_conversation("session/load", **self.setup.open_params(cwd, self._capabilities))
        finally:
            self._on_update = listener
        await self._set_up(Opened.model_validate(answer))
        return history

    async def fork(self, conversation: str, cwd: Path) -> str:
        """Copies a conversation for another folder, and returns the copy's id, which must then be loaded."""
        if "fork" not in (self._capabilities.get("sessionCapabilities") or {}):
            raise SpwnError("invalid", f"{self.agent.name} cannot fork: create a session with `from` instead")
        params = self.setup.open_params(cwd, self._capabilities)
        return str((await self._request("session/fork", sessionId=conversation, **params))["sessionId"])

    async def choose(self, mode: str | None, model: str | None) -> None:
        """Changes the open conversation's permission mode and model, unless it has those already."""
        if self.setup.choices != (mode, model):
            self.setup.choices = mode, model
            await self.setup.apply(self._opened, self._in_conversation, is_a_change=True)

    def require_able_to_take(self, prompt: Prompt) -> None:
        if prompt.images and not (self._capabilities.get("promptCapabilities") or {}).get("image"):
            raise SpwnError("invalid", f"files: {self.agent.name} takes no images")

    async def prompt(self, prompt: Prompt) -> Reply:
        """Sends a prompt and waits for the turn to end. Raises if the turn failed or hit a usage limit."""
        self._tool_calls.clear()
        self._reply_tail, self._failed, self._has_acted = "", False, False
        reply = Reply.model_validate(await self._in_conversation("session/prompt", prompt=self._blocks(prompt)))
        if self._failed or failures.is_limit_message(self._reply_tail):
            raise failures.translate(self.agent, None, self._reply_tail or "it gave no reason")
        if self._adapter == "gemini" and reply.stop_reason == "end_turn" and not (self._has_acted or prompt.is_command):
            reply.stop_reason = "refusal"  # Gemini CLI reports a blocked prompt only by saying nothing
        return reply

    async def steer(self, text: str) -> bool:
        """Sends `text` into the turn that is under way. Returns False if the agent had no such turn."""
        never_a_new_turn = {"steering": {"idleBehavior": "promptRequired"}}
        blocks = self._blocks(Prompt(text))
        answer = await self._in_conversation("_session/steering", prompt=blocks, _meta=never_a_new_turn)
        return answer.get("outcome") == "injected"

    def cancel(self) -> None:
        """Asks the agent to end its turn, without waiting for it to do so."""

        async def cancel(rpc: "Connection") -> None:
            with contextlib.suppress(ConnectionError):
                await rpc.send_notification("session/cancel", {"sessionId": self.conversation})

        if self._rpc:
            self._tasks.start(cancel(self._rpc))

    async def close(self) -> None:
        await self._launcher.end()
        await self._tasks.cancel()
        if self._rpc:
            await self._rpc.close()

    def _blocks(self, prompt: Prompt) -> list[dict[str, str]]:
        commands = self._commands.result() | self._skills_on_disk() if self._commands.done() else None
        text = prompts.as_blocks(prompt.text, self._adapter, commands, is_command=prompt.is_command)
        return [*(image.model_dump() for image in prompt.images), *text]

    def _skills_on_disk(self) -> set[str]:
        """Returns the skills in Codex's folder. It acts on a new one at once, though it is slow to list it."""
        folders = self._cwd.glob(".*/skills/*") if self._adapter == "codex" else ()
        return {f"${each.name.lower()}" for each in folders}

    async def _set_up(self, opened: Opened) -> None:
        self._opened = opened
        await self.setup.apply(opened, self._in_conversation)
        if self._adapter == "codex":  # prompts are escaped according to Codex's list of skills
            await asyncio.wait([self._commands], timeout=_COMMANDS_SECONDS)

    async def _in_conversation(self, method: str, **params: object) -> dict[str, Any]:
        return await self._request(method, sessionId=self.conversation, **params)

    async def _request(self, method: str, **params: object) -> dict[str, Any]:
        from spwn.agents.sdk import RequestError

        assert self._rpc and self._child
        try:
            return await self._rpc.send_request(method, params) or {}
        except RequestError as error:
            raise failures.translate(self.agent, error.code, str(error), error.data) from None
        except ConnectionError:
            raise await self._exited(self._child) from None

    async def _exited(self, child: Process) -> SpwnError:
        """Returns the error for an agent that has exited: a usage limit if it reported one, or else its last output."""
        code = None
        with contextlib.suppress(TimeoutError):
            code = await asyncio.wait_for(child.wait(), 1)
        how = "" if code is None else f" with code {code}"
        lines = map(str.strip, self._stderr.decode(errors="replace").splitlines())
        # The message quotes the last lines of standard error, without their stack frames.
        said = "\n".join([line for line in lines if line and not line.startswith("at ")][-5:])
        for words in (self._reply_tail, said.rpartition("\n")[2]):
            if failures.is_limit_message(words):
                return failures.translate(self.agent, None, words)
        return SpwnError("agent-exited", f"{self.agent.name} exited{how}{said and f'. Its last words: {said}'}")

    async def _handle(
        self, method: str, params: Any, is_notification: bool
    ) -> PermissionResponse | FormResponse | None:
        """Handles one request or notification from the agent."""
        from spwn.agents.sdk import RequestError

        if method == "session/update":
            self._note_tool_call(params["update"])
            self._record_update(Update.model_validate(params["update"]))
        elif method == "_claude/sdkMessage":
            self._on_update(Update.of_claudes_result(params["message"]))
        elif method == "session/request_permission":
            self._has_acted = True
            if self._adapter == "gemini" and (call := params["toolCall"]).get("kind") == "execute":
                # Gemini CLI gives the command only as the title
                call.setdefault("rawInput", {"command": call.get("title")})
            return await ask_permission(
                params["options"], await self._tool_calls.asked_about(params["toolCall"]), self._ask
            )
        elif method == "elicitation/create":
            return await ask_form(params, self._ask)
        elif not is_notification:
            raise RequestError.method_not_found(method)
        return None

    def _note_tool_call(self, update: dict[str, Any]) -> None:
        if update.get("toolCallId"):
            known = self._tool_calls.note(update)
            is_a_command = known.get("kind") == "execute" and "command" in (known.get("rawInput") or {})
            update["ranACommand"] = is_a_command and update.get("status") == "completed"

    def _record_update(self, update: Update) -> None:
        # This text comes from the adapter, and is no part of the model's reply.
        if self._adapter == "gemini" and update.text.startswith("[MODE_UPDATE] "):
            return
        # Codex's way of reporting this
        if (update.tool_call_id or "").startswith("mcp_startup.") and update.status == "failed":
            why = " ".join(each.get("content", {}).get("text", "") for each in update.content or [])
            update = Update(kind="notice", title="an MCP server did not start", description=why)
        if update.kind in ("agent_message_chunk", "tool_call"):
            self._reply_tail = (self._reply_tail + update.text)[-_TAIL_LENGTH:] if update.kind != "tool_call" else ""
            self._has_acted = self._has_acted or update.kind == "tool_call" or bool(update.text.strip())
        if update.retracts_the_reply:
            self._reply_tail, self._has_acted = "", False
        if update.available_commands is not None:
            if self._commands.done():
                self._commands = asyncio.Future()
            self._commands.set_result({str(each.get("name")).lower() for each in update.available_commands})
        self._failed = self._failed or update.fails_the_turn
        self._on_update(update)

    def _on_stderr(self, chunk: bytes) -> None:
        self._stderr = (self._stderr + chunk)[-_TAIL_LENGTH:]


async def _close_on_exit(child: Process, reader: asyncio.StreamReader) -> None:
    """Ends `reader` when the agent exits, since a process that the agent started can hold the pipe open for longer."""
    with contextlib.suppress(SpwnError):  # the node was lost; any request under way reports that
        await child.wait()
    child.ignore_output()
    reader.feed_eof()


class _Pipe:
    """Wraps the agent's standard input in as much of a `StreamWriter` as the protocol's SDK uses."""

    def __init__(self, child: Process) -> None:
        self._stdin = child.stdin

    def write(self, data: bytes) -> None:
        if self._stdin.is_closing():
            raise ConnectionError
        self._stdin.write(data)

    async def drain(self) -> None:
        pass
