"""One attempt's steps and waits. A wait is either settled in the store, or blocked until something comes for it."""

import asyncio
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any, Literal

from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.core.waiting import Signal, seconds_until
from spwn.store.inbox import Item
from spwn.store.journal import JournalTable, Step
from spwn.store.runs import Wait

Topic = tuple[Literal["event", "answer"], str | None]
"""An event's name, or None for any event; or the name of a question."""


@dataclass(eq=False)
class _Waiter:
    woken: Signal = field(default_factory=Signal)
    topics_heard: set[Topic] = field(default_factory=set)


class Journal:
    """A journal records one attempt's steps and settles its waits. It notifies `activity` when a wait blocks."""

    def __init__(self, table: JournalTable, run: int, attempt: int, activity: Signal) -> None:
        self.table = table
        self.blocked: dict[str, Wait] = {}
        self._run = run
        self._attempt = attempt
        self._activity = activity
        self._queues: dict[Topic, OrderedDict[_Waiter, None]] = {}

    def notify(self, topic: Topic) -> None:
        """Says that something has been stored. Only the first wait in line looks, and if it ends it tells the next."""
        for key in {topic, (topic[0], None)}:
            if waiter := next(iter(self._queues.get(key, ())), None):
                waiter.topics_heard.add(topic)
                waiter.woken.notify()

    def record_steps(self, *given: list[Any]) -> list[dict[str, object] | None]:
        """Stores steps, on the sandbox's own thread. It gives each step's error, or None once that step is on disk."""
        steps = [Step(*fields) for fields in given]
        errors = {step.name: _why_not_storable(step) for step in steps}
        try:
            self.table.record_steps(self._run, self._attempt, [step for step in steps if not errors[step.name]])
        except SpwnError as error:
            return [error.to_json()] * len(steps)
        return list(errors.values())

    async def wait(self, wait: Wait, question: Item | None = None) -> str:
        """Waits for an event, an answer or a deadline, and gives the result as JSON text."""
        waiter = _Waiter()
        names: set[str | None] = {None} if wait.events is None else {*wait.events}
        topics: list[Topic] = [("answer", wait.name)] if question else [("event", name) for name in names]
        for topic in topics:
            self._queues.setdefault(topic, OrderedDict())[waiter] = None
        try:
            return await self._until_settled(wait, question, waiter)
        finally:
            for topic in topics:
                del self._queues[topic][waiter]
                if not self._queues[topic]:
                    del self._queues[topic]
            for topic in waiter.topics_heard:
                self.notify(topic)

    async def _until_settled(self, wait: Wait, question: Item | None, waiter: _Waiter) -> str:
        while True:
            woken = waiter.woken.changed()
            try:
                found = await self.table.reach(self._run, self._attempt, wait, question)
                if isinstance(found, str):
                    return found
                self.blocked[wait.name] = found
                self._activity.notify()
                await asyncio.wait([woken], timeout=seconds_until(found.deadline))
            finally:
                self.blocked.pop(wait.name, None)
                woken.cancel()


def _why_not_storable(step: Step) -> dict[str, object] | None:
    try:
        limits.require_storable(step.value, f"the result of the step '{step.name}'")
    except SpwnError as error:
        return error.to_json()
    return None
