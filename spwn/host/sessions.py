"""`spwn.sessions`."""

import asyncio
import contextlib

from spwn.core.models import InputModel
from spwn.hooks.runner import Asker
from spwn.host.calls import host_call, sessions_permission
from spwn.host.context import Context
from spwn.sessions import views
from spwn.sessions.lifecycle import Options
from spwn.sessions.session import Session

_HOOK_PROMPT_SECONDS = 5 * 60


class Handled(InputModel):
    on_hook_prompt: int | None = None
    """The number that `runtime/sessions.js` knows the handler by."""


class New(Options, Handled):
    pass


class ByKey(Handled):
    key: str


class Wanted(Handled):
    id: str


class Listing(InputModel):
    all: bool = False


def _a_new_session(given: New) -> str:
    return f"a new session {given.title or given.key or ''}".strip()


@host_call("spwn.sessions.create", needs=sessions_permission, effects=True, waiting=_a_new_session)
async def create(context: Context, given: New) -> object:
    return _handled(context, given, await context.sessions.create(context.principal, given, asker(context, given)))


@host_call("spwn.sessions.ensure", needs=sessions_permission, waiting=_a_new_session)
async def ensure(context: Context, given: New) -> object:
    return _handled(context, given, await context.sessions.ensure(context.principal, given, asker(context, given)))


@host_call("spwn.sessions.find", needs=sessions_permission)
async def find(context: Context, given: ByKey) -> object:
    return _handled(context, given, await context.sessions.find(context.principal, given.key))


@host_call("spwn.sessions.get", needs=sessions_permission)
async def get(context: Context, given: Wanted) -> object:
    return _handled(context, given, context.sessions.get(context.principal, given.id))


@host_call("spwn.sessions.list", needs=sessions_permission)
async def listed(context: Context, given: Listing) -> object:
    return [views.fields(session) for session in context.sessions.list(context.principal, everyones=given.all)]


def asker(context: Context, given: Handled) -> Asker | None:
    async def ask(question: dict[str, object]) -> str | None:
        session = context.sessions.get(context.principal, str(question.pop("terminalId")))
        with contextlib.suppress(TimeoutError):
            asked = context.sandbox.ask("hookPrompt", given.on_hook_prompt, session and views.fields(session), question)
            answer = await asyncio.wait_for(asked, _HOOK_PROMPT_SECONDS)
            return None if answer is None else str(answer)
        return None

    return None if given.on_hook_prompt is None else ask


def _handled(context: Context, given: Handled, session: Session | None) -> object:
    """Has the run's handler answer the session's hooks, for as long as the attempt lasts."""
    if session is None:
        return None
    if ask := asker(context, given):
        session.desk.herald.asker = ask

        def let_go() -> None:
            if session.desk.herald.asker is ask:
                session.desk.herald.asker = None

        context.held[session.row.id] = let_go
    return views.fields(session)
