"""Operations that talk to a session's agent: they prompt it, wait for it, answer it and read what it has said."""

from pathlib import Path
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from spwn.api.caller import Caller
from spwn.api.conversation import ConversationLine, Follow, conversation
from spwn.api.operation import HTTP_ONLY, WORKFLOWS_ONLY, Followed, SessionRef, operation, sessions_permission
from spwn.api.operations.sessions import may_attach_files
from spwn.api.permit import Permit
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel
from spwn.core.waiting import deadline
from spwn.sessions import keyboard, steering, views
from spwn.sessions import screen as terminal
from spwn.sessions.checks import Checks, contract_from
from spwn.sessions.events import SessionStatus
from spwn.sessions.principal import Principal
from spwn.sessions.prompt_options import PromptOptions
from spwn.sessions.session import Session
from spwn.sessions.transcript import TranscriptTurn
from spwn.store.sessions import TurnRow


class WaitOptions(InputModel):
    timeout_ms: float | None = Field(None, ge=0)
    """Rejects with `timeout`, and the agent goes on. No limit by default."""

    @property
    def seconds(self) -> float | None:
        return None if self.timeout_ms is None else self.timeout_ms / 1000


class WaitForTurn(WaitOptions, SessionRef):
    pass


class WaitForStatus(WaitForTurn):
    statuses: list[SessionStatus] = Field(min_length=1)


class Send(PromptOptions, Follow, SessionRef):
    text: str
    submit: bool = True
    """If false, the text is kept as the start of the next prompt."""


class Prompt(PromptOptions, Checks, WaitForTurn):
    text: str
    key: str | None = None
    """A key that this session has had is not sent again, and gives that turn's result."""
    ticket: Annotated[str | None, WORKFLOWS_ONLY] = None
    """The runtime's name for a prompt that has a `signal`, so that an abort can interrupt just that turn."""


class AnswerAgent(Follow, SessionRef):
    text: str
    item: Annotated[str | None, HTTP_ONLY] = None
    """The inbox item of the request that was shown, so that an answer to one request is never given to the next."""


class Interrupt(SessionRef):
    aborted: Annotated[str | None, WORKFLOWS_ONLY] = None
    """The key or ticket of a prompt whose signal has been aborted. Only its turn is ended."""


class Steer(SessionRef):
    text: str


class Press(SessionRef):
    key: str


class TranscriptRange(SessionRef):
    start: int | None = Field(None, ge=0, le=2**31)
    """By default, the page ends with the last message."""
    count: int = Field(100, ge=1, le=2**31)


class TranscriptPage(TypedDict):
    session: views.SessionDetail
    start: int
    total: int
    messages: list[TranscriptTurn]


def may_run_checks(permit: Permit, params: Checks) -> None:
    """Only a contract's commands need permission. The files that it reads are open to the agent anyway."""
    permit.sessions()
    for command in contract_from(params.verify, "verify").commands if params.verify else []:
        permit.program(command.program or "bash", Path(command.repo or "", command.cwd), command.env)


def _may_send(permit: Permit, params: Send) -> None:
    permit.sessions()
    may_attach_files(permit, params)


def _may_prompt(permit: Permit, params: Prompt) -> None:
    may_run_checks(permit, params)
    may_attach_files(permit, params)


def _the_agent(params: SessionRef) -> str:
    return f"the agent in session {params.session[:8]}"


@operation(workflow="session.send", http="POST /sessions/{session}/prompts", needs=_may_send, effects=True)
async def send(params: Send, session: Session, caller: Caller) -> Followed[None, ConversationLine]:
    """Answers the agent's open question or, if it has none, queues a prompt."""
    start = session.agent.transcript.length
    if not params.submit:
        if params.of_the_turn():
            raise SpwnError("invalid", "session.send: give those options with the text that is submitted")
        await session.add_to_draft(params.text)
    elif options := params.of_the_turn():
        await session.send(caller.principal, params.text, options=options)
    else:
        await session.type_in(caller.principal, params.text)
    return Followed(None, conversation(session, caller, start, params.follow))


@operation(
    workflow="session.prompt",
    http="POST /sessions/{session}/turns",
    needs=_may_prompt,
    effects=lambda params: params.key is None,
    waiting=_the_agent,
    ends_on_hang_up=True,
)
async def prompt(params: Prompt, session: Session, caller: Caller) -> views.TurnResult:
    """Sends a prompt, with any [checks](checks.md), and waits until its turn ends or is blocked."""
    principal = caller.principal
    if caller.attempt and params.key is not None:
        earlier = session.turn_with_key(params.key)
        caller.attempt.claim_key(session.row.id, params.key, params.text, is_free=bool(earlier and earlier.again))
    checks, ticket = params.validated("session.prompt"), {"ticket": params.ticket} if params.ticket else {}
    if params.key is None and checks is None and not params.of_the_turn():
        turn = await session.type_in(principal, params.text, ticket)
    else:
        turn = await session.send(principal, params.text, params.key, checks, options=params.of_the_turn() | ticket)
    if params.key is not None and turn.error and turn.collected:
        advice = "to try again, give another key, or resume the run"
        said = f"{turn.error['message']} (as recorded for the key '{params.key}': {advice})"
        raise SpwnError.from_json({**(_as_seen_by(caller, turn).error or {}), "message": said})
    return await _wait(params, session, caller, turn)


