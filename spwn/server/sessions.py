"""Operations on sessions."""

import asyncio
from collections.abc import AsyncGenerator

from pydantic import Field

from spwn.core.errors import SpwnError
from spwn.core.models import InputModel
from spwn.server.caller import Caller
from spwn.server.service import Service
from spwn.sessions import screen, standing, views
from spwn.sessions.attach import handed_over
from spwn.sessions.lifecycle import Options
from spwn.sessions.merging import Merging
from spwn.sessions.session import Session

Events = AsyncGenerator[list[object], None]


class Follow(InputModel):
    follow: bool = False


class New(Options, Follow):
    pass


class Named(Follow):
    session: str = Field(min_length=1)


class Words(Named):
    text: str


class Answer(Words):
    item: str | None = None
    """The request that was shown, so that an answer to one is never given to the next."""


class Page(Named):
    start: int | None = Field(None, ge=0, le=2**31)
    """By default, so that the page ends with the last message."""
    count: int = Field(100, ge=1, le=2**31)


class Merge(Named):
    verify: bool | None = None


class Question(InputModel):
    ticket: str
    question: str
    header: str | None = None
    multi_select: bool = False
    options: list[str] = Field(default_factory=list)


async def listed(service: Service, caller: Caller) -> object:
    return [views.summary(session) for session in service.sessions.list(caller.principal, everyones=True)]


async def create(service: Service, caller: Caller) -> object:
    given = caller.given(New)
    await service.store.projects.remember(caller.project.id, caller.project.dir)
    return _follow(await service.sessions.create(caller.principal, given), caller, 0, given.follow)


async def show(service: Service, caller: Caller) -> object:
    given = caller.given(Named)
    return _follow(named(service, caller, given), caller, 0, given.follow)


async def transcript(service: Service, caller: Caller) -> object:
    given = caller.given(Page)
    session = named(service, caller, given)
    total = await session.desk.transcript.length()
    start = max(total - given.count, 0) if given.start is None else given.start
    messages = await session.desk.transcript.read(start=start, count=given.count)
    return {"session": views.detail(session), "start": start, "total": total, "messages": messages}


async def send(service: Service, caller: Caller) -> object:
    given = caller.given(Words)
    session = adopted(service, caller, given)
    start = await session.desk.transcript.length()
    await session.send(given.text)
    return _follow(session, caller, start, given.follow)


async def answer(service: Service, caller: Caller) -> object:
    """A person may also give a choice by its number on the screen, which the panel does not show."""
    given = caller.given(Answer)
    session = named(service, caller, given)
    start = await session.desk.transcript.length()
    if given.item not in (None, session.inbox_item):
        raise SpwnError("conflict", "the agent is no longer waiting for that answer")
    options = session.request.options if session.request and not given.item else []
    numbered = {str(n): option.id for n, option in enumerate(options, start=1)}
    session.answer(given.text if given.text in numbered.values() else numbered.get(given.text, given.text))
    return _follow(session, caller, start, given.follow)


async def interrupt(service: Service, caller: Caller) -> object:
    session = named(service, caller, caller.given(Named))
    await session.interrupt()
    return views.summary(session)


async def delete(service: Service, caller: Caller) -> object:
    session = adopted(service, caller, caller.given(Named))
    await service.sessions.delete(session)
    return {"id": session.row.id, "notes": caller.notes}


async def diff(service: Service, caller: Caller) -> object:
    session = named(service, caller, caller.given(Named))
    found = await standing.merge_status(session, caller.principal)
    return {"diff": await standing.diff(session, caller.principal), "mergeStatus": found.model_dump()}


async def sync(service: Service, caller: Caller) -> object:
    return await (await Merging.of(named(service, caller, caller.given(Named)), caller.principal)).sync()


async def ready(service: Service, caller: Caller) -> object:
    session = named(service, caller, caller.given(Named))
    await session.mark_ready()
    return views.summary(session)


async def merge(service: Service, caller: Caller) -> object:
    given = caller.given(Merge)
    merging = await Merging.of(named(service, caller, given), caller.principal)
    return {"summary": await merging.merge_for_a_person(given.verify), "notes": caller.notes}


async def attach(service: Service, caller: Caller) -> object:
    """The session is the caller's for as long as the connection stays open, so one that dies gives it back too."""
    session = adopted(service, caller, caller.given(Named))

    async def lease() -> Events:
        async with handed_over(session) as command:
            yield [{"attach": command}]
            await asyncio.Future()

    return lease()


async def await_release(service: Service, caller: Caller) -> object:
    session = named(service, caller, caller.given(Named))
    async with session.floor:
        return views.summary(session)


async def hook_prompt(service: Service, caller: Caller) -> object:
    given = caller.given(Question)
    options = [{"label": label, "description": None} for label in given.options]
    question = {**given.model_dump(exclude={"ticket"}), "options": options}
    return {"answer": await service.hooks.ask(given.ticket, question)}


def named(service: Service, caller: Caller, given: Named) -> Session:
    """By the start of its id."""
    ids = service.store.sessions.ids_starting(caller.project.id, given.session)
    if len(ids) > 1:
        raise SpwnError("invalid", f"{len(ids)} sessions start with '{given.session}': give more of the id")
    if ids and (session := service.sessions.get(caller.principal, ids[0])):
        return session
    raise SpwnError("not-found", f"there is no session '{given.session}': `spwn sessions` lists them")


def adopted(service: Service, caller: Caller, given: Named) -> Session:
    session = named(service, caller, given)
    session.desk.principal = caller.principal
    return session


async def _follow(session: Session, caller: Caller, position: int, until_rest: bool) -> Events:
    """`{note}` and `{message, shown}` as they come, then `{session}`. A message is sent when it is whole."""
    is_last = False
    while not is_last:
        changed, is_last = session.changed.changed(), not (until_rest and session.status == "thinking")
        messages = (await session.desk.transcript.read(start=position))[: None if is_last else -1]
        position += len(messages)
        notes, caller.notes[:] = [{"note": note} for note in caller.notes], []
        yield [*notes, *({"message": each, "shown": screen.paragraphs(each)} for each in messages)]
        if not is_last:
            await changed
    yield [{"session": views.detail(session)}]
