"""How the world reaches runs: events, and replies to the inbox."""

from typing import Literal

from pydantic import Field

from spwn.api.caller import Caller
from spwn.api.operation import anyone, operation
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel, Json
from spwn.core.project import Project
from spwn.runs.events import Emit, Emitted, Events
from spwn.runs.replies import Replies
from spwn.runs.views import InboxItem, RunViews
from spwn.sessions.principal import Principal
from spwn.store.inbox import InboxTable


class ListInbox(InputModel):
    after: str = "0"
    """The `cursor` of the last item that was read."""
    limit: int | None = Field(None, ge=1, le=2**31)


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
async def listed(params: ListInbox, project: Project, inbox: InboxTable, views: RunViews) -> list[InboxItem]:
    """Lists what waits for a person, oldest first."""
    after = params.after
    if not (after.isascii() and after.isdigit() and len(after) < 18):
        raise SpwnError("invalid", f"'{after}' is not a cursor: give the `cursor` of an item", reason="cursor")
    return [views.item(item) for item in inbox.waiting(project.id, int(after), params.limit or -1)]


@operation(http="POST /inbox/{item}/reply")
async def reply(params: Reply, principal: Principal, replies: Replies, views: RunViews) -> Replied:
    """Answers an item."""
    return {"ok": True, **views.item(await replies.reply(principal, params.item, params.answer))}
