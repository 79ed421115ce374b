"""Following a run over HTTP: its log as it is written, until the run rests or ends."""

from typing import Annotated, Literal

from typing_extensions import TypeAliasType, TypedDict

from spwn.api.lifetime import Lifetime
from spwn.api.operation import HTTP_ONLY, Lines
from spwn.core.models import InputModel
from spwn.packets.events import PacketEvent
from spwn.runs.live import LiveRuns
from spwn.runs.log import LogEntry, as_json
from spwn.runs.views import RunJson, RunViews
from spwn.store.runs import RunRow

Until = Literal["rest", "final"]
"""A run rests when it ends, parks, or waits to be tried again. It is final only when it ends."""


class FollowRun(InputModel):
    follow: Annotated[Until | None, HTTP_ONLY] = None
    """Answer in lines, until the run ends (`final`) or also until it parks or waits to be tried again (`rest`)."""
    waits: Annotated[bool, HTTP_ONLY] = False
    """With `follow`, also say what the run is waiting for."""


class StartLine(TypedDict):
    run: RunJson


class LogLine(TypedDict):
    log: LogEntry


class PacketLine(TypedDict):
    event: PacketEvent


class WaitingLine(TypedDict):
    waiting: str | None


class EndLine(TypedDict):
    ended: RunJson


RunLine = TypeAliasType("RunLine", StartLine | LogLine | PacketLine | WaitingLine | EndLine)


class RunFollower:
    def __init__(self, live: LiveRuns, views: RunViews, lifetime: Lifetime) -> None:
        self._live = live
        self._views = views
        self._lifetime = lifetime

    async def wait(self, row: RunRow, until: Until) -> None:
        log = self._live.logs.of(row.key)
        with self._live.failures.following(row):
            await log.changed.until(lambda: self._has_reached(row, until))

    def follow(self, row: RunRow, params: FollowRun, after: int) -> Lines[RunLine]:
        """Gives the run, then its log from line `after` on and a packet's events, and last the run as it ended."""
        log = self._live.logs.of(row.key)  # held from now, since a short run can end before the first line is sent

        async def lines() -> Lines[RunLine]:
            with self._live.failures.following(row):
                waiting, sent, told = None, after, 0
                yield [{"run": self._views.run(row)}]
                while sent < log.count or told < len(log.events) or not self._has_reached(row, params.follow):
                    batch: list[RunLine] = [LogLine(log=line) for line in as_json(log.after(sent), sent)]
                    batch += [PacketLine(event=event) for event in log.events[told:]]
                    sent, told = log.count, len(log.events)
                    if params.waits and waiting != (waiting := self._live.waiting_for(row)):
                        batch.append({"waiting": waiting and waiting[:200]})
                    if batch:
                        yield batch
                    else:
                        await log.changed.changed()
                yield [{"ended": self._views.run(self._live.current(row))}]

        return lines()

    def _has_reached(self, row: RunRow, until: Until | None) -> bool:
        if run := self._live.runs.get(row.key):
            return run.is_over or (until == "rest" and run.row.status == "restarting")
        if self._lifetime.ending.is_set():
            return True
        now = self._live.current(row)
        return now.ended_at is not None or (until == "rest" and now.status == "parked")
