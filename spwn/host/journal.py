"""One attempt's steps and waits. A wait is either settled in the store, or blocked until something comes for it."""

import asyncio
from typing import Any

from spwn import limits
from spwn.errors import SpwnError
from spwn.store.inbox import Item
from spwn.store.journal import JournalTable, Step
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

    def record_steps(self, *given: list[Any]) -> list[dict[str, object] | None]:
        """Called on the sandbox's thread. Gives the error of each step, or None once it is on disk."""
        steps = [Step(*fields) for fields in given]
        errors = {step.name: _why_not_storable(step) for step in steps}
        try:
            self.table.record_steps(self._run, self._attempt, [step for step in steps if not errors[step.name]])
        except SpwnError as error:
            return [error.to_json()] * len(steps)
        return list(errors.values())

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


def _why_not_storable(step: Step) -> dict[str, object] | None:
    try:
        limits.require_storable(step.value, f"the result of the step '{step.name}'")
    except SpwnError as error:
        return error.to_json()
    return None
