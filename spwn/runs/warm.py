"""Keeps the sandboxes of the runs that parked last, so that a wake need not replay a run's whole record.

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
    premises: object
    expiry: asyncio.TimerHandle


class WarmSandboxes:
    def __init__(self) -> None:
        self.capacity = _MOST_SANDBOXES
        self._kept: dict[int, _Kept] = {}
        """By the run's number, from the one that parked first."""

    def __contains__(self, run: int) -> bool:
        return run in self._kept

    def keep(self, run: int, suspended: Suspended, premises: object) -> None:
        """`premises` is all that a replay would start from, beside the record."""
        self.drop(run)
        if suspended.size > _MOST_BYTES:
            return suspended.discard()
        self._kept[run] = _Kept(
            suspended, premises, asyncio.get_running_loop().call_later(_KEPT_SECONDS, self.drop, run)
        )
        while len(self._kept) > self.capacity or sum(each.suspended.size for each in self._kept.values()) > _MOST_BYTES:
            self.drop(next(iter(self._kept)))
        return None

    def take(self, run: int, premises: object) -> Suspended | None:
        """Gives the run's sandbox, unless a replay would now start from other premises. It is kept no more."""
        if (kept := self._kept.pop(run, None)) is None:
            return None
        kept.expiry.cancel()
        if kept.premises == premises:
            return kept.suspended
        kept.suspended.discard()
        return None

    def drop(self, run: int) -> None:
        self.take(run, object())
