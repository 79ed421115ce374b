"""The one timer behind every stored deadline and schedule, however many there are. It also prunes old runs."""

import asyncio

from spwn.core.config import Settings
from spwn.core.errors import SpwnError
from spwn.core.waiting import Signal, now_ms, seconds_until
from spwn.runs.autostarts import Autostarts
from spwn.runs.live import LiveRuns
from spwn.store import Store
from spwn.store.runs import RunRow

_HOUR_MS = 3_600_000
# Wake runs in batches, so that 10,000 equal deadlines do not start 10,000 threads.
_WAKES_AT_ONCE, _BETWEEN_WAKES_SECONDS = 16, 0.05
_AFTER_A_FAILURE_SECONDS = 5


class Clock:
    def __init__(
        self, store: Store, settings: Settings, live: LiveRuns, autostarts: Autostarts, activity: Signal
    ) -> None:
        self._store = store
        self._settings = settings
        self._live = live
        self._autostarts = autostarts
        self._activity = activity
        self.kept_since = 0
        """Runs that ended before this time are pruned."""
        self._prune_at = 0
        self._last_seen: int | None = None

    @property
    def is_set(self) -> bool:
        is_scheduled = any(each.next_at for each in self._store.projects.autostarts())
        return is_scheduled or self._store.runs.next_wake() is not None

    async def prune(self) -> None:
        """Deletes old runs.

        It does nothing if the settings do not load, since they may say to keep more than the default.
        """
        self._prune_at = now_ms() + _HOUR_MS
        try:
            self._settings.reload()
        except SpwnError:
            return
        kept_ms = int(self._settings.current.keep_runs_days * 24 * _HOUR_MS)
        self._prune_at = now_ms() + max(kept_ms // 1000, _HOUR_MS)
        self.kept_since = now_ms() - kept_ms
        await self._store.runs.prune(self.kept_since)

    async def tick(self) -> None:
        while True:
            changed = self._activity.changed()
            try:
                await asyncio.wait([changed], timeout=seconds_until(await self._do_what_is_due()))
            except Exception as error:  # as when the disk is full
                SpwnError.of(error)
                await asyncio.sleep(_AFTER_A_FAILURE_SECONDS)
            changed.cancel()

    async def _do_what_is_due(self) -> int:
        await self._notice_clock_set_back()
        due = self._store.runs.due(now_ms(), _WAKES_AT_ONCE)
        await asyncio.gather(*map(self._wake, due))
        if len(due) == _WAKES_AT_ONCE:
            await asyncio.sleep(_BETWEEN_WAKES_SECONDS)
        if self._prune_at <= now_ms():
            await self.prune()
        scheduled = await self._autostarts.start_what_is_due()
        return min(at for at in (self._store.runs.next_wake(), scheduled, self._prune_at) if at is not None)

    async def _notice_clock_set_back(self) -> None:
        """Reschedules if the system's clock has moved back. On the first call, assumes that it may have."""
        at = now_ms()
        if self._last_seen is None or at < self._last_seen:
            self._prune_at = min(self._prune_at, at + _HOUR_MS)
            await self._autostarts.reschedule_after_clock_change()
        self._last_seen = at

    async def _wake(self, row: RunRow) -> None:
        async with self._live.lock(row.project, row.workflow, row.id):
            await self._live.notify(row.key, None, woke=await self._store.journal.wake_if_due(row.key))
