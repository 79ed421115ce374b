"""Stores runs and their logs. A run's row has all that is needed to wake or resume it, even in another server."""

import json
import re
from collections.abc import Awaitable, Sequence
from typing import Any, Literal, NamedTuple, NotRequired, cast

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.core.models import Model
from spwn.core.project import PACKET_MANIFEST
from spwn.store import children, inbox
from spwn.store.database import AsJson, Connection, Database, saving

RunStatus = TypeAliasType(
    "RunStatus",
    Literal["running", "stopping", "restarting", "parked", "finished", "failed", "stopped", "interrupted", "stuck"],
)

_SEARCHED = """workflow || '/' || id || ' ' || coalesce(error, '') || ' '
    || coalesce((SELECT group_concat(atom, ' ') FROM json_tree(inputs)), '')"""
_PRUNABLE = (
    # The sessions of `agents.run` that have no branch. One with a key or an unended turn stays while its run needs it.
    """
    FROM sessions WHERE headless AND branch IS NULL AND phase = 'open' AND created_at < ?1
    AND NOT EXISTS (SELECT 1 FROM turns WHERE session = sessions.id AND ended_at >= ?1)
    AND NOT EXISTS (
        SELECT 1 FROM runs WHERE number = sessions.run
        AND (ended_at >= ?1 OR ended_at IS NULL OR status = 'stuck' OR held_by = 'restore')
        AND (key NOT NULL OR EXISTS (SELECT 1 FROM turns WHERE session = sessions.id AND phase != 'ended'))
    )
    """,
    # Runs, each after its sessions and children. A child with a key stays while its parent might ask for it again.
    """
    FROM runs WHERE ended_at < ?1 AND status != 'stuck' AND held_by IS NOT 'restore'
    AND number NOT IN (SELECT run FROM sessions WHERE run NOT NULL)
    AND NOT EXISTS (SELECT 1 FROM runs AS child WHERE child.parent = runs.number)
    AND (call_key IS NULL OR EXISTS (
        SELECT 1 FROM runs AS caller WHERE caller.number = runs.parent
        AND caller.ended_at < ?1 AND caller.status != 'stuck' AND caller.held_by IS NOT 'restore'
    ))
    """,
    "FROM inbox WHERE closed_at < ?1 AND kind IN ('post', 'blocked') AND trouble IS NULL",
)


class Wait(Model):
    """What one `spwn.wait`, `spwn.ask` or keyed call of a child is waiting for."""

    name: str
    events: list[str] | None = None
    """The names of the events that end the wait. None means any event."""
    question: str | None = None
    deadline: int | None = None
    child: int | None = None
    """The number of the child run whose end it waits for."""
    child_ref: str | None = None
    begun_at: int | None = None
    """When the workflow began the wait, if that was a while before it was stored."""
    has_cleanup: bool = False
    """True if the run that is parked on this wait has an `onStop`, and so must be replayed to be stopped."""


class RunRow(Model):
    number: int | None = None
    """The store's own key. `id` is the one that users see, and is unique only within a workflow."""
    project: str
    workflow: str
    id: str
    file: str
    code: str
    meta: AsJson[dict[str, Any]]
    inputs: AsJson[dict[str, Any]]
    env: AsJson[dict[str, str]]
    """The variables that the run falls back on if those under `variables` are lost, as after a restore."""
    variables: str | None = None
    """The key of the run's variables in `KeptVariables`."""
    branch: str | None = None
    """For a run of an autostart, the branch that its code comes from and that its sessions start from."""
    status: RunStatus = "running"
    attempt: int = 1
    """Counts every call of `main`, wakes included."""
    restarts: int = 0
    failures: int = 0
    """How many attempts in a row have thrown, since the run last parked or was healthy."""
    waits: AsJson[list[dict[str, Any]]] = Field(default_factory=list)
    """The `Wait`s that the run last parked on."""
    wake_at: int | None = None
    result: str = "null"
    """What `main` returned, as JSON text with secrets masked."""
    error: str | None = None
    error_code: str | None = None
    started_at: int
    resumed_at: int | None = None
    fatal_turn: str | None = None
    """The turn whose failure had ended the run, when it was last resumed."""
    ended_at: int | None = None
    held_by: Literal["stop", "restore"] | None = None
    """Set if the run was stopped along with others, by a stop of them all or a restore. `resume --all` includes it."""
    is_once: bool = False
    """For `--once`: the run is not kept alive, and its agents' turns end when it does."""
    takes_no_input: bool = False
    """For `--no-input`: the run fails if it, a descendant or one of their agents asks a person something."""
    deadline: int | None = None
    """For `--timeout`: the time at which the run is stopped."""
    parent: int | None = None
    """The number of the run that called this one. The fields below are only for such a child."""
    call_key: str | None = None
    is_durable_child: bool = False
    """True if the child has a key and its parent survives a restart of the server, so that the child does too."""
    awaits_resume: bool = False
    """True if the child failed or was stopped, and its parent has been resumed and will resume it in turn."""
    outcome: str | None = None
    """What the child's parent is given, as JSON text. Unlike `result` and `error`, this is not masked."""
    origin: str | None = None
    """The project that its chain of calls began in, if that is another. That project's inbox shows its items too."""

    @property
    def key(self) -> int:
        assert self.number
        return self.number

    @property
    def ref(self) -> str:
        return f"{self.workflow}/{self.id}"

    @property
    def has_events(self) -> bool:
        return "events" in self.meta

    @property
    def is_packet(self) -> bool:
        return self.file.endswith(PACKET_MANIFEST)

    @property
    def keeps_alive(self) -> bool:
        return bool(self.meta.get("keepAlive")) and not self.is_once

    @property
    def survives_restart(self) -> bool:
        """True if the next server continues the run by itself."""
        if self.parent:
            return self.is_durable_child
        return self.keeps_alive or self.has_events

    @property
    def is_scheduled(self) -> bool:
        """True if a schedule started the run, which shows in its id: that is the time when it was due."""
        return bool(self.meta.get("schedule") and re.fullmatch(r"\d{8}T\d{6}Z(-2)?", self.id))

    @property
    def parked_on(self) -> list[Wait]:
        return [Wait.model_validate(wait) for wait in self.waits]


