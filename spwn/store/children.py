"""This module has the SQL that ties child runs to their parents. Its functions are parts of other tables' transactions.

A child's own row is the record of how it ended. Its parent's journal has a copy, once a wait has been given that.
"""

import json
from collections.abc import Mapping

from spwn.core.waiting import now_ms
from spwn.store.database import Connection

ANSWER = """
    SELECT number, workflow || '/' || id, status, outcome, error, error_code FROM runs
    WHERE number = ? AND status IN ('finished', 'failed', 'stopped') AND NOT awaits_resume
"""
"""Selects the arguments of `as_answer`, for a child that has ended and is not going to be resumed."""

_CHILD_OF_ENTRY = "iif(kind = 'wait', json_extract(value, '$.child'), NULL)"
"""In a query of the journal, this is the number of the child whose answer the entry holds."""


def as_answer(number: int, ref: str, status: str, outcome: str | None, error: str | None, code: str | None) -> str:
    """Gives the JSON that `runtime/children.js` makes a result or an error of."""
    if status == "stopped":
        outcome = json.dumps({"code": "stopped", "message": f"the child run {ref} has been stopped"})
    outcome = outcome or json.dumps({"code": code or "internal", "message": error})
    return f'{{"child": {number}, "run": {json.dumps(ref)}, "outcome": {outcome}}}'


def answer_of(db: Connection, child: int | None) -> str | None:
    found = db.execute(ANSWER, (child,)).fetchone() if child else None
    return as_answer(*found) if found else None


def make_parent_due(db: Connection, parent: int, child: int) -> None:
    """Has the clock wake a parent that is parked on a child, if that now has its answer."""
    waits_for_it = "EXISTS (SELECT 1 FROM json_each(waits) WHERE json_extract(value, '$.child') = ?)"
    sql = f"UPDATE runs SET wake_at = ? WHERE number = ? AND status = 'parked' AND {waits_for_it} AND EXISTS ({ANSWER})"
    db.execute(sql, (now_ms(), parent, child, child))


def mark_failures_to_resume(db: Connection, parent: int) -> None:
    """Has a parent that is being resumed try its failed and stopped children again.

    One that the parent had gone on from stays as it ended, unless the parent then failed with that child's message.
    """
    went_past = "SELECT 1 FROM journal WHERE run = :run AND kind IN ('step', 'wait', 'ask') AND journal.ended_at"
    message = "coalesce(json_extract(outcome, '$.thrown.shown.message'), error, workflow || '/' || id)"
    sql = f"""
        UPDATE runs SET awaits_resume = 1
        WHERE parent = :run AND call_key NOT NULL AND status IN ('failed', 'stopped') AND (
            NOT EXISTS ({went_past} AND journal.started_at > runs.ended_at)
            OR instr((SELECT error FROM runs WHERE number = :run), {message})
        )
    """
    db.execute(sql, {"run": parent})


def mark_to_redo(db: Connection, entries: str, values: Mapping[str, object]) -> None:
    """Has the calls whose answers are in `entries`, a query's FROM and WHERE, made again.

    A child that has finished gives up its key to a new one, and any other is resumed.
    """
    answered = f"number IN (SELECT {_CHILD_OF_ENTRY} {entries})"
    db.execute(f"UPDATE runs SET call_key = NULL WHERE {answered} AND status = 'finished'", values)
    db.execute(f"UPDATE runs SET awaits_resume = 1 WHERE {answered} AND status != 'finished'", values)


def forget_answers_of_marked(db: Connection, parent: int) -> bool:
    """Takes the answers of the children that are to be resumed out of the journal. Gives whether it had any."""
    marked = "SELECT number FROM runs WHERE parent = ?1 AND awaits_resume"
    return bool(
        db.execute(f"DELETE FROM journal WHERE run = ?1 AND {_CHILD_OF_ENTRY} IN ({marked})", (parent,)).rowcount
    )
