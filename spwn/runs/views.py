"""Runs and inbox items as JSON."""

import json
import time
from collections.abc import Sequence

from spwn.store import Store
from spwn.store.inbox import Item
from spwn.store.runs import RunRow, Wait

_STEPS_SHOWN = 100


def run(row: RunRow, store: Store) -> dict[str, object]:
    return {
        **brief(row, store),
        "inputs": row.inputs,
        "result": json.loads(row.result),
        "error": row.error,
        "steps": store.journal.latest(row.key, _STEPS_SHOWN),
    }


def brief(row: RunRow, store: Store) -> dict[str, object]:
    """Without what can be large."""
    waits = row.parked_on if row.status == "parked" else []
    return {
        "number": row.number,
        "id": row.id,
        "workflow": row.workflow,
        "ref": row.ref,
        "status": row.status,
        "final": row.ended_at is not None,
        "error": row.error and row.error[:300].partition("\n")[0],
        "code": row.error_code,
        "restarts": row.restarts,
        "usage": store.spending.by_run(row.key).model_dump(exclude={"estimate"}),
        "waits": [wait.model_dump() for wait in waits],
        "waitingFor": awaited(waits) or None,
        "startedAt": row.started_at,
        "endedAt": row.ended_at,
    }


def item(found: Item, store: Store) -> dict[str, object]:
    row = store.runs.get(found.run) if found.run else None
    return {
        "id": found.id,
        "kind": found.kind,
        "run": row and row.ref,
        "session": found.name if found.kind == "blocked" else None,
        "text": found.text,
        "options": found.options,
        "schema": found.answer_schema,
        "at": found.at,
        "deadline": found.deadline,
        "cursor": str(found.number),
    }


def awaited(waits: Sequence[Wait]) -> str:
    return ", or ".join(map(_awaited, waits))


def _awaited(wait: Wait) -> str:
    question = (wait.question or "").strip().partition("\n")[0][:200]
    things = [f'an answer to "{question}"'] if wait.question else list(wait.events or [])
    if wait.events is None:
        things.append("any event")
    if wait.deadline is not None:
        things.append(time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(min(wait.deadline / 1000, 2e11))))
    return f"{' or '.join(things)} ({wait.name})"
