"""Operations on runs."""

from collections.abc import AsyncGenerator
from typing import Any

from pydantic import Field

from spwn.models import Written
from spwn.runs import log as run_log
from spwn.runs.run import Run
from spwn.server.caller import Caller
from spwn.server.service import Service
from spwn.store.runs import RunRow


class Listing(Written):
    workflow: str | None = None
    limit: int = Field(-1, ge=-1)


class Start(Written):
    workflow: str
    inputs: dict[str, Any] = Field(default_factory=dict)
    id: str | None = None
    follow: bool = False
    waits: bool = False


class Reference(Written):
    run: str
    follow: bool = False
    waits: bool = False


async def listed(service: Service, caller: Caller) -> object:
    given = caller.given(Listing)
    rows = service.store.runs.newest(caller.project.id, given.workflow, given.limit)
    if given.workflow and not rows:
        await service.projects.catalog(caller.project).name_of(given.workflow)
    return [service.runs.to_json(row) for row in rows]


async def start(service: Service, caller: Caller) -> object:
    """Following is part of the same request, so that not even the first lines can be missed."""
    given = caller.given(Start)
    row = await service.runs.start(caller.project, caller.env, given.workflow, given.inputs, given.id)
    return _events(service, row, given.waits) if given.follow else service.runs.to_json(row)


async def stop(service: Service, caller: Caller) -> object:
    row = service.runs.find(caller.project, caller.given(Reference).run)
    if run := service.runs.live_run(row):
        await run.stop()
    return service.runs.to_json(run.row if run else row)


async def log(service: Service, caller: Caller) -> object:
    given = caller.given(Reference)
    row = service.runs.find(caller.project, given.run)
    if given.follow:
        return _events(service, row, given.waits)
    if run := service.runs.live_run(row):
        await run.log.save()
    return _stored_log(service, row)


def _stored_log(service: Service, row: RunRow) -> list[dict[str, object]]:
    return run_log.as_json(service.store.runs.log(row.number or 0))


async def _events(service: Service, row: RunRow, waits: bool) -> AsyncGenerator[list[object], None]:
    """`{run}`, then `{log}` and if asked for `{waiting}` as they come, and at the end `{ended}`."""
    run = service.runs.live_run(row)
    yield [{"run": service.runs.to_json(row)}]
    if run:
        async for batch in _live_events(run, waits):
            yield batch
    else:
        yield [{"log": line} for line in _stored_log(service, row)]
    yield [{"ended": service.runs.to_json(run.row if run else service.store.runs.get(row.number or 0) or row)}]


async def _live_events(run: Run, waits: bool) -> AsyncGenerator[list[object], None]:
    sent, waiting = 0, None
    while not run.over or sent < run.log.count:
        batch: list[object] = [{"log": line} for line in run_log.as_json(run.log.after(sent), sent)]
        sent = run.log.count
        if waits and waiting != run.waiting_for:
            waiting = run.waiting_for
            batch.append({"waiting": waiting and waiting[:200]})
        if batch:
            yield batch
        else:
            await run.changed.changed()
