"""`spwn.state`. Values come and go as JSON text."""

from pydantic import Field

from spwn.core import limits
from spwn.core.models import InputModel
from spwn.host.calls import host_call
from spwn.host.context import Context


class Key(InputModel):
    key: str


class Entry(Key):
    text: str | None = Field(None, alias="json")


@host_call("spwn.state.get", needs=None)
async def get(context: Context, given: Key) -> str | None:
    return context.state.get(context.run.project, context.run.workflow, given.key)


@host_call("spwn.state.set", needs=None, effects=True)
async def put(context: Context, given: Entry) -> None:
    limits.require_storable(given.text or "", f"the state value for '{given.key}'")
    await context.state.set(context.run, context.attempt, given.key, None if given.text == "null" else given.text)


@host_call("spwn.state.all", needs=None)
async def everything(context: Context, given: InputModel) -> str:
    return context.state.as_json(context.run.project, context.run.workflow)
