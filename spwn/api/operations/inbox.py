"""Operations that give a waiting run its input: they send it events, and list and answer the inbox."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from spwn.api.caller import Caller, Person
from spwn.api.operation import HTTP_ONLY, anyone, operation
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel, Json
from spwn.core.project import Project
from spwn.runs.events import Emit, Emitted, Events
from spwn.runs.replies import Replies
from spwn.runs.views import RunViews
from spwn.sessions.events import InboxItem
from spwn.sessions.principal import Principal
from spwn.store.inbox import InboxTable


class ListInbox(InputModel):
    after: str = "0"
    """The `cursor` of the last item that was read."""
    limit: int | None = Field(None, ge=1, le=2**31)
    every: Annotated[bool, HTTP_ONLY] = Field(False, alias="all")
    """List the items of every project."""


class Reply(InputModel):
    item: str
    answer: Json


class Replied(InboxItem):
    ok: Literal[True]


@operation(workflow="spwn.emit", http="POST /events", needs=anyone, effects=True)
async def emit(params: Emit, caller: Caller, events: Events) -> Emitted:
    """[Sends an event](durable.md#emitting) to a run, which it may start."""
    params.source = params.source or (caller.attempt.row.ref if caller.attempt else params.source)
    return await events.emit(caller.project, caller.env, params, caller.principal.branch)


@operation(http="GET /inbox", mcp="read_inbox")
async def listed(params: ListInbox, caller: Person, inbox: InboxTable, views: RunViews) -> list[InboxItem]:
    """Lists what waits for a person, oldest first."""
    after = params.after
    if not (after.isascii() and after.isdigit() and len(after) < 18):
        raise SpwnError("invalid", f"'{after}' is not a cursor: give the `cursor` of an item", reason="cursor")
    project, page = caller.project_to_list(every=params.every), (int(after), params.limit or -1)
    items = inbox.waiting_anywhere(*page) if project is None else inbox.waiting(project, *page)
    return list(map(views.item, items))


@operation(http="POST /inbox/{item}/reply")
async def reply(params: Reply, caller: Person, replies: Replies, views: RunViews) -> Replied:
    """Answers an item, whichever project it is in."""
    principal = caller.principal if caller.project_id else Principal(Project.at(Path("/")), caller.env, lambda *_: None)
    return {"ok": True, **views.item(await replies.reply(principal, params.item, params.answer))}
