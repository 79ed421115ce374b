"""`spwn.wait`, `ask`, `post` and `emit`. Replaying what is recorded is `runtime/durable.js`'s part."""

from typing import Any

from pydantic import Field

from spwn.core import limits, schemas
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import InputModel
from spwn.core.waiting import now_ms
from spwn.host.calls import host_call
from spwn.host.context import Context, Emit
from spwn.store.inbox import Item
from spwn.store.runs import Wait


class Named(InputModel):
    name: str


class Timed(Named):
    timeout_ms: float | None = Field(None, ge=0, le=2**52)

    @property
    def deadline(self) -> int | None:
        return None if self.timeout_ms is None else now_ms() + round(self.timeout_ms)


class Awaited(Timed):
    events: list[str] | None = None


class Question(Timed):
    question: str = Field(min_length=1, max_length=limits.LOG_LINE)
    options: list[str] = Field(default_factory=list)
    answer_schema: dict[str, Any] | None = Field(None, alias="schema")


class Note(InputModel):
    text: str = Field(min_length=1, max_length=limits.LOG_LINE)


@host_call("spwn.step", needs=None)
async def recorded(context: Context, given: Named) -> str:
    return context.journal.table.value(context.run.key, given.name)


@host_call("spwn.wait", needs=None, waiting=lambda given: " or ".join(given.events or [given.name]))
async def wait(context: Context, given: Awaited) -> str:
    declared = list(context.run.meta.get("events", []))
    for event in given.events or []:
        if context.parks and event not in declared:
            raise SpwnError("invalid", f"spwn.wait: '{event}' is not in meta.events: {did_you_mean(event, declared)}")
    if given.events == [] and given.timeout_ms is None:
        raise SpwnError("invalid", "spwn.wait: with no events and no timeoutMs, it could never end")
    return await context.journal.wait(Wait(name=given.name, events=given.events, deadline=given.deadline))


@host_call("spwn.ask", needs=None, waiting=lambda given: f"an answer in the inbox: {given.question}")
async def ask(context: Context, given: Question) -> str:
    if given.answer_schema:
        schemas.check(given.answer_schema, "spwn.ask: schema")
    text = context.principal.env.mask(given.question)
    if not context.parks:  # one that parks says what it waits for
        context.principal.log("info", f"waiting for an answer in `spwn inbox`: {text}")
    about: dict[str, Any] = {"project": context.run.project, "run": context.run.key, "name": given.name, "text": text}
    item = Item(kind="question", options=given.options, answer_schema=given.answer_schema, **about)
    return await context.journal.wait(Wait(name=given.name, events=[], question=text, deadline=given.deadline), item)


@host_call("spwn.post", needs=None, effects=True)
async def post(context: Context, given: Note) -> None:
    text = context.principal.env.mask(given.text)
    await context.inbox.add(Item(project=context.run.project, kind="post", run=context.run.key, text=text))


@host_call("spwn.emit", needs=None, effects=True)
async def emit(context: Context, given: Emit) -> object:
    return await context.emit(context.principal, given.model_copy(update={"source": given.source or context.run.ref}))