@operation(
    workflow="session.waitForTurn",
    http="POST /sessions/{session}/wait-for-turn",
    needs=sessions_permission,
    waiting=_the_agent,
    ends_on_hang_up=True,
)
async def wait_for_turn(params: WaitForTurn, session: Session, caller: Caller) -> views.TurnResult:
    """Waits until the latest prompt's turn ends or is blocked."""
    return await _wait(params, session, caller, None)


@operation(
    workflow="session.status", http="GET /sessions/{session}/status", mcp="get_session", needs=sessions_permission
)
async def status(session: Session) -> views.SessionSummary:
    """Gives the session, with its status."""
    return views.summary(session)


@operation(
    workflow="session.waitForStatus",
    http="POST /sessions/{session}/wait-for-status",
    needs=sessions_permission,
    waiting=_the_agent,
    ends_on_hang_up=True,
)
async def wait_for_status(params: WaitForStatus, session: Session, principal: Principal) -> SessionStatus:
    """Waits until the session has one of `statuses`."""
    async with deadline(params.seconds, f"session {session.row.id} did not become {' or '.join(params.statuses)}"):
        return await session.wait_for_status(principal, params.statuses)


@operation(workflow="session.answer", http="POST /sessions/{session}/answer", needs=sessions_permission, effects=True)
async def answer(params: AnswerAgent, session: Session, caller: Caller) -> Followed[None, ConversationLine]:
    """Answers a blocked agent with `allow`, `deny`, a choice or, for a question, any text."""
    start = session.agent.transcript.length
    if params.item not in (None, session.reporter.inbox_item):
        raise SpwnError("conflict", "the agent is no longer waiting for that answer")
    # A person at a terminal may also give a choice's number. The panel, which gives `item`, shows no numbers.
    has_seen_numbers = caller.channel != "workflow" and not params.item
    options = session.request.options if session.request and has_seen_numbers else []
    numbered = {str(n): option.id for n, option in enumerate(options, start=1)}
    session.answer(params.text if params.text in numbered.values() else numbered.get(params.text, params.text))
    return Followed(None, conversation(session, caller, start, params.follow))


@operation(
    workflow="session.interrupt",
    http="POST /sessions/{session}/interrupt",
    needs=sessions_permission,
    effects=lambda params: params.aborted is None,
    waiting=_the_agent,
)
async def interrupt(params: Interrupt, session: Session, principal: Principal) -> views.SessionSummary:
    """Ends the turn under way, and commits what the agent has written."""
    await session.interrupt(principal, only=params.aborted)
    return views.summary(session)


@operation(http="POST /sessions/{session}/carry-on")
async def carry_on(session: Session, principal: Principal) -> views.SessionSummary:
    """Has the agent go on with a turn that was cut off, and does not wait for it."""
    session.require_open()
    session.carry_on(principal)
    return views.summary(session)


@operation(
    workflow="session.steer",
    http="POST /sessions/{session}/steer",
    needs=sessions_permission,
    effects=True,
    waiting=_the_agent,
)
async def steer(params: Steer, session: Session, principal: Principal) -> None:
    """Gives a message to the turn under way, which goes on."""
    await steering.steer(session, principal, params.text)


@operation(workflow="session.lastMessage", http="GET /sessions/{session}/last-message", needs=sessions_permission)
async def last_message(session: Session, caller: Caller) -> str | None:
    """Gives the agent's latest reply."""
    return _as_seen_by(caller, turn).text if (turn := session.last_answered) else None


@operation(workflow="session.screen", http="GET /sessions/{session}/screen", needs=sessions_permission)
async def screen(session: Session) -> str:
    """Gives the recent conversation and any open question, as text."""
    return await terminal.screen(session)


@operation(workflow="session.press", http="POST /sessions/{session}/press", needs=sessions_permission, effects=True)
async def press(params: Press, session: Session, principal: Principal) -> None:
    """Presses a key on the session's screen."""
    await keyboard.press(session, principal, params.key)


@operation(
    workflow="session.transcript",
    http="GET /sessions/{session}/transcript",
    mcp="read_transcript",
    needs=sessions_permission,
)
async def transcript(params: TranscriptRange, session: Session, caller: Caller) -> TranscriptPage:
    """Gives a page of the transcript: by default, the last 100 messages."""
    total = session.agent.transcript.length
    start = max(total - params.count, 0) if params.start is None else params.start
    messages = await session.agent.transcript.read(start=start, count=params.count)
    return {"session": views.detail(session, caller.env), "start": start, "total": total, "messages": messages}


async def _wait(params: WaitOptions, session: Session, caller: Caller, turn: TurnRow | None) -> views.TurnResult:
    async with deadline(params.seconds, f"the turn of session {session.row.id}, which goes on, did not end"):
        outcome = await session.wait_for(caller.principal, turn)
    if isinstance(outcome, TurnRow):
        outcome = _as_seen_by(caller, outcome)
        if outcome.error:
            raise SpwnError.from_json(outcome.error)
    return await views.turn_result(session, outcome)


def _as_seen_by(caller: Caller, turn: TurnRow) -> TurnRow:
    """Masks secrets in the turn for a person. Workflow code gets the agent's exact words, as it may act on them."""
    return turn if caller.channel == "workflow" else turn.masked(caller.env.mask)
