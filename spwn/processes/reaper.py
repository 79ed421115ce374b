"""Records the server's live children on disk, so that the next server can end them after a crash, and ends them.

A sweep looks at every process on the machine, so requests are batched: a thousand commands that are stopped together
share one sweep.
"""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from spwn.core.waiting import Tasks, shielded
from spwn.processes import marker_files
from spwn.processes.child import Child

_MUST_FINISH = "must-finish"


class Reaper:
    """Keeps an empty file named `PID-STARTED-NOTE` in the folder `records` for each live child."""

    def __init__(self, records: Path, worktrees: Path) -> None:
        records.mkdir(exist_ok=True)
        self._records = records
        self._worktrees = worktrees
        self._live: dict[str, Path] = {}
        self._markers_in_use: set[Path] = set()
        self._batch: tuple[set[str], asyncio.Task[set[str]]] | None = None
        self._tasks = Tasks()

    @contextlib.contextmanager
    def marker(self, mark: str) -> Iterator[list[int]]:
        """Yields the marker file's descriptors for a child that is about to be started (see `marker_files.py`)."""
        try:
            with marker_files.open_locked(path := marker_files.path_of(self._records, mark)) as descriptors:
                yield descriptors
        except BaseException:
            marker_files.remove_if_unused(path)
            raise

    def record(self, mark: str, child: Child, *, must_finish: bool) -> None:
        self._live[mark] = self._records / f"{child.pid}-{time.time():.2f}-{_MUST_FINISH * must_finish}"
        self._tasks.start(self._forget_when_gone(mark, child))
        self._live[mark].touch()

    async def _forget_when_gone(self, mark: str, child: Child) -> None:
        await child.wait()
        self._live.pop(mark).unlink(missing_ok=True)
        if not marker_files.remove_if_unused(marker := marker_files.path_of(self._records, mark)):
            self._markers_in_use.add(marker)

    async def end(self, mark: str) -> bool:
        """Ends every process that carries `mark` or a mark nested in it, and returns whether there was any."""
        if self._batch is None:
            marks: set[str] = set()
            self._batch = marks, self._tasks.start(self._end_batch(marks))
        self._batch[0].add(mark)
        return any(each.startswith(mark) for each in await shielded(self._batch[1]))

    async def end_leftovers(self, mark: str) -> None:
        """Ends what a server that was killed left running."""
        from spwn.processes.sweep import wait_for

        entries = list(self._records.iterdir())
        await asyncio.to_thread(wait_for, _roots([entry for entry in entries if entry.name.endswith(_MUST_FINISH)]))
        await self._sweep({mark}, entries)
        for entry in entries:
            entry.unlink()

    async def _end_batch(self, marks: set[str]) -> set[str]:
        await asyncio.sleep(0)
        self._batch = None
        prefixes = tuple(marks)
        return await self._sweep(marks, [entry for mark, entry in self._live.items() if mark.startswith(prefixes)])

    async def _sweep(self, marks: set[str], entries: list[Path]) -> set[str]:
        from spwn.processes.sweep import sweep

        found = await asyncio.to_thread(sweep, marks, _roots(entries), self._worktrees)
        self._markers_in_use = {marker for marker in self._markers_in_use if not marker_files.remove_if_unused(marker)}
        return found


def _roots(entries: list[Path]) -> dict[int, float]:
    named = (entry.name.split("-") for entry in entries if entry.name[0].isdigit())
    return {int(pid): float(at) for pid, at, *_ in named}
