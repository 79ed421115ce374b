"""Stores each run's journal, from which it is replayed, and the events that have been sent to it.

Each method is one transaction, which is what keeps an event from being lost between a sender and a run, or taken twice.

Beside its steps, waits and questions, an event run's journal has entries of three more kinds:

    failure     what a step or a wait threw. It is dropped if the attempt throws before going past it
    passed      a failure that the run has gone past, by recording a step that it began afterwards
    readings    the times and random numbers that `main` read, and which timers fired (see `runtime/replay/readings.js`)
"""

import json
import secrets
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal, NamedTuple, cast

from typing_extensions import TypedDict

from spwn.core.waiting import now_ms
from spwn.store import children, inbox
from spwn.store.database import Connection, Database, saving
from spwn.store.inbox import Item
from spwn.store.runs import RunRow, TimelineEntry, Wait, require_current

Kind = Literal["step", "wait", "ask"]

_INLINE = 2048
_END_ROWS = 5000
_MOVE_TO_THE_END = "UPDATE journal SET place = (SELECT max(place) + 1 FROM journal) WHERE run = ? AND name = ?"
_FAILURES_NOT_PASSED = """FROM journal WHERE run = :run AND kind = 'failure' AND place > (
    SELECT coalesce(max(place), 0) FROM journal WHERE run = :run AND kind IN ('wait', 'ask') AND ended_at)"""
_READINGS_PAST_THE_END = """FROM journal WHERE run = :run AND kind = 'readings' AND (
    place > (SELECT coalesce(max(place), 0) FROM journal WHERE run = :run AND kind != 'readings')
    OR json_extract(value, '$.after') NOT IN (SELECT name FROM journal WHERE run = :run UNION SELECT ''))"""


class Event(NamedTuple):
    id: str
    name: str
    data: str
    """JSON text."""
    source: str | None


class Write(NamedTuple):
    """One change that a sandbox makes to its journal.

    Most kinds add an entry. `passed` marks a failure as passed, and `given` moves a wait's entry to the end, because
    the workflow has only now been given its result.
    """

    kind: Literal["step", "failure", "readings", "passed", "given"]
    name: str
    value: str = ""
    """JSON text, or empty for a step that returned undefined."""
    started_at: int = 0


class RecordedStep(TypedDict):
    name: str
    kind: Kind
    startedAt: int
    endedAt: int


class Delivery(NamedTuple):
    is_new: bool
    """False for an event that the run has already had, or an answer that came too late."""
    woke: bool
    """True if this has woken a parked run, which the caller must now launch."""


class _StoredEvent(NamedTuple):
    number: int
    id: str
    name: str
    data: str
    source: str | None
    at: int


class JournalTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def recorded(self, run: int) -> list[tuple[str, str, str | None]]:
        """Gives the name, kind and JSON text of each result and failure, in order. A long text is None: see `value`."""
        sql = "SELECT name, kind, iif(length(value) <= ?, value, NULL) FROM journal WHERE run = ? AND ended_at"
        rows = self._db.rows(f"{sql} AND kind != 'readings' ORDER BY place", _INLINE, run)
        return [(name, kind, value) for name, kind, value in rows]

    def readings(self, run: int) -> list[str]:
        sql = "SELECT value FROM journal WHERE run = ? AND kind = 'readings' ORDER BY place"
        return [value for (value,) in self._db.rows(sql, run)]

    def value(self, run: int, name: str) -> str | None:
        text: str | None = self._db.value("SELECT value FROM journal WHERE run = ? AND name = ?", run, name)
        return text

    def latest(self, run: int, count: int) -> list[RecordedStep]:
        """Returns the run's last `count` results, oldest first.

        No index has them in order, since every step would have to write to it. So a long run's are first looked for
        among the table's newest rows, which saves sorting its whole journal.
        """
        select = "SELECT name, kind, started_at AS startedAt, ended_at AS endedAt FROM journal"
        last = "run = ? AND ended_at AND kind IN ('step', 'wait', 'ask') ORDER BY place DESC LIMIT ?"
        is_long = self._db.rows("SELECT 1 FROM journal WHERE run = ? LIMIT 1 OFFSET ?", run, 2 * count)
        at_the_end = f"{select} NOT INDEXED WHERE place > (SELECT max(place) - {_END_ROWS} FROM journal) AND {last}"
        rows = self._db.rows(at_the_end, run, count) if is_long else []
        if len(rows) < count:
            rows = self._db.rows(f"{select} WHERE {last}", run, count)
        return [cast(RecordedStep, dict(row)) for row in reversed(rows)]

    def timeline(self, run: int, count: int) -> list[TimelineEntry]:
        """Returns the run's latest entries for its timeline, including the waits that have not ended."""
        failed = "kind IN ('failure', 'passed')"
        sql = f"SELECT name, iif({failed}, json_extract(value, '$.of'), kind) AS kind, started_at AS startedAt,"
        sql += f" ended_at AS endedAt, deadline, iif({failed}, 'failed', iif(ended_at, 'done', 'open')) AS outcome"
        sql += " FROM journal WHERE run = ? AND kind != 'readings'"
        rows = self._db.rows(f"{sql} ORDER BY ended_at IS NULL DESC, place DESC LIMIT ?", run, count)
        return [cast(TimelineEntry, dict(row)) for row in reversed(rows)]

    def has_event(self, run: int, event_id: str) -> bool:
        return bool(self._db.rows("SELECT 1 FROM events WHERE run = ? AND id = ?", run, event_id))

    def not_taken(self, run: int) -> list[str]:
        """Names the events that no wait took. The run's first is left out, as it may be meant only to start it."""
        sql = "SELECT name, id FROM events WHERE run = ? AND taken_by IS NULL"
        rows = self._db.rows(f"{sql} AND number > (SELECT min(number) FROM events WHERE run = ?) LIMIT 20", run, run)
        return [f"{name} ({event_id})" for name, event_id in rows]

    def record(self, run: int, attempt: int, writes: Sequence[Write], open_waits: Sequence[str] = ()) -> None:
        """Makes the writes in order. It blocks, and is called on the sandbox's thread.

        Any of `open_waits` that has ended is put after them, since the sandbox has yet to be given its result.
        """

        def record(db: Connection) -> None:
            require_current(db, run, attempt)
            for write in writes:
                _write(db, run, write)
            if open_waits:
                sql = "SELECT name, place FROM json_each(?) AS waits CROSS JOIN journal"
                sql += " WHERE run = ? AND name = waits.value AND ended_at ORDER BY place"
                ended = db.execute(sql, (json.dumps(open_waits), run)).fetchall()
                db.executemany(_MOVE_TO_THE_END, [(run, name) for name, _ in ended])

        self._db.write_here(record)

    def drop_unfinished(self, run: int) -> Awaitable[None]:
        """Drops the failures and readings that the run has not gone past, so that its next attempt redoes them."""

        def drop(db: Connection) -> None:
            db.execute(f"DELETE {_FAILURES_NOT_PASSED}", {"run": run})
            db.execute(f"DELETE {_READINGS_PAST_THE_END}", {"run": run})

        return self._db.write(drop)

    def try_wait(self, run: int, attempt: int, wait: Wait, question: Item | None) -> Awaitable[str | Wait]:
        """Records that the run has come to `wait`, and settles it if it can. Returns its result, as JSON text.

        If nothing has come for it, this returns the wait with the deadline that it was first given, so that a replay
        does not extend it.
        """

        def try_wait(db: Connection) -> str | Wait:
            require_current(db, run, attempt)
            sql = "INSERT INTO journal VALUES (?, ?, ?, NULL, NULL, ?, ?, NULL)"
            sql += " ON CONFLICT (run, name) DO UPDATE SET kind = excluded.kind WHERE kind != excluded.kind"
            db.execute(sql, (run, wait.name, "ask" if question else "wait", wait.deadline, wait.begun_at or now_ms()))
            sql = "SELECT value, deadline FROM journal WHERE run = ? AND name = ?"
            value, deadline = db.execute(sql, (run, wait.name)).fetchone()
            if value is not None:
                return str(value)
            if answer := children.answer_of(db, wait.child):
                return _end(db, run, wait.name, answer)
            fixed = wait.model_copy(update={"deadline": deadline})
            if event := _take_event(db, run, fixed):
                return event
            if deadline is not None and deadline <= now_ms():
                inbox.close_questions(db, run, wait.name)
                return _end(db, run, wait.name, "null")
            if question:
                inbox.open_question(db, question.model_copy(update={"deadline": deadline}))
            return fixed

        return self._db.write(try_wait)

    def due_since(self, run: int, wait: Wait) -> tuple[int, int] | None:
        """Returns when the wait came due, and its event's number to break ties. Returns None if it is not due."""
        deadline = self._db.value("SELECT deadline FROM journal WHERE run = ? AND name = ?", run, wait.name)
        if event := _first_event(self._db.rows, run, wait.events, deadline):
            return event.at, event.number
        return (deadline, 0) if deadline is not None and deadline <= now_ms() else None

    def park(self, row: RunRow, waits: Sequence[Wait]) -> Awaitable[bool]:
        """Saves the run as parked on `waits`. If one has come due meanwhile, it saves nothing and returns False."""
        parked = saving("runs", row.model_copy(update=_parked_on(waits)), "number")

        def park(db: Connection) -> bool:
            if any(_is_due(db, row.key, wait) for wait in waits):
                return False
            parked(db)
            return True

        return self._db.write(park)

    def add_run_with_event(self, row: RunRow, event: Event) -> Awaitable[int]:
        """Adds a new run together with the event that starts it, and returns the run's number."""
        add = saving("runs", row)

        def begin(db: Connection) -> int:
            _add_event(db, number := add(db), event)
            return number

        return self._db.write(begin)

    def deliver(self, run: int, event: Event, *, settles_wait: bool = False) -> Awaitable[Delivery]:
        """Stores an event for the run, and wakes the run if it is parked on a wait that is now due.

        With `settles_wait`, if just one wait is due it takes the event at once, which saves a commit. That is safe only
        for a run that is sure to come to the same wait again, as one with a warm sandbox is.
        """

        def deliver(db: Connection) -> Delivery:
            is_new, due = _add_event(db, run, event), _wake_if_due(db, run)
            if settles_wait and len(due) == 1:
                _take_event(db, run, due[0])
            return Delivery(is_new, bool(due))

        return self._db.write(deliver)

    def answer(self, question: Item, value: str) -> Awaitable[Delivery]:
        """Ends a question's wait with `value`, and wakes its run. Only the first answer before the deadline counts."""

        def answer(db: Connection) -> Delivery:
            assert question.run and question.name
            if not inbox.close(db, question.id, value):
                return Delivery(False, False)
            _end(db, question.run, question.name, value)
            return Delivery(True, bool(_wake_if_due(db, question.run)))

        return self._db.write(answer)

    def wake_if_due(self, run: int) -> Awaitable[bool]:
        return self._db.write(lambda db: bool(_wake_if_due(db, run)))

    def clear(self, run: int) -> Awaitable[None]:
        """Empties the journal between two rounds of a keep-alive run, so that the next one replays nothing."""

        def clear(db: Connection) -> None:
            db.execute("DELETE FROM journal WHERE run = ?", (run,))
            # The keys of its `agents.run` calls, and of the children that have ended, are for one round too.
            is_headless = "(SELECT headless FROM sessions WHERE id = session)"
            db.execute(f"UPDATE turns SET key = NULL WHERE run = ? AND key NOT NULL AND {is_headless}", (run,))
            db.execute("UPDATE runs SET call_key = NULL WHERE parent = ? AND call_key NOT NULL AND ended_at", (run,))
            # Events stay taken, but no longer by a name that a later wait can have.
            db.execute("UPDATE events SET taken_by = '' WHERE run = ? AND taken_by != ''", (run,))
            inbox.close_questions(db, run)

        return self._db.write(clear)

    def reopen(self, row: RunRow, forget_from: str | None) -> Awaitable[None]:
        """Saves a run that is being resumed.

        With `forget_from`, that entry and all later ones are deleted. The events that they took can be taken again, and
        the children that they called are run again.
        """
        save = saving("runs", row, "number")

        def reopen(db: Connection) -> None:
            children.mark_failures_to_resume(db, row.key)
            if forget_from is not None:
                first = "(SELECT place FROM journal WHERE run = :run AND name = :name)"
                later = f"FROM journal WHERE run = :run AND (ended_at IS NULL OR place >= {first})"
                given = {"run": row.key, "name": forget_from}
                db.execute(
                    f"UPDATE events SET taken_by = NULL WHERE run = :run AND taken_by IN (SELECT name {later})", given
                )
                children.mark_to_redo(db, later, given)
                db.execute(f"DELETE {later}", given)
            if children.forget_answers_of_marked(db, row.key):
                db.execute(f"DELETE {_READINGS_PAST_THE_END}", {"run": row.key})
            inbox.close_stuck_notice(db, row.key)
            save(db)

        return self._db.write(reopen)


