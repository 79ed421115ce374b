"""Delivers an event: it starts a run, wakes one, or is kept for a later wait."""

import json
import uuid
from collections.abc import Mapping
from typing import Literal

from pydantic import Field
from typing_extensions import TypedDict

from spwn.core import limits, schemas
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import InputModel, Json
from spwn.core.project import Project
from spwn.core.waiting import shielded
from spwn.runs.manager import Runs, require_id
from spwn.runs.pins import Pinned, Pins
from spwn.runs.projects import Projects
from spwn.runs.warm import WarmSandboxes
from spwn.store import Store
from spwn.store.journal import Event
from spwn.store.runs import RunRow

_NEEDS_A_PERSON: dict[str, Literal["stuck", "stopped"]] = {
    "stuck": "stuck",
    "stopping": "stopped",
    "stopped": "stopped",
    "failed": "stopped",
    "interrupted": "stopped",
}


class Emit(InputModel):
    workflow: str
    id: str
    """The run's id."""
    event: str
    data: Json = None
    event_id: str | None = None
    """Names this occurrence, so that sending it again does nothing."""
    source: str | None = Field(None, max_length=200)


class Emitted(TypedDict):
    ok: bool
    """The run has the event, and needs nobody."""
    outcome: Literal["accepted", "duplicate", "refused"]
    did: Literal["started", "nudged", "continued", "none"]
    why: Literal["returned", "not-a-start", "nothing-due", "stuck", "stopped"] | None
    ref: str
    eventId: str


class Events:
    def __init__(self, projects: Projects, store: Store, runs: Runs, pins: Pins, warm: WarmSandboxes) -> None:
        self._warm = warm
        self._pins = pins
        self._projects = projects
        self._store = store
        self._runs = runs

    async def emit(self, project: Project, env: Environment, params: Emit, pin: str | None = None) -> Emitted:
        """`pin` is the branch that the sender is pinned to. A run that the event starts is pinned to it too."""
        self._projects.require_allowed(project)
        require_id(params.id, "a run's id")
        require_id(event_id := str(uuid.uuid4()) if params.event_id is None else params.event_id, "an event's id")
        try:
            data = env.without_former_secrets(json.dumps(params.data, allow_nan=False), params.workflow)
        except ValueError as error:
            raise SpwnError("invalid", f"the data of '{params.event}' is not JSON: {error}", reason="event") from None
        event = Event(event_id, params.event, data, params.source)
        limits.require_storable(event.data, f"the data of '{params.event}'")
        env.note_secrets_in(event.data)
        name, pinned = params.workflow, None
        if not self._store.runs.exists(project.id, name, params.id):  # a run outlives its workflow's file
            pinned = await self._pins.load(project, env, name, pin)
            name = pinned.workflow.name
        async with self._runs.live.lock(project.id, name, params.id):
            row = self._store.runs.find(project.id, name, params.id)
            if row:
                return await shielded(self._deliver(row, params, event))
            pinned = pinned or await self._pins.load(project, env, name, pin)
            return await shielded(self._start(project, env, pinned, params, event))

    async def _start(self, project: Project, env: Environment, pinned: Pinned, params: Emit, event: Event) -> Emitted:
        workflow = pinned.workflow
        meta, ref = workflow.valid_meta(), f"{workflow.name}/{params.id}"
        await _require_declared(params, meta.events or {})
        if params.event not in meta.starts:
            return Emitted(ok=False, outcome="refused", did="none", why="not-a-start", ref=ref, eventId=event.id)
        row = await self._runs.draft(project, env, workflow, {}, params.id)
        row.branch = pinned.branch
        async with self._runs.keeping_variables(row, env):
            row.number = await self._store.journal.add_run_with_event(row, event)
        self._runs.live.launch(row, "start", env)
        return Emitted(ok=True, outcome="accepted", did="started", why=None, ref=ref, eventId=event.id)

    async def _deliver(self, row: RunRow, params: Emit, event: Event) -> Emitted:
        """Delivers an event to an existing run, checking it against that run's own `meta`.

        A plain run takes any event.
        """
        is_known = self._store.journal.has_event(row.key, event.id)
        if not is_known and (row.has_events or row.ended_at):
            await _require_declared(params, row.meta.get("events", {}))
        answer = Emitted(ok=True, outcome="duplicate", did="none", why=None, ref=row.ref, eventId=event.id)
        if self._runs.live.current(row).status == "finished":
            return {**answer, "ok": is_known, "outcome": "duplicate" if is_known else "refused", "why": "returned"}
        is_new, woke = await self._store.journal.deliver(row.key, event, settles_wait=row.key in self._warm)
        await self._runs.live.notify(row.key, ("event", event.name), woke=woke)
        status = self._runs.live.current(row).status
        answer["outcome"] = "accepted" if is_new else "duplicate"
        if woke or (is_new and status in ("running", "finished")):
            answer["did"] = "continued" if woke else "nudged"
        else:
            answer["ok"], answer["why"] = status not in _NEEDS_A_PERSON, _NEEDS_A_PERSON.get(status, "nothing-due")
        return answer


async def _require_declared(params: Emit, declared: Mapping[str, object]) -> None:
    if params.event not in declared:
        hint = did_you_mean(params.event, list(declared)) if declared else "it declares none in meta.events"
        raise SpwnError("invalid", f"{params.workflow} takes no event '{params.event}': {hint}", reason="event")
    if why := await schemas.mismatch_off_loop(params.data, declared[params.event]):
        raise SpwnError("invalid", f"the data of '{params.event}' does not fit its schema: {why}", reason="event")
