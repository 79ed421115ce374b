"""Sessions and turns as JSON, with the names of `stubs/spwn.d.ts`."""

from spwn.agents.protocol import Request
from spwn.sessions.screen import screen
from spwn.sessions.session import Session, status_after
from spwn.store.sessions import TurnRow


def fields(session: Session) -> dict[str, object]:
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
        "cwd": row.cwd,
        "sessionId": row.conversation,
        "awaitingTurn": session.awaiting_turn,
        "ready": row.ready,
        "runStatus": session.desk.shared.table.run_status(row),
    }


def summary(session: Session) -> dict[str, object]:
    request = session.request and session.request.model_dump(exclude_none=True)
    return {**fields(session), "status": session.status, "request": request, "createdAt": session.row.created_at}


def detail(session: Session) -> dict[str, object]:
    turn = None if session.mid_turn else session.last_turn
    return {
        **summary(session),
        "queued": session.queued,
        "item": session.inbox_item,
        "turn": turn and {**finished_turn(turn), "error": turn.error},
    }


async def turn_result(session: Session, outcome: TurnRow | Request) -> dict[str, object]:
    if isinstance(outcome, Request):
        status = session.status
        return {
            "blocked": True,
            "status": status,
            "screen": await screen(session),
            "request": outcome.model_dump(exclude_none=True),
        }
    return finished_turn(outcome)


def checks_on(turn: TurnRow) -> dict[str, object]:
    if turn.checks is None:
        return {}
    from spwn.sessions.checking import Progress, outcome

    return outcome(Progress.model_validate(turn.checks))


def finished_turn(turn: TurnRow) -> dict[str, object]:
    return {
        **checks_on(turn),
        "turnUuid": turn.id,
        "text": turn.text,
        "status": status_after(turn),
        "commit": turn.commit_id,
        "heldBack": turn.held_back,
        "usage": {"tokens": turn.tokens, "usd": turn.usd},
    }