def _parked_on(waits: Sequence[Wait]) -> dict[str, object]:
    wake_at = min((wait.deadline for wait in waits if wait.deadline is not None), default=None)
    fresh: dict[str, object] = {"failures": 0, "error": None, "error_code": None}
    return {**fresh, "status": "parked", "waits": [wait.model_dump() for wait in waits], "wake_at": wake_at}


def _write(db: Connection, run: int, write: Write) -> None:
    if write.kind == "given":
        db.execute(_MOVE_TO_THE_END, (run, write.name))
    elif write.kind == "passed":
        sql = "UPDATE journal SET kind = 'passed' WHERE run = ? AND name = ? AND kind = 'failure'"
        db.execute(sql, (run, write.name))
    else:
        name = f"readings {secrets.token_hex(12)}" if write.kind == "readings" else write.name
        sql = "INSERT OR REPLACE INTO journal VALUES (?, ?, ?, ?, NULL, NULL, ?, ?)"
        db.execute(sql, (run, name, write.kind, write.value, write.started_at, now_ms()))


def _end(db: Connection, run: int, name: str, value: str) -> str:
    sql = "UPDATE journal SET value = ?, ended_at = ?, place = (SELECT max(place) + 1 FROM journal)"
    db.execute(f"{sql} WHERE run = ? AND name = ?", (value, now_ms(), run, name))
    return value