class LatestRun(TypedDict):
    ref: str
    status: RunStatus
    startedAt: int
    endedAt: int | None


class TimelineEntry(TypedDict):
    kind: Literal["attempt", "step", "wait", "ask", "turn"]
    name: str
    startedAt: int
    endedAt: int | None
    outcome: str
    deadline: NotRequired[int | None]
    session: NotRequired[str]
    """For a turn, its session's id."""
    error: NotRequired[str]
    """For a step that has failed, what it threw."""


class LogLine(NamedTuple):
    line: int
    at: int
    level: str
    msg: str


def interruption_of(row: RunRow) -> str:
    """Names the trouble of a run that the server's end has cut short, which lasts until it is resumed."""
    return f"interrupted:{row.key}:{row.attempt}"


def require_current(db: Connection, run: int, attempt: int) -> None:
    """Raises `stopped` unless `attempt` is the run's current one. Call this in each of an attempt's transactions."""
    sql = "SELECT 1 FROM runs WHERE number = ? AND attempt = ? AND ended_at IS NULL"
    if not db.execute(sql, (run, attempt)).fetchone():
        raise SpwnError("stopped", "this attempt of the run has ended")


class RunTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def add(self, run: RunRow) -> int:
        return await self._db.write(saving("runs", run))

    async def save(self, run: RunRow) -> None:
        """Saves a run, and in the same transaction does what follows from its status.

        If it has ended, its questions and troubles leave the inbox, and any parent becomes due to wake. If it is stuck,
        the inbox gets a notice.
        """
        row, has_ended, is_stuck = saving("runs", run, "number"), run.ended_at is not None, run.status == "stuck"
        said = f"{run.ref} is stuck after {run.failures} failures: {(run.error or '').partition(chr(10))[0]}"

        def save(db: Connection) -> None:
            row(db)
            if has_ended:
                inbox.close_questions(db, run.key)
                inbox.close_stuck_notice(db, run.key)
                inbox.end_troubles(db, run.key)
            if has_ended and run.parent:
                children.make_parent_due(db, run.parent, run.key)
            if is_stuck:
                notice = inbox.Item(
                    project=run.project, kind="stuck", run=run.key, text=said, options=["resume", "stop"]
                )
                saving("inbox", notice)(db)

        await self._db.write(save)

    async def set_variables(self, number: int, key: str) -> None:
        await self._db.execute("UPDATE runs SET variables = ? WHERE number = ?", key, number)

    async def set_held(self, numbers: Sequence[int], held_by: Literal["stop"] | None) -> None:
        """Sets `held_by` on those of the runs that are stopped and are nobody's child.

        A run from a backup still has its questions open and its descendants held. This closes and releases those.
        """
        sql = "UPDATE runs SET held_by = ? WHERE number = ? AND parent IS NULL AND status = 'stopped'"

        def release(db: Connection, number: int) -> None:
            inbox.close_questions(db, number)
            held = "FROM runs WHERE parent = ? AND held_by NOT NULL"
            for (child,) in db.execute(f"SELECT number {held}", (number,)).fetchall():
                db.execute("UPDATE runs SET held_by = NULL WHERE number = ?", (child,))
                release(db, child)

        def hold(db: Connection) -> None:
            for number in numbers:
                if db.execute(sql, (held_by, number)).rowcount:
                    release(db, number)

        await self._db.write(hold)

    def get(self, number: int) -> RunRow | None:
        return self._db.one(RunRow, "SELECT * FROM runs WHERE number = ?", number)

    def find(self, project: str, workflow: str, run_id: str) -> RunRow | None:
        sql = "SELECT * FROM runs WHERE project = ? AND workflow = ? AND id = ?"
        return self._db.one(RunRow, sql, project, workflow, run_id)

    def exists(self, project: str, workflow: str, run_id: str) -> bool:
        sql = "SELECT 1 FROM runs WHERE project = ? AND workflow = ? AND id = ?"
        return bool(self._db.rows(sql, project, workflow, run_id))

    def ancestors(self, run: RunRow) -> list[RunRow]:
        """Gives a run's parent, then that run's parent, and so on."""
        parent = self.get(run.parent) if run.parent else None
        return [parent, *self.ancestors(parent)] if parent else []

    def with_descendants(self, number: int) -> list[int]:
        below = "SELECT ? UNION ALL SELECT runs.number FROM runs JOIN family ON runs.parent = family.number"
        return [row[0] for row in self._db.rows(f"WITH family (number) AS ({below}) SELECT * FROM family", number)]

    def refs_starting(self, project: str, workflow: str | None, start: str) -> list[str]:
        """Gives the refs of the newest few runs whose ids begin with `start`."""
        sql = "SELECT workflow || '/' || id FROM runs WHERE project = ? AND workflow = coalesce(?, workflow)"
        rows = self._db.rows(f"{sql} AND instr(id, ?) = 1 ORDER BY number DESC LIMIT 3", project, workflow, start)
        return [row[0] for row in rows]

    def workflows(self, project: str) -> list[str]:
        """Gives the names of the workflows that have had a run."""
        return [row[0] for row in self._db.rows("SELECT DISTINCT workflow FROM runs WHERE project = ?", project)]

    def ref_of(self, number: int | None) -> str | None:
        return self._db.value("SELECT workflow || '/' || id FROM runs WHERE number = ?", number) if number else None

    def child_with_key(self, parent: int, key: str) -> RunRow | None:
        return self._db.one(RunRow, "SELECT * FROM runs WHERE parent = ? AND call_key = ?", parent, key)

    def newest_children(self, parent: int, limit: int) -> list[RunRow]:
        return self._db.all(RunRow, "SELECT * FROM runs WHERE parent = ? ORDER BY number DESC LIMIT ?", parent, limit)

    def open_children(self, parent: int) -> list[RunRow]:
        return self._db.all(RunRow, "SELECT * FROM runs WHERE parent = ? AND ended_at IS NULL", parent)

    def answer_of(self, child: int) -> str | None:
        """Returns the JSON text that the child's parent is given, or None if there is none yet."""
        return next((children.as_answer(*row) for row in self._db.rows(children.ANSWER, child)), None)

    def parked_orphans(self) -> list[RunRow]:
        """Returns the parked children that no parent can be waiting for after a restart of the server."""
        sql = "SELECT * FROM runs INDEXED BY runs_open_children WHERE parent NOT NULL AND ended_at IS NULL"
        parent_has_ended = "SELECT ended_at FROM runs AS caller WHERE caller.number = runs.parent"
        return self._db.all(RunRow, f"{sql} AND status = 'parked' AND (NOT is_durable_child OR ({parent_has_ended}))")

    def newest(
        self,
        project: str,
        workflow: str | None,
        limit: int,
        statuses: Sequence[str] = (),
        before: int | None = None,
        *,
        search: str = "",
        since: int | None = None,
        until: int | None = None,
    ) -> list[RunRow]:
        conditions = {
            "project = ?": project,
            "workflow = ?": workflow,
            "status IN (SELECT value FROM json_each(?))": statuses and json.dumps(statuses),
            "number < ?": before,
            "started_at >= ?": since,
            "started_at < ?": until,
            f"instr(lower({_SEARCHED}), lower(?))": search,
        }
        given = {condition: value for condition, value in conditions.items() if value}
        sql = f"SELECT * FROM runs WHERE {' AND '.join(given)} ORDER BY number DESC LIMIT ?"
        return self._db.all(RunRow, sql, *given.values(), limit)

    def latest(self, project: str, workflow: str) -> LatestRun | None:
        sql = "SELECT workflow || '/' || id AS ref, status, started_at AS startedAt, ended_at AS endedAt FROM runs"
        sql += " WHERE project = ? AND workflow = ? ORDER BY number DESC LIMIT 1"
        return next((cast(LatestRun, dict(row)) for row in self._db.rows(sql, project, workflow)), None)

    def left_live(self) -> list[RunRow]:
        """Returns the runs that were in memory when the last server ended.

        The index leaves out parked runs, so that any number of those does not slow a server's start.
        """
        sql = "SELECT * FROM runs INDEXED BY runs_live WHERE ended_at IS NULL AND status != 'parked'"
        return self._db.all(RunRow, sql)

    def not_ended(self, project: str, workflow: str | None = None) -> list[RunRow]:
        sql = "SELECT * FROM runs INDEXED BY runs_open WHERE ended_at IS NULL AND project = ?"
        where, values = (" AND workflow = ?", [project, workflow]) if workflow else ("", [project])
        return self._db.all(RunRow, f"{sql}{where}", *values)

    def open_top_level(self, project: str, workflow: str) -> RunRow | None:
        """Gives a run of the workflow that has not ended, and is nobody's child."""
        sql = "SELECT * FROM runs INDEXED BY runs_open WHERE ended_at IS NULL AND project = ? AND workflow = ?"
        return self._db.one(RunRow, f"{sql} AND parent IS NULL", project, workflow)

    def awaiting_resume(self, project: str, workflow: str, *, with_stopped: bool = False) -> list[RunRow]:
        """Gives the workflow's runs that wait to be resumed, oldest first. A child is resumed by its parent.

        A workflow with no events has one run at a time, so only its latest can wait. A run that a person has stopped
        counts only `with_stopped`, or if it was stopped with all the others and the workflow has started none since.
        """
        own = "FROM runs WHERE project = ?1 AND workflow = ?2 AND parent IS NULL"
        sql = f"""
            SELECT * {own} AND (
                status IN ('stuck', 'failed', 'interrupted') OR status = 'stopped' AND (
                    ?3 OR held_by = 'restore' OR held_by = 'stop' AND ended_at >= (SELECT max(started_at) {own})
                )
            )
            AND (json_extract(meta, '$.events') NOT NULL OR number = (SELECT max(number) {own})) ORDER BY number
        """
        return self._db.all(RunRow, sql, project, workflow, with_stopped)

    def count_not_ended(self, project: str) -> int:
        sql = "SELECT count(*) FROM runs INDEXED BY runs_open WHERE ended_at IS NULL AND project = ?"
        return int(self._db.value(sql, project))

    def not_ended_by_workflow(self, project: str) -> dict[str, int]:
        sql = "SELECT workflow, count(*) FROM runs INDEXED BY runs_open WHERE ended_at IS NULL AND project = ?"
        return {row[0]: row[1] for row in self._db.rows(f"{sql} GROUP BY workflow", project)}

    def next_wake(self) -> int | None:
        at: int | None = self._db.value("SELECT min(wake_at) FROM runs WHERE wake_at NOT NULL")
        return at

    def due(self, now: int, limit: int) -> list[RunRow]:
        return self._db.all(RunRow, "SELECT * FROM runs WHERE wake_at <= ? ORDER BY wake_at LIMIT ?", now, limit)

    async def prune(self, ended_before: int) -> None:
        """Deletes the runs, headless sessions and closed inbox items that ended before the given time.

        A run stays for as long as one of its sessions does, since the merge queue reads how the run ended.
        """
        for rows in _PRUNABLE:
            while self._db.value(f"SELECT 1 {rows}", ended_before):
                await self._db.execute(f"DELETE {rows}", ended_before)

    def log(self, run: int, after: int = 0) -> list[LogLine]:
        sql = "SELECT line, at, level, msg FROM log WHERE run = ? AND line > ? ORDER BY line"
        return [LogLine(*row) for row in self._db.rows(sql, run, after)]

    def last_line(self, run: int) -> int:
        return self._db.value("SELECT max(line) FROM log WHERE run = ?", run) or 0

    def append_log(self, run: int, lines: Sequence[LogLine]) -> Awaitable[None]:
        def append(db: Connection) -> None:
            db.executemany("INSERT OR REPLACE INTO log VALUES (?, ?, ?, ?, ?)", [(run, *line) for line in lines])
            db.execute("DELETE FROM log WHERE run = ? AND line <= ?", (run, lines[-1].line - limits.LOG_LINES))

        return self._db.write(append)
