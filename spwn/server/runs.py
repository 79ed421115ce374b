"""Operations on runs."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from spwn.core.models import InputModel
from spwn.runs import log as run_log
from spwn.runs import views
from spwn.runs.timeline import timeline as timeline_of
from spwn.server.caller import Caller
from spwn.server.service import Service
from spwn.sessions import views as session_views
from spwn.sessions.principal import Budget
from spwn.store.runs import RunRow

_SESSIONS_SHOWN = 50

Until = Literal["rest", "final"]
"""A run rests when it ends, parks, or waits to be tried again."""


class Listing(InputModel):
    workflow: str | None = None
    limit: int | None = Field(None, ge=1, le=2**31)
    status: str = ""
    before: int | None = Field(None, ge=1, le=2**62)
    brief: bool = False


class Following(InputModel):
    follow: Until | None = None
    waits: bool = False


class Start(Following):
    workflow: str
    inputs: dict[str, Any] = Field(default_factory=dict)
    id: str | None = None


class Reference(Following):
    run: str


class Log(Reference):
    after: int | None = Field(None, ge=0, le=2**62)


class Resume(Reference):
    from_step: str | None = Field(None, alias="from")


class Awaited(InputModel):
    run: str
    until: Until | None = None
    timeout_ms: float | None = Field(None, ge=0)


async def listed(service: Service, caller: Caller) -> object:
    given = caller.given(Listing)
    statuses = given.status.split(",") if given.status else []
    rows = service.store.runs.newest(caller.project.id, given.workflow, given.limit or -1, statuses, given.before)
    if given.workflow and not (rows or given.status or given.before):
        await service.projects.catalog(caller.project).name_of(given.workflow)
    return [(views.brief if given.brief else views.run)(row, service.store) for row in rows]


async def start(service: Service, caller: Caller) -> object:
    """Following is part of the same request, so that not even the first lines can be missed."""
    given = caller.given(Start)
    row, is_new = await service.runs.start(caller.project, caller.env, given.workflow, given.inputs, given.id)
    if given.follow:
        return followed(service, row, given, 0)
    return {**views.run(row, service.store), "did": "started" if is_new else "exists"}


async def resume(service: Service, caller: Caller) -> object:
    given = caller.given(Resume)
    row = service.runs.find(caller.project, given.run)
    seen = service.live.logs.of(row.key).count
    row = await service.runs.resume(caller.project, caller.env, row, given.from_step)
    return followed(service, row, given, seen) if given.follow else views.run(row, service.store)


async def stop(service: Service, caller: Caller) -> object:
    row = service.runs.find(caller.project, caller.given(Reference).run)
    return views.run(await service.live.stop(row), service.store)


async def status(service: Service, caller: Caller) -> object:
    """With `until`, the run once it has come that far, or as it is when `timeoutMs` is up."""
    given = caller.given(Awaited)
    row = service.runs.find(caller.project, given.run)

    async def later(until: Until) -> AsyncGenerator[list[object], None]:
        log, seconds = service.live.logs.of(row.key), None if given.timeout_ms is None else given.timeout_ms / 1000
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await log.changed.until(lambda: _has_come_to(service, row, until))
        yield [views.run(service.live.current(row), service.store)]

    return later(given.until) if given.until else views.run(service.live.current(row), service.store)


async def timeline(service: Service, caller: Caller) -> object:
    """The run, with its timeline, its newest sessions, and its budget with what has been spent of that."""
    row = service.live.current(service.runs.find(caller.project, caller.given(Reference).run))
    open_steps = await run.open_steps() if (run := service.live.runs.get(row.key)) else []
    budget = Budget.model_validate(row.meta["budget"]) if row.meta.get("budget") else None
    payer = replace(caller.principal, workflow=row.workflow, run=row.key)
    spent = budget and service.sessions.shared.ledger.spent(payer, budget).model_dump()
    made = service.store.sessions.made_by(row.key, _SESSIONS_SHOWN)
    sessions = (service.sessions.get(caller.principal, each.id) for each in made)
    return {
        **views.run(row, service.store),
        "timeline": timeline_of(row, service.store, open_steps),
        "sessions": [session_views.summary(session) for session in sessions if session],
        "budget": budget and {**budget.model_dump(), "spent": spent},
    }


async def log(service: Service, caller: Caller) -> object:
    """With `after`, the lines since that count, the count to ask with next, and what the run is waiting for."""
    given = caller.given(Log)
    row = service.runs.find(caller.project, given.run)
    if given.follow:
        return followed(service, row, given, given.after or 0)
    found = service.live.logs.of(row.key)
    if given.after is not None:
        lines = run_log.as_json(found.after(given.after), given.after)
        waiting = None if row.ended_at else waiting_for(service, row)
        return {"lines": lines, "count": found.count, "waitingFor": waiting and waiting[:300]}
    await found.save()  # what has been shown is on disk
    return run_log.as_json(found.after(0))


def _has_come_to(service: Service, row: RunRow, until: Until | None) -> bool:
    if service.ending.is_set() and row.key not in service.live.runs:
        return True
    if run := service.live.runs.get(row.key):
        return run.over or (until == "rest" and run.row.status == "restarting")
    now = service.live.current(row)
    return now.ended_at is not None or (until == "rest" and now.status == "parked")


def followed(service: Service, row: RunRow, given: Following, sent: int) -> AsyncGenerator[list[object], None]:
    """`{run}`; then `{log}`, a packet's `{event}` and if asked for `{waiting}` as they come; then `{ended}`."""
    log = service.live.logs.of(row.key)  # held from now, since a short run can end before the first line is sent

    async def follow(sent: int) -> AsyncGenerator[list[object], None]:
        waiting, told = None, 0
        yield [{"run": views.run(row, service.store)}]
        while sent < log.count or told < len(log.events) or not _has_come_to(service, row, given.follow):
            batch: list[object] = [{"log": line} for line in run_log.as_json(log.after(sent), sent)]
            batch += [{"event": event} for event in log.events[told:]]
            sent, told = log.count, len(log.events)
            if given.waits and waiting != (waiting := waiting_for(service, row)):
                batch.append({"waiting": waiting and waiting[:200]})
            if batch:
                yield batch
            else:
                await log.changed.changed()
        yield [{"ended": views.run(service.live.current(row), service.store)}]

    return follow(sent)


def waiting_for(service: Service, row: RunRow) -> str | None:
    if run := service.live.runs.get(row.key):
        return "its next attempt" if run.row.status == "restarting" else run.waiting_for
    return views.awaited(service.live.current(row).parked_on) or None
