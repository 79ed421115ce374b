"""Operations by which the world reaches runs: events, and replies to the inbox."""

from typing import Any

from pydantic import Field

from spwn.core.errors import SpwnError
from spwn.core.models import InputModel
from spwn.host.context import Emit
from spwn.runs import views
from spwn.server.caller import Caller
from spwn.server.service import Service


class Listing(InputModel):
    after: str = "0"
    limit: int | None = Field(None, ge=1, le=2**31)


class Reply(InputModel):
    item: str
    answer: Any


async def emit(service: Service, caller: Caller) -> object:
    return (await service.events.emit(caller.project, caller.env, caller.given(Emit))).model_dump()


async def listed(service: Service, caller: Caller) -> object:
    given = caller.given(Listing)
    after = given.after
    if not (after.isascii() and after.isdigit() and len(after) < 18):
        raise SpwnError("invalid", f"'{after}' is not a cursor: give the `cursor` of an item", reason="cursor")
    items = service.store.inbox.waiting(caller.project.id, int(after), given.limit or -1)
    return [views.item(item, service.store) for item in items]


async def reply(service: Service, caller: Caller) -> object:
    given = caller.given(Reply)
    item = await service.replies.reply(caller.principal, given.item, given.answer)
    return {"ok": True, **views.item(item, service.store)}
