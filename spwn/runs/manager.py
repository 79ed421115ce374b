"""Starts, finds, stops and resumes runs for their callers. `live.py` manages them once they are in memory."""

import contextlib
import json
import re
import secrets
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, NamedTuple

from spwn.core.environment import Environment
from spwn.core.errors import SpwnError, did_you_mean, some_of
from spwn.core.project import Project
from spwn.core.waiting import now_ms, shielded
from spwn.runs import snapshots
from spwn.runs.catalog import Workflow
from spwn.runs.environments import Environments
from spwn.runs.live import LiveRuns
from spwn.runs.pins import Pinned, Pins
from spwn.runs.projects import Projects
from spwn.store import Store
from spwn.store.runs import RunRow, interruption_of
from spwn.store.variables import key_of

_ID = re.compile(r"(?!\.+$)[\w.@:-]{1,128}")


def require_id(text: str, what: str) -> None:
    if not _ID.fullmatch(text):
        raise SpwnError(
            "invalid", f"'{text}' cannot be {what}: use up to 128 letters, digits and . _ @ : -", reason="id"
        )


def _require_resumable(row: RunRow, *, is_live: bool = False) -> None:
    if is_live or row.status not in ("failed", "stopped", "interrupted", "stuck"):
        if row.status == "finished":
            advice = "only a run that did not finish can be resumed"
        else:
            advice = f"it needs no resuming. To move it to the current code, first `spwn stop {row.ref}`"
        others = f". `spwn resume {row.workflow} --all` resumes any others that wait" if row.has_events else ""
        raise SpwnError("conflict", f"{row.ref} is {row.status}: {advice}{others}")


class Terms(NamedTuple):
    """A run's `--once`, `--no-input` and `--timeout`. They last until it ends, and a resume does not restore them."""

    is_once: bool = False
    takes_no_input: bool = False
    timeout_ms: float | None = None

    def put_on(self, row: RunRow) -> None:
        row.is_once, row.takes_no_input = self.is_once, self.takes_no_input
        row.deadline = None if self.timeout_ms is None else row.started_at + round(self.timeout_ms)

    def require_of(self, row: RunRow) -> None:
        """Refuses to attach to an open run that lacks these terms, since the caller could then wait for ever."""
        lacks = {
            "--once": self.is_once and not row.is_once,
            "--no-input": self.takes_no_input and not row.takes_no_input,
            "--timeout": self.timeout_ms is not None and row.deadline is None,
        }
        if row.ended_at is None and (flags := " or ".join(flag for flag, is_lacking in lacks.items() if is_lacking)):
            advice = f"follow it with `spwn logs {row.ref} -f`, or choose another id"
            raise SpwnError("conflict", f"{row.ref} is {row.status}, and was started without {flags}: {advice}")


