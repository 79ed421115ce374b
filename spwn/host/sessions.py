"""`spwn.sessions`."""

from spwn.host.calls import host_call
from spwn.host.context import Context
from spwn.models import Written
from spwn.sessions import views
from spwn.sessions.lifecycle import Options


class ByKey(Written):
    key: str


class ById(Written):
    id: str


class Listing(Written):
    all: bool = False


@host_call("spwn.sessions.create", waiting=lambda given: f"a new session {given.title or given.key or ''}".strip())
async def create(context: Context, given: Options) -> object:
    return views.fields(await context.sessions.create(context.sponsor, given))


@host_call("spwn.sessions.find")
async def find(context: Context, given: ByKey) -> object:
    session = await context.sessions.find(context.sponsor, given.key)
    return session and views.fields(session)


@host_call("spwn.sessions.get")
async def get(context: Context, given: ById) -> object:
    session = context.sessions.get(context.sponsor, given.id)
    return session and views.fields(session)


@host_call("spwn.sessions.list")
async def listed(context: Context, given: Listing) -> object:
    return [views.fields(session) for session in context.sessions.list(context.sponsor, everyones=given.all)]
