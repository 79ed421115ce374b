"""Sessions and turns as users see them, in JSON. The docstrings of the fields are the comments in `spwn.d.ts`."""

from typing import Annotated, Literal, NotRequired, cast

from typing_extensions import TypeAliasType, TypedDict

from spwn.agents.protocol import Request
from spwn.checks.results import Checked
from spwn.core.environment import Environment
from spwn.core.models import ErrorJson, Json, TypeScript
from spwn.sessions.events import SessionStatus
from spwn.sessions.screen import screen
from spwn.sessions.session import Session
from spwn.store.runs import RunStatus
from spwn.store.sessions import TurnRow


class LatestLanding(TypedDict):
    commit: str
    """The commit that the base was moved to."""
    at: int


class SessionFields(TypedDict):
    id: str
    title: str
    kind: Literal["agent"]
    agent: str
    workflow: str | None
    key: str | None
    branch: str | None
    """Null only for an `agents.run` that had no worktree, or changed nothing."""
    baseBranch: str | None
    cwd: str
    """The worktree."""
    confined: bool
    """Its agent, and all that runs on what the agent wrote, is in a sandbox."""
    machine: str | None
    """Where it last ran: "local", or a node of the cluster. Null if it is for the cluster, and has yet to run."""
    sessionId: str | None
    """The agent's own id for the conversation."""
    awaitingTurn: bool
    """A prompt was sent whose reply `waitForTurn` has not yet returned. Kept across restarts."""
    ready: bool
    """`markReady` has said that its work may land. Landing clears it, and so does a prompt unless a merge is open."""
    landed: LatestLanding | None
    """Its latest landing, even if a person has since taken that back."""
    runStatus: RunStatus | None
    """Of the run that made it, or a later one of that workflow that prompted it. Null if a person made it."""


class NamedSession(TypedDict):
    id: str
    title: str


class AgentOption(TypedDict):
    id: str
    label: str
    kind: str
    description: NotRequired[str]


class AgentRequest(TypedDict):
    kind: Literal["permission", "question"]
    title: str
    options: list[AgentOption]
    command: NotRequired[str]
    """The command that the agent wants to run."""
    plan: NotRequired[str]
    """The plan that the agent wants approved."""
    diff: NotRequired[str]
    """The edit that the agent wants to make, as a unified diff."""
    multiple: NotRequired[bool]
    """The question takes several of its options: answer with a JSON list of them, or with commas between."""
    toolKind: NotRequired[str]
    """For a permission, as the protocol names it: "execute", "edit", "read", "fetch", "other" and more."""
    input: NotRequired[Json]
    """The tool's input, as the agent words it."""
    paths: NotRequired[list[str]]
    """The files that it is about."""


class Refusal(TypedDict):
    title: str
    command: str | None


class SessionSummary(SessionFields):
    status: SessionStatus
    request: AgentRequest | None
    cutOff: bool
    """A turn is unfinished, as after a restart of the server, and nobody has carried it on."""
    forkedFrom: str | None
    """For a fork, the `id` of the session that it came from."""
    createdAt: int


class Usage(TypedDict):
    """What the agent does not report is null, never 0."""

    tokens: int | None
    usd: float | None


class TurnWork(Checked):
    text: str | None
    """All that the agent said in the turn."""
    commit: str | None
    """Null if nothing changed."""
    heldBack: list[str]
    """New files that were left out of the commit: secrets, and anything over 50 MB."""
    refused: list[Refusal]
    """The requests for permission that were refused."""
    usage: Usage


class FinishedTurn(TurnWork):
    blocked: NotRequired[Annotated[None, TypeScript("undefined")]]
    turnUuid: str
    status: Literal["done", "idle"]
    """It is "idle" if the turn was interrupted."""


class BlockedTurn(TypedDict):
    blocked: Literal[True]
    status: Literal["blockedPermission", "blockedQuestion"]
    screen: str
    """The recent conversation and the open question, as text."""
    request: AgentRequest
    text: NotRequired[Annotated[None, TypeScript("undefined")]]
    value: NotRequired[Annotated[None, TypeScript("undefined")]]


TurnResult = TypeAliasType("TurnResult", FinishedTurn | BlockedTurn)


class LastTurn(TurnWork):
    turnUuid: str
    status: SessionStatus
    error: ErrorJson | None


class SessionDetail(SessionSummary):
    queued: int
    """The number of prompts behind the turn that is under way."""
    queuedPrompts: list[str]
    item: str | None
    """The inbox item for `request`."""
    turn: LastTurn | None
    """Null while a turn is under way."""


def fields(session: Session) -> SessionFields:
    row = session.row
    return {
        "id": row.id,
        "title": row.title,
        "kind": "agent",
        "agent": row.agent,
        "workflow": row.workflow,
        "key": row.key,
        "branch": row.branch,
        "baseBranch": row.base_branch,
        "cwd": str(session.worktree.path),
        "confined": row.confine is not None,
        "machine": row.machine,
        "sessionId": row.conversation,
        "awaitingTurn": session.awaiting_turn,
        "ready": row.ready,
        "landed": {"commit": row.landed["commit"], "at": row.landed["at"]} if row.landed else None,
        "runStatus": session.run_status,
    }


def summary(session: Session) -> SessionSummary:
    request = agent_request(session.request) if session.request else None
    return {
        **fields(session),
        "status": session.status,
        "request": request,
        "cutOff": session.is_cut_off,
        "forkedFrom": session.row.forked_from,
        "createdAt": session.row.created_at,
    }


def detail(session: Session, env: Environment) -> SessionDetail:
    last: LastTurn | None = None
    if session.last_turn and not session.mid_turn:
        turn = session.last_turn.masked(env.mask)
        error = cast(ErrorJson | None, turn.error)
        last = {**turn_work(turn), "turnUuid": turn.id, "status": session.status, "error": error}
    queued, item = list(map(env.mask, session.queued)), session.reporter.inbox_item
    return {**summary(session), "queued": len(queued), "queuedPrompts": queued, "item": item, "turn": last}


async def turn_result(session: Session, outcome: TurnRow | Request) -> TurnResult:
    if isinstance(outcome, TurnRow):
        status = "idle" if outcome.interrupted else "done"
        return cast(FinishedTurn, {**turn_work(outcome), "turnUuid": outcome.id, "status": status})
    return {
        "blocked": True,
        "status": "blockedPermission" if outcome.kind == "permission" else "blockedQuestion",
        "screen": await screen(session),
        "request": agent_request(outcome),
    }


def turn_work(turn: TurnRow) -> TurnWork:
    checked: Checked = {}
    if turn.checks is not None:
        from spwn.sessions.verification import Progress

        checked = Progress.model_validate(turn.checks).outcome()
    usage: Usage = {"tokens": turn.tokens, "usd": turn.usd}
    refused = cast(list[Refusal], turn.refused)
    return {
        **checked,
        "text": turn.text,
        "commit": turn.commit_id,
        "heldBack": turn.held_back,
        "refused": refused,
        "usage": usage,
    }


def agent_request(request: Request) -> AgentRequest:
    return cast(AgentRequest, request.model_dump(exclude_none=True))