class Runs:
    def __init__(
        self, projects: Projects, environments: Environments, store: Store, live: LiveRuns, pins: Pins
    ) -> None:
        self._pins = pins
        self.live = live
        self._projects = projects
        self._environments = environments
        self._store = store

    async def start(
        self,
        project: Project,
        env: Environment,
        name: str,
        inputs: Mapping[str, object],
        run_id: str | None = None,
        terms: Terms | None = None,
    ) -> tuple[RunRow, bool]:
        """Gives the run, and whether it is new. An id that has been used, with the same inputs, gives that run."""
        self._projects.require_allowed(project)
        if run_id is not None:
            require_id(run_id, "a run's id")
        pinned = await self._pins.load(project, env, name, None)
        return await self.start_loaded(project, env, pinned, inputs, run_id, terms)

    async def start_loaded(
        self,
        project: Project,
        env: Environment,
        pinned: Pinned,
        inputs: Mapping[str, object],
        run_id: str | None = None,
        terms: Terms | None = None,
    ) -> tuple[RunRow, bool]:
        self._projects.require_allowed(project)
        workflow, run_id = pinned.workflow, run_id or secrets.token_hex(4)
        row = await self.draft(project, env, workflow, inputs, run_id)
        row.branch, terms = pinned.branch, terms or Terms()
        terms.put_on(row)
        async with self.live.lock(project.id, row.workflow, run_id), self.live.lock(project.id, row.workflow, None):
            if earlier := self._store.runs.find(project.id, workflow.name, run_id):
                if earlier.inputs != row.inputs:
                    why = f"{earlier.ref} was started with other inputs: choose another id"
                    raise SpwnError("invalid", why, reason="other-args")
                terms.require_of(earlier := self.live.current(earlier))
                return earlier, False
            self._require_room(row)
            await self.begin(row, env)
        return row, True

    async def begin(self, row: RunRow, env: Environment) -> None:
        """Stores a drafted run and launches it. Once begun, that is finished even if the caller is cancelled."""

        async def begin() -> None:
            async with self.keeping_variables(row, env):
                row.number = await self._store.runs.add(row)
            self.live.launch(row, "start", env)
            await self._note_stopped(row, False)

        await shielded(begin())

    async def start_packet(
        self, project: Project, env: Environment, name: str, manifest: Path, options: dict[str, Any]
    ) -> RunRow:
        await self._store.projects.remember(project.id, project.dir)
        row = RunRow(
            project=project.id,
            workflow="packet:" + re.sub(r"[^\w.-]+", "-", name),
            id=secrets.token_hex(4),
            file=str(manifest),
            inputs=options,
            code=await snapshots.keep(self._store.code, {}),
            meta={"name": name},
            env=env.for_store(),
            variables=key_of(env.own),
            started_at=now_ms(),
        )
        await self._launch_packet(row, env)
        return row

    async def _launch_packet(self, row: RunRow, env: Environment) -> None:
        """Launches a packet's run, unless the packet is running already. A row with a number is being resumed."""

        async def begin() -> None:
            row.number = row.number or await self._store.runs.add(row)
            await self._store.runs.save(row)
            self.live.launch(row, "start", env)

        async with self.live.lock("", row.file, None):
            if other := self.live.packet_run(Path(row.file), row.inputs.get("workspace")):
                raise SpwnError("conflict", f"this packet is already running, as {other.row.ref}")
            await shielded(begin())

    async def draft(
        self, project: Project, env: Environment, workflow: Workflow, inputs: Mapping[str, object], run_id: str
    ) -> RunRow:
        """Returns the row of a new run without storing it. The workflow's code is stored now."""
        meta = workflow.valid_meta()
        env.require_secrets(meta.secrets, workflow.name)
        env.note_secrets_in(text := json.dumps(inputs))
        if (masked := env.without_former_secrets(text, workflow.name)) != text:
            inputs = json.loads(masked)
        return RunRow(
            project=project.id,
            workflow=workflow.name,
            id=run_id,
            file=workflow.file,
            inputs=meta.fill_inputs(inputs),
            code=await self._projects.catalog(project).snapshot(workflow.sources),
            meta=meta.to_json(),
            env=env.for_store(),
            variables=key_of(env.own),
            started_at=now_ms(),
        )

    def keeping_variables(self, row: RunRow, env: Environment) -> AbstractAsyncContextManager[None]:
        """Wrap the storing of a new row in this.

        It saves the variables of a run that can leave memory and come back.
        """
        can_leave = row.survives_restart or row.has_events
        return self._store.variables.keeping(env.own) if can_leave else contextlib.nullcontext()

    async def resume(self, project: Project, env: Environment, row: RunRow, from_step: str | None = None) -> RunRow:
        """Continues a run on the current code. With `from_step`, that step and all that ended after it run again."""
        if ancestors := self._store.runs.ancestors(row):
            first = ancestors[-1]
            where = "" if first.project == row.project else f" in {self._projects.with_id(first.project).dir}"
            raise SpwnError("conflict", f"{row.ref} is a child, and is resumed with {first.ref}{where}: resume that")
        if row.is_packet:
            _require_resumable(row)
            if from_step is not None:
                raise SpwnError("invalid", "a packet's run has no steps: use `spwn packet run FOLDER --from ID`")
            again = {"status": "running", "ended_at": None, "error": None, "error_code": None, "result": "null"}
            counts = {"attempt": row.attempt + 1, "restarts": row.restarts + 1}
            row = row.model_copy(update={**again, **counts, "variables": key_of(env.own), "held_by": None})
            await self._launch_packet(row, env)
            return row
        self._projects.require_allowed(project)
        workflow, branch = await self._pins.load(project, env, row.workflow, row.branch)
        inputs = {name: value for name, value in row.inputs.items() if name in workflow.valid_meta().inputs}
        fresh = await self.draft(project, env, workflow, inputs, row.id)
        fresh.branch = branch
        await self.reopen(row, fresh, env, from_step)
        return fresh

    async def resume_all(
        self,
        project: Project,
        workflow: str,
        env_of: Callable[[RunRow], Environment],
        from_step: str | None = None,
        *,
        with_stopped: bool = False,
    ) -> list[RunRow]:
        """Resumes each of a workflow's runs that is waiting for that. A failure is raised after the rest are tried."""
        if "/" in workflow:
            raise SpwnError("invalid", f"--all takes a workflow's name, and {workflow} is one run: leave --all out")
        workflow = await self._name_of(project, workflow)
        resumed, refusals = list[RunRow](), dict[str, SpwnError]()
        for row in self._store.runs.awaiting_resume(project.id, workflow, with_stopped=with_stopped):
            try:
                if row.is_scheduled and (other := next((each for each in resumed if each.is_scheduled), None)):
                    raise SpwnError("conflict", f"scheduled runs do not overlap: resume the next after {other.ref}")
                resumed.append(await self.resume(project, env_of(row), row, from_step))
            except SpwnError as error:
                refusals[row.id] = error
            await self.live.let_settle(row)
        if first := next(iter(refusals.values()), None):
            said = f"{len(resumed)} resumed, but not {some_of(list(refusals))}: " if resumed else ""
            raise SpwnError(first.code, said + first.message, **first.details)
        return resumed

    async def reopen(self, row: RunRow, fresh: RunRow, env: Environment, from_step: str | None = None) -> None:
        """Relaunches the unfinished run `row`. `fresh` is a draft of the same run on the current code."""
        # The run has ended, but its hooks are still running.
        if (run := self.live.runs.get(row.key)) and run.row.ended_at:
            await run.until_over()
        async with self.live.lock(row.project, row.workflow, row.id), self.live.lock(row.project, row.workflow, None):
            row = self.live.current(row)
            _require_resumable(row, is_live=row.key in self.live.runs)
            names = [name for name, _, _ in self._store.journal.recorded(row.key)]
            if from_step is not None and from_step not in names:
                raise SpwnError(
                    "not-found", f"{row.ref} has recorded no step '{from_step}': {did_you_mean(from_step, names)}"
                )
            self._require_room(fresh)
            fresh.number, fresh.started_at, fresh.resumed_at = row.key, row.started_at, now_ms()
            fresh.fatal_turn = self._store.sessions.turn_that_caused(row.key, row.error or "")
            fresh.attempt, fresh.restarts = row.attempt + 1, row.restarts + 1

            async def reopen() -> None:
                async with self.keeping_variables(fresh, env):
                    await self._store.journal.reopen(fresh, from_step)
                run = self.live.launch(fresh, "start", env)
                run.log.add("info", f"resumed from {from_step}" if from_step else "resumed")
                self._store.variables.erase_if_unused(row.variables)
                await self._note_stopped(fresh, False)
                await self._store.inbox.end_trouble(row.project, interruption_of(row))

            await shielded(reopen())

    def find(self, project: Project, reference: str) -> RunRow:
        """Finds a run by `workflow/id`, or a workflow's latest run by its name."""
        workflow, has_id, run_id = reference.partition("/")
        if has_id:
            row = self._store.runs.find(project.id, workflow, run_id)
        else:
            row = next(iter(self._store.runs.newest(project.id, workflow, 1)), None)
        if row is None:
            advice = self._guess(project, workflow, run_id)
            raise SpwnError("not-found", f"there is no run of '{reference}': {advice}", reason="no-run")
        return row

    def _guess(self, project: Project, workflow: str, run_id: str) -> str:
        """Suggests what an unknown reference may mean: part of an id, an id without its workflow, or a misspelt
        workflow.
        """
        from difflib import get_close_matches

        runs, known = self._store.runs, self._store.runs.workflows(project.id)
        refs = runs.refs_starting(project.id, workflow if run_id else None, run_id or workflow)
        if not refs and workflow not in known:
            refs = [f"{name}/{run_id}".removesuffix("/") for name in get_close_matches(workflow[:100], known, 1)]
        return f"did you mean {' or '.join(map(repr, refs))}?" if refs else "`spwn runs` lists them"

    def own_environment(self, row: RunRow, otherwise: Environment) -> Environment:
        """Returns a stuck run's saved environment.

        This is for a resume that comes from no shell, such as one from the inbox.
        """
        kept = self._store.variables.read(row.variables) if row.status == "stuck" else None
        return otherwise if kept is None else self._environments.build(row.project, kept)

    async def stop(self, project: Project, reference: str, *, every: bool = False) -> list[RunRow]:
        """Stops a run for a person. A workflow's name stands for its one open run or, with `every`, for them all."""
        rows, is_a_name = [], "/" not in reference
        if is_a_name:
            reference = await self._name_of(project, reference) if every else reference
            stuck = self._store.runs.newest(project.id, reference, -1, ["stuck"])
            held = (row for row in self._store.runs.awaiting_resume(project.id, reference) if row.held_by == "restore")
            rows = [*self._store.runs.not_ended(project.id, reference), *stuck, *held]
        if not (rows or (every and is_a_name)):
            rows = [self.find(project, reference)]
        if len(rows) > 1 and not every:
            ids = some_of([row.id for row in rows])
            advice = f"stop one with `spwn stop {reference}/ID`, or all with --all"
            raise SpwnError("conflict", f"{reference} has {len(rows)} open runs ({ids}): {advice}", reason="several")
        for row in [row for row in rows if row.ended_at is None and not row.has_events]:
            with contextlib.suppress(SpwnError):  # a full disk must not keep a run from stopping
                await self._note_stopped(row, True)
        return await self._stop(rows, holds=every and is_a_name)

    async def stop_all(self, project: Project) -> list[RunRow]:
        return await self._stop(self._store.runs.not_ended(project.id), holds=True)

    async def _stop(self, rows: list[RunRow], *, holds: bool) -> list[RunRow]:
        stopped = await self.live.stop_each(rows)
        if changed := [row.key for row in stopped if holds or row.held_by]:
            with contextlib.suppress(SpwnError):
                await self._store.runs.set_held(changed, "stop" if holds else None)
        return stopped

    async def _name_of(self, project: Project, typed: str) -> str:
        """Resolves a typed workflow name. One that has had runs is accepted as it is, since its file may be gone."""
        has_run = self._store.runs.latest(project.id, typed)
        return typed if has_run else await self._projects.catalog(project).name_of(typed)

    async def _note_stopped(self, row: RunRow, is_stopped: bool) -> None:
        """Records on the workflow's autostart whether a person has stopped it. Child runs do not count."""
        if not row.parent:
            await self._store.projects.set_stopped(row.project, row.workflow, is_stopped)

    def _require_room(self, row: RunRow) -> None:
        """Refuses a second run of a workflow. An event workflow has many runs at once, and children do not count."""
        if row.has_events or row.parent:
            return
        if running := self._store.runs.open_top_level(row.project, row.workflow):
            advice = f"follow it with `spwn logs {row.workflow} -f`, or end it with `spwn stop {row.workflow}`"
            raise SpwnError("conflict", f"{running.ref} is already running: {advice}")
