"""`emit`: an event starts a run, wakes it, or is kept for a later wait."""

import json
import uuid
from collections.abc import Mapping

from spwn.core import limits, schemas
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import Model
from spwn.core.project import Project
from spwn.core.waiting import shielded
from spwn.host.context import Emit
from spwn.runs.manager import Runs, require_id
from spwn.runs.projects import Projects
from spwn.store import Store
from spwn.store.journal import Event
from spwn.store.runs import RunRow

_NEEDS_A_PERSON = {
    "stuck": "stuck",
    "stopping": "stopped",
    "stopped": "stopped",
    "failed": "stopped",
    "interrupted": "stopped",
}


class Emitted(Model):
    ok: bool
    outcome: str
    did: str = "none"
    why: str | None = None
    ref: str
    event_id: str


class Events:
    def __init__(self, projects: Projects, store: Store, runs: Runs) -> None:
        self._projects = projects
        self._store = store
        self._runs = runs

    async def emit(self, project: Project, env: Environment, given: Emit) -> Emitted:
        self._projects.require_allowed(project)
        require_id(given.id, "a run's id")
        require_id(event_id := str(uuid.uuid4()) if given.event_id is None else given.event_id, "an event's id")
        try:
            event = Event(event_id, given.event, json.dumps(given.data, allow_nan=False), given.source)
        except ValueError as error:
            raise SpwnError("invalid", f"the data of '{given.event}' is not JSON: {error}", reason="event") from None
        limits.require_storable(event.data, f"the data of '{given.event}'")
        name = given.workflow
        if not self._store.runs.find(project.id, name, given.id):  # a run outlives its workflow's file
            name = await self._projects.catalog(project).name_of(name)
        async with self._runs.live.lock(project.id, name, given.id):
            row = self._store.runs.find(project.id, name, given.id)
            return await shielded(self._deliver(row, given, event) if row else self._start(project, env, given, event))

    async def _start(self, project: Project, env: Environment, given: Emit, event: Event) -> Emitted:
        workflow = await self._projects.catalog(project).get(given.workflow)
        meta, ref = workflow.valid_meta(), f"{workflow.name}/{given.id}"
        _require_declared(given, meta.events or {})
        if given.event not in meta.starts:
            return Emitted(ok=False, outcome="refused", why="not-a-start", ref=ref, event_id=event.id)
        row = await self._runs.draft(project, env, workflow, {}, given.id)
        row.number = await self._store.journal.begin_with(row, event)
        self._runs.live.launch(row, "start", env)
        return Emitted(ok=True, outcome="accepted", did="started", ref=ref, event_id=event.id)

    async def _deliver(self, row: RunRow, given: Emit, event: Event) -> Emitted:
        """By the events of the code that the run started with. A plain run declares none, and takes any."""
        is_known = self._store.journal.has_event(row.key, event.id)
        if not is_known and (row.has_events or row.ended_at):
            _require_declared(given, row.meta.get("events", {}))
        answer = Emitted(ok=True, outcome="duplicate", ref=row.ref, event_id=event.id)
        if self._runs.live.current(row).status == "finished":
            return answer.model_copy(
                update={"why": "returned", **({} if is_known else {"ok": False, "outcome": "refused"})}
            )
        is_new, woke = await self._store.journal.deliver(row.key, event)
        await self._runs.live.pass_on(row.key, ("event", event.name), woke=woke)
        status = self._runs.live.current(row).status
        answer.outcome = "accepted" if is_new else "duplicate"
        if woke or (is_new and status in ("running", "finished")):
            answer.did = "continued" if woke else "nudged"
        else:
            answer.ok, answer.why = status not in _NEEDS_A_PERSON, _NEEDS_A_PERSON.get(status, "nothing-due")
        return answer


def _require_declared(given: Emit, declared: Mapping[str, object]) -> None:
    if given.event not in declared:
        hint = did_you_mean(given.event, list(declared)) if declared else "it declares none in meta.events"
        raise SpwnError("invalid", f"{given.workflow} takes no event '{given.event}': {hint}", reason="event")
    if why := schemas.mismatch(given.data, declared[given.event]):
        raise SpwnError("invalid", f"the data of '{given.event}' does not fit its schema: {why}", reason="event")
