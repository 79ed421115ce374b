"""The operations behind `spwn.wait`, `spwn.ask` and `spwn.post`. `runtime/durable.js` replays recorded results."""

import asyncio
from typing import Any

from pydantic import Field

from spwn.api.caller import Caller
from spwn.api.operation import anyone, operation
from spwn.api.operations.children import ChildCall, child_for
from spwn.core import limits, schemas
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import InputModel, JsonText, parse
from spwn.core.waiting import now_ms
from spwn.runs.attempt import Attempt
from spwn.runs.children import Children
from spwn.runs.live import LiveRuns
from spwn.runs.projects import Projects
from spwn.store.database import once_unlocked
from spwn.store.inbox import InboxTable, Item
from spwn.store.journal import JournalTable
from spwn.store.runs import Wait


class EntryName(InputModel):
    name: str


class TimedEntry(EntryName):
    timeout_ms: float | None = Field(None, ge=0, le=2**52)

    @property
    def deadline(self) -> int | None:
        return None if self.timeout_ms is None else now_ms() + round(self.timeout_ms)


class EventWait(TimedEntry):
    events: list[str] | None = None
    child: dict[str, Any] | None = None
    """For a `spwn.call` with a key, that call. The wait is then for its child's end."""

    @property
    def awaited(self) -> str:
        return f"the workflow {self.child.get('workflow')}" if self.child else " or ".join(self.events or [self.name])


class Question(TimedEntry):
    question: str = Field(min_length=1, max_length=limits.LOG_LINE)
    options: list[str] = Field(default_factory=list)
    answer_schema: dict[str, Any] | None = Field(None, alias="schema")


class Note(InputModel):
    text: str = Field(min_length=1, max_length=limits.LOG_LINE)
    key: str | None = Field(None, max_length=500)
    is_from_handler: bool = False


class NoteKey(InputModel):
    key: str


@operation(workflow="spwn.step", needs=anyone)
async def recorded(params: EntryName, attempt: Attempt, journal: JournalTable) -> JsonText | None:
    """Gives a recorded result that was too long to hand to the sandbox at its start."""
    return journal.value(attempt.row.key, params.name)


@operation(workflow="spwn.wait", needs=anyone, waiting=lambda params: params.awaited)
async def wait(params: EventWait, attempt: Attempt, caller: Caller, projects: Projects, children: Children) -> JsonText:
    if params.child:
        begun_at = now_ms()
        child = await child_for(parse(ChildCall, params.child, "spwn.call"), caller, projects, children)
        await children.give_head_start(child)
        for_it = Wait(name=params.name, events=[], child=child.key, child_ref=child.ref, begun_at=begun_at)
        return await attempt.journal.wait(for_it)
    declared = list(attempt.meta.events or {})
    for event in params.events or []:
        if attempt.parks and event not in declared:
            raise SpwnError("invalid", f"spwn.wait: '{event}' is not in meta.events: {did_you_mean(event, declared)}")
    if params.events == [] and params.timeout_ms is None:
        raise SpwnError("invalid", "spwn.wait: with no events and no timeoutMs, it could never end")
    return await attempt.journal.wait(Wait(name=params.name, events=params.events, deadline=params.deadline))


@operation(workflow="spwn.ask", needs=anyone, waiting=lambda params: f"an answer in the inbox: {params.question}")
async def ask(params: Question, attempt: Attempt, live: LiveRuns) -> JsonText:
    if params.answer_schema:
        schemas.check(params.answer_schema, "spwn.ask: schema")
    text = attempt.principal.env.mask(params.question)
    attempt.principal.env.note_secrets_in("\n".join(params.options))
    if live.refuse_question(attempt.row.key, text):
        # Block until the attempt is ended, so that `main` cannot catch the refusal and go on.
        await asyncio.Future()
    if not attempt.parks:  # a run that parks says what it waits for
        attempt.principal.log("info", f"waiting for an answer in `spwn inbox`: {text}")
    item = Item(
        project=attempt.row.project,
        kind="question",
        run=attempt.row.key,
        name=params.name,
        text=text,
        options=params.options,
        answer_schema=params.answer_schema,
    )
    return await attempt.journal.wait(Wait(name=params.name, events=[], question=text, deadline=params.deadline), item)


@operation(workflow="spwn.post", needs=anyone, effects=True)
async def post(params: Note, attempt: Attempt, inbox: InboxTable) -> None:
    row, text = attempt.row, attempt.principal.env.mask(params.text)
    item = Item(project=row.project, kind="post", run=row.key, text=text, is_from_handler=params.is_from_handler)
    item.name = None if params.key is None else f"{row.workflow}/{params.key}"
    await once_unlocked(lambda: inbox.replace_post(item))


@operation(workflow="spwn.withdraw", needs=anyone, effects=True)
async def withdraw(params: NoteKey, attempt: Attempt, inbox: InboxTable) -> None:
    await once_unlocked(lambda: inbox.withdraw_post(attempt.row.project, f"{attempt.row.workflow}/{params.key}"))
