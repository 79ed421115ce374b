"""One attempt's waits: each is either settled in the store, or blocked until something comes for its run."""

import asyncio

from spwn.store.inbox import Item
from spwn.store.journal import JournalTable
from spwn.store.runs import Wait
from spwn.waiting import Signal, seconds_until


class Journal:
    """`poke` is notified when an event or an answer has been stored for the run, and `activity` when a wait blocks."""

    def __init__(self, table: JournalTable, run: int, attempt: int, poke: Signal, activity: Signal) -> None:
        self.table = table
        self.blocked: dict[str, Wait] = {}
        self._run = run
        self._attempt = attempt
        self._poke = poke
        self._activity = activity

    async def wait(self, wait: Wait, question: Item | None = None) -> str:
        """Gives JSON text."""
        while True:
            poked = self._poke.changed()
            try:
                found = await self.table.reach(self._run, self._attempt, wait, question)
                if isinstance(found, str):
                    return found
                self.blocked[wait.name] = found
                self._activity.notify()
                await asyncio.wait([poked], timeout=seconds_until(found.deadline))
            finally:
                self.blocked.pop(wait.name, None)
                poked.cancel()
