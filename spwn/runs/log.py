"""This module keeps each run's log. The last lines are in memory for followers, and are stored in batches."""

import asyncio
import contextlib
import functools
import itertools
import weakref
from collections import deque

from typing_extensions import TypedDict

from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.core.waiting import Signal, Tasks, now_ms
from spwn.packets.events import PacketEvent
from spwn.store.changes import Changes
from spwn.store.runs import LogLine, RunTable

_SAVE_AFTER_SECONDS = 0.05
_CUT = "… [cut: a log line holds at most 64 KB]"


class LogEntry(TypedDict):
    at: int
    level: str
    msg: str


def as_json(lines: list[LogLine], after: int = 0) -> list[LogEntry]:
    """Gives the lines, after a marker if some between line `after` and these are no longer kept."""
    if lines and (missing := lines[0].line - after - 1):
        said = f"[cut: {missing} earlier lines; a run keeps its last {limits.LOG_LINES}]"
        lines = [LogLine(0, lines[0].at, "warn", said), *lines]
    return [{"at": line.at, "level": line.level, "msg": line.msg} for line in lines]


class RunLog:
    """A run log holds one run's recent lines, and wakes its followers when there is more to read."""

    def __init__(self, run: int, table: RunTable, tasks: Tasks, changes: Changes) -> None:
        self.changed = Signal(functools.partial(changes.note, f"log:{run}"))
        """This is notified for a new line, and for any other change to the run."""
        self.count = self._saved = table.last_line(run)
        self.events: list[PacketEvent] = []
        """These are a packet's events, for those who follow its run. They are not stored."""
        self._run = run
        self._table = table
        self._tasks = tasks
        self._lines: deque[LogLine] = deque(maxlen=limits.LOG_LINES)
        self._saving = False

    def add(self, level: str, text: str) -> None:
        """Adds a line, cut to the limit on length, and has it stored shortly."""
        encoded = text.encode(errors="replace")
        if len(encoded) > limits.LOG_LINE:
            encoded = encoded[: limits.LOG_LINE - len(_CUT.encode())] + _CUT.encode()
        self.count += 1
        self._lines.append(LogLine(self.count, now_ms(), level, encoded.decode(errors="ignore")))
        self.changed.notify()
        if not self._saving:
            self._saving = True
            self._tasks.start(self._save_soon())

    def publish(self, event: PacketEvent) -> None:
        self.events.append(event)
        self.changed.notify()

    def after(self, line: int) -> list[LogLine]:
        """Returns the lines that are still kept after line number `line`, from memory and if need be the store."""
        recent = list(itertools.islice(reversed(self._lines), max(self.count - line, 0)))[::-1]
        if len(recent) in (self.count - line, limits.LOG_LINES):
            return recent
        stored = [each for each in self._table.log(self._run, line) if each.line <= self.count - len(recent)]
        return [*stored, *recent][-limits.LOG_LINES :]

    async def save(self) -> None:
        """Stores the lines that are not stored yet."""
        if lines := self.after(self._saved):
            await self._table.append_log(self._run, lines)
            self._saved = max(self._saved, lines[-1].line)

    async def _save_soon(self) -> None:
        try:
            # On a full disk, give up for now. The next line that is added tries again.
            with contextlib.suppress(SpwnError):
                while self._saved < self.count:
                    await asyncio.sleep(_SAVE_AFTER_SECONDS)
                    await self.save()
        finally:
            self._saving = False


class Logs:
    """Keeps one `RunLog` for each run, for as long as its attempts, its sessions or a follower hold on to it."""

    def __init__(self, table: RunTable, tasks: Tasks, changes: Changes) -> None:
        self._changes = changes
        self._table = table
        self._tasks = tasks
        self._open: weakref.WeakValueDictionary[int, RunLog] = weakref.WeakValueDictionary()

    def of(self, run: int) -> RunLog:
        if (log := self._open.get(run)) is None:
            log = self._open[run] = RunLog(run, self._table, self._tasks, self._changes)
        return log

    def wake_followers(self) -> None:
        for log in self._open.values():
            log.changed.notify()
