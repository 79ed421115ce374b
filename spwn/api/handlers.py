"""The functions among a session's options, which stay in the workflow. The other half is `runtime/handlers.js`."""

import asyncio
import contextlib
import functools
import itertools
from typing import Annotated, Any, Literal

from spwn.agents.equipment import ToolResult, Tools
from spwn.agents.protocol import Request
from spwn.api.operation import WORKFLOWS_ONLY
from spwn.core.models import InputModel, TypeScript
from spwn.hooks.runner import HookQuestion
from spwn.runs.attempt import Attempt
from spwn.sessions import views
from spwn.sessions.kit import Handlers
from spwn.sessions.manager import Sessions
from spwn.sessions.session import Session

_HOOK_PROMPT_SECONDS = 5 * 60
_calls = itertools.count()


class GivenTools(InputModel):
    number: int
    specs: Tools


class HookOptions(InputModel):
    # A function cannot cross the bridge, so each of these has the number that the runtime knows it by.
    on_hook_prompt: Annotated[int | None, WORKFLOWS_ONLY, TypeScript("HookPromptHandler")] = None
    """Answers a hook's `spwn prompt` with a label or several. Null, a throw or five minutes' wait declines."""
    on_permission: Annotated[int | None, WORKFLOWS_ONLY, TypeScript("PermissionHandler")] = None
    """Decides each request for permission that `allow` and `deny` leave open. Null asks a person."""
    tools: Annotated[GivenTools | None, WORKFLOWS_ONLY, TypeScript("Tools")] = None
    """Functions of the workflow that the agent can call."""


def handlers_from(params: HookOptions, attempt: Attempt | None, sessions: Sessions) -> Handlers:
    handlers = Handlers(owner=attempt)
    if attempt and params.on_hook_prompt:
        handlers.on_hook_prompt = functools.partial(_ask_from_hook, attempt, params.on_hook_prompt)
    if attempt and params.on_permission:
        handlers.on_permission = functools.partial(_ask_permission, attempt, sessions, params.on_permission)
    if attempt and params.tools:
        handlers.call_tool = functools.partial(_call_tool, attempt, sessions, params.tools.number)
        handlers.tools = {name: spec.model_dump() for name, spec in params.tools.specs.items()}
    return handlers


async def register_handlers(attempt: Attempt | None, session: Session, handlers: Handlers) -> None:
    """Keeps the session in memory while the attempt lasts, and puts a request that is open to its `onPermission`."""
    if attempt and (handlers.on_hook_prompt or handlers.on_permission or handlers.call_tool):
        attempt.cleanups[session.row.id] = functools.partial(session.drop_handlers, attempt)
    if handlers.on_permission and (request := session.request) and request.kind == "permission":
        verdict = await handlers.on_permission(session.row.id, request)
        if verdict and session.request is request:
            session.answer(verdict)


async def _ask(attempt: Attempt, sessions: Sessions, kind: str, *arguments: object) -> object:
    """Calls a handler in the sandbox. Returns None if the attempt has ended.

    If the server is shutting down, it never returns instead, so that the next server can carry the turn on.
    """
    call = next(_calls)
    try:
        answer = await attempt.sandbox.ask(kind, call, *arguments)
    except asyncio.CancelledError:
        attempt.sandbox.post("abortHandler", call)
        raise
    return await asyncio.Future() if answer is None and sessions.is_closing else answer


async def _ask_from_hook(attempt: Attempt, number: int, event: str, session: str, question: HookQuestion) -> str | None:
    with contextlib.suppress(TimeoutError):
        asked = attempt.sandbox.ask("hookPrompt", number, {"event": event, "session": session, **question})
        answer = await asyncio.wait_for(asked, _HOOK_PROMPT_SECONDS)
        return None if answer is None else str(answer)
    return None


async def _ask_permission(
    attempt: Attempt, sessions: Sessions, number: int, session: str, request: Request
) -> Literal["allow", "deny"] | None:
    fields = views.fields(sessions.at_work(session))
    answer = await _ask(attempt, sessions, "permission", number, views.agent_request(request), fields)
    return "allow" if answer == "allow" else "deny" if answer == "deny" else None


async def _call_tool(
    attempt: Attempt, sessions: Sessions, number: int, session: str, name: str, given: dict[str, Any]
) -> ToolResult | None:
    result = await _ask(attempt, sessions, "tool", number, name, given, views.fields(sessions.at_work(session)))
    return ToolResult.model_validate(result) if result else None
