"""Turns the stored rows of runs, projects and inbox items into the JSON that the API answers with."""

import json
import time
from collections.abc import Sequence

from typing_extensions import TypedDict

from spwn.core.fingerprints import Fingerprints
from spwn.core.masking import mask_json
from spwn.core.models import Json
from spwn.core.project import Project
from spwn.sessions.events import InboxItem
from spwn.sessions.views import Usage
from spwn.store.inbox import Item
from spwn.store.journal import JournalTable, RecordedStep
from spwn.store.runs import RunRow, RunStatus, RunTable, Wait
from spwn.store.spending import SpendingTable

_STEPS_SHOWN = 100
_LATEST_SHOWN_SECONDS = 2e11  # `localtime` overflows for a deadline that is much further off


class ProjectJson(TypedDict):
    id: str
    name: str
    dir: str


class WaitJson(TypedDict):
    name: str
    events: list[str] | None
    """The names of the events that end the wait. Null means any event."""
    question: str | None
    deadline: int | None


class RunBrief(TypedDict):
    """A run without its inputs, result and steps, and with only the start of its error."""

    number: int
    id: str
    workflow: str
    ref: str
    parent: str | None
    """The `ref` of the run that called it, which may be in another project."""
    status: RunStatus
    final: bool
    """True if the run has ended, so that only a resume can continue it."""
    error: str | None
    code: str | None
    restarts: int
    usage: Usage
    """What the run and its children have spent."""
    waits: list[WaitJson]
    waitingFor: str | None
    startedAt: int
    endedAt: int | None


class RunJson(RunBrief):
    inputs: dict[str, Json]
    result: Json
    steps: list[RecordedStep]
    """The last 100 steps, waits and questions that have ended."""


class RunViews:
    def __init__(self, runs: RunTable, journal: JournalTable, spending: SpendingTable, secrets: Fingerprints) -> None:
        self._secrets = secrets
        self._runs = runs
        self._journal = journal
        self._spending = spending

    def run(self, row: RunRow) -> RunJson:
        return {
            **self.brief(row),
            "inputs": json.loads(mask_json(json.dumps(row.inputs), self._secrets.mask)),
            "result": json.loads(row.result),
            "error": row.error,
            "steps": self._journal.latest(row.key, _STEPS_SHOWN),
        }

    def brief(self, row: RunRow) -> RunBrief:
        waits, spent = row.parked_on if row.status == "parked" else [], self._spending.by_run(row.key)
        return {
            "number": row.key,
            "id": row.id,
            "workflow": row.workflow,
            "ref": row.ref,
            "parent": self._runs.ref_of(row.parent),
            "status": row.status,
            "final": row.ended_at is not None,
            "error": row.error and row.error[:300].partition("\n")[0],
            "code": row.error_code,
            "restarts": row.restarts,
            "usage": {"tokens": spent.tokens, "usd": spent.usd},
            "waits": [
                {"name": wait.name, "events": wait.events, "question": wait.question, "deadline": wait.deadline}
                for wait in waits
            ],
            "waitingFor": awaited(waits) or None,
            "startedAt": row.started_at,
            "endedAt": row.ended_at,
        }

    def item(self, found: Item) -> InboxItem:
        row = self._runs.get(found.run) if found.run else None
        return {
            "id": found.id,
            "kind": found.kind,
            "project": found.project,
            "run": row.ref if row else None,
            "session": found.session,
            "text": found.text,
            "options": list(map(self._secrets.mask, found.options)),
            "schema": found.answer_schema,
            "at": found.at,
            "deadline": found.deadline,
            "cursor": str(found.number),
        }


def project_json(project: Project) -> ProjectJson:
    return {"id": project.id, "name": project.dir.name, "dir": str(project.dir)}


def awaited(waits: Sequence[Wait]) -> str:
    """Says in words what a parked run is waiting for."""
    return ", or ".join(map(_awaited, waits))


def _awaited(wait: Wait) -> str:
    question = (wait.question or "").strip().partition("\n")[0][:200]
    things = [f'an answer to "{question}"'] if wait.question else list(wait.events or [])
    if wait.child_ref:
        things.append(f"the end of {wait.child_ref}")
    if wait.events is None:
        things.append("any event")
    if wait.deadline is not None:
        things.append(
            time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(min(wait.deadline / 1000, _LATEST_SHOWN_SECONDS)))
        )
    return f"{' or '.join(things)} ({wait.name})"
