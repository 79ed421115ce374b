"""Keeps the sandboxes of the most recently parked runs, so that a wake need not replay the run's whole journal.

The store alone says what a parked run is. A kept sandbox is only a short cut to where a replay would arrive, so it can
be dropped at any time.
"""

import asyncio
from typing import NamedTuple

from spwn.core import limits
from spwn.engine.sandbox import Suspended

_MOST_SANDBOXES = 12
_MOST_BYTES = 12 * limits.MB
_KEPT_SECONDS = 10 * 60


class _Kept(NamedTuple):
    suspended: Suspended
    preconditions: object
    expiry: asyncio.TimerHandle


class WarmSandboxes:
    def __init__(self) -> None:
        self.capacity = _MOST_SANDBOXES
        self._kept: dict[int, _Kept] = {}
        """The kept sandboxes by run number, oldest first."""

    def __contains__(self, run: int) -> bool:
        return run in self._kept

    def keep(self, run: int, suspended: Suspended, preconditions: object) -> None:
        """Keeps a parked run's sandbox. `preconditions` is everything but the journal that a replay would depend on."""
        self.drop(run)
        if suspended.size > _MOST_BYTES:
            return suspended.discard()
        self._kept[run] = _Kept(
            suspended, preconditions, asyncio.get_running_loop().call_later(_KEPT_SECONDS, self.drop, run)
        )
        while len(self._kept) > self.capacity or sum(each.suspended.size for each in self._kept.values()) > _MOST_BYTES:
            self.drop(next(iter(self._kept)))
        return None

    def take(self, run: int, preconditions: object) -> Suspended | None:
        """Removes and returns a run's sandbox, or returns None if there is none or its preconditions have changed."""
        if (kept := self._kept.pop(run, None)) is None:
            return None
        kept.expiry.cancel()
        if kept.preconditions == preconditions:
            return kept.suspended
        kept.suspended.discard()
        return None

    def drop(self, run: int) -> None:
        self.take(run, object())