def _add_event(db: Connection, run: int, event: Event) -> bool:
    sql = "INSERT OR IGNORE INTO events (run, id, name, data, source, at) VALUES (?, ?, ?, ?, ?, ?)"
    return db.execute(sql, (run, *event, now_ms())).rowcount == 1


def _first_event(
    rows: Callable[..., list[Any]], run: int, names: list[str] | None, deadline: int | None
) -> _StoredEvent | None:
    """Returns the oldest untaken event with one of `names`. One that came after `deadline` is left for a later wait."""
    sql = "SELECT number, id, name, data, source, at FROM events WHERE run = ? AND taken_by IS NULL"
    searches = [("", [])] if names is None else [(" AND name = ?", [name]) for name in names]
    firsts = (row for which, values in searches for row in rows(f"{sql}{which} ORDER BY number LIMIT 1", run, *values))
    return min(
        (event for event in map(_StoredEvent._make, firsts) if not deadline or event.at <= deadline), default=None
    )


def _next_event(db: Connection, run: int, wait: Wait) -> tuple[int, str] | None:
    """Returns the number and the JSON text of the event that `wait` would take, if there is one."""
    found = _first_event(lambda sql, *values: db.execute(sql, values).fetchall(), run, wait.events, wait.deadline)
    if found is None:
        return None
    envelope = json.dumps({"name": found.name, "id": found.id, "source": found.source})
    return found.number, f'{envelope[:-1]}, "data": {found.data}}}'  # `data` is JSON already, and may be large


def _take_event(db: Connection, run: int, wait: Wait) -> str | None:
    """Ends the wait with its next event, if it has one, and gives that event's JSON."""
    if (event := _next_event(db, run, wait)) is None:
        return None
    db.execute("UPDATE events SET taken_by = ? WHERE number = ?", (wait.name, event[0]))
    return _end(db, run, wait.name, event[1])


def _is_due(db: Connection, run: int, wait: Wait) -> bool:
    answered = "SELECT 1 FROM journal WHERE run = ? AND name = ? AND ended_at"
    return bool(
        (wait.deadline is not None and wait.deadline <= now_ms())
        or _next_event(db, run, wait)
        or children.answer_of(db, wait.child)
        or db.execute(answered, (run, wait.name)).fetchone()
    )


def _wake_if_due(db: Connection, run: int) -> list[Wait]:
    """Marks a parked run as running if any of its waits is due, and returns the waits that are."""
    parked = db.execute("SELECT waits FROM runs WHERE number = ? AND status = 'parked'", (run,)).fetchone()
    waits = map(Wait.model_validate, json.loads(parked[0]) if parked else [])
    if due := [wait for wait in waits if _is_due(db, run, wait)]:
        sql = "UPDATE runs SET status = 'running', attempt = attempt + 1, wake_at = NULL WHERE number = ?"
        db.execute(sql, (run,))
    return due
