"""One attempt's steps and waits. A wait is either settled in the store, or blocked until something comes for it."""

import asyncio
import contextlib
import json
import math
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any, Literal

from spwn.core import limits
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.secrets import Secrets
from spwn.core.waiting import Signal, Tasks, seconds_until
from spwn.engine.sandbox import Sandbox
from spwn.store.database import LockedError, once_unlocked
from spwn.store.inbox import Item
from spwn.store.journal import JournalTable, Write
from spwn.store.runs import Wait

Topic = tuple[Literal["event", "answer", "child"], str | None]
"""An event's name, or None for any event; the name of a question; or a child run's number."""


@dataclass(eq=False)
class _Waiter:
    woken: Signal = field(default_factory=Signal)
    topics_heard: set[Topic] = field(default_factory=set)


class Journal:
    """A journal records one attempt's steps and settles its waits. It tells the sandbox when a wait blocks."""

    def __init__(
        self, table: JournalTable, run: int, attempt: int, sandbox: Sandbox, env: Environment, secrets: Secrets
    ) -> None:
        self.table = table
        self.blocked: dict[str, Wait] = {}
        self.is_closed = False
        """This is True once the attempt has ended, after which no write waits for a locked store."""
        self.has_replaced_secret = False
        """This is True once a step's result holds a secret's former value, where a replay would get the new one."""
        self._secrets = secrets
        self._run = run
        self._attempt = attempt
        self._sandbox = sandbox
        self._just_begun: dict[asyncio.Future[None], Wait] = {}
        self._tasks = Tasks()
        self._env = env
        self._queues: dict[Topic, OrderedDict[_Waiter, None]] = {}

    def notify(self, topic: Topic) -> None:
        """Says that something has been stored. Only the first wait in line looks, and if it ends it tells the next."""
        for key in {topic, (topic[0], None)}:
            if waiter := next(iter(self._queues.get(key, ())), None):
                waiter.topics_heard.add(topic)
                waiter.woken.notify()

    def record(self, given: list[list[Any]], open_waits: list[str]) -> dict[str, object]:
        """Stores the writes of `runtime/replay/writes.js`, on the sandbox's own thread.

        Gives the `error` if nothing could be stored. Otherwise `refusals` has, for each write, the reason that it is
        not fit to store, or None now that it is on disk. Giving up on a locked store would have a step's effect
        repeated, so this waits for as long as the attempt lasts.
        """
        writes = [Write(*fields) if fields[0] != "readings" else _readings(fields[2]) for fields in given]
        refusals = [_why_not_storable(write) for write in writes]
        storable = [write for write, refusal in zip(writes, refusals, strict=True) if not refusal]
        for write in storable:
            self._env.note_secrets_in(write.value)
            for secret in self._secrets.known[len(self._secrets.current) :]:
                self.has_replaced_secret |= any(text in write.value for text in secret.masks)
        try:
            while not self.is_closed:
                with contextlib.suppress(LockedError):
                    self.table.record(self._run, self._attempt, storable, open_waits)
                    return {"refusals": refusals}
            raise SpwnError("stopped", "this attempt of the run has ended")
        except SpwnError as error:
            return {"error": error.to_json()}

    async def drop_unfinished(self) -> None:
        """Makes the steps whose failure may have ended this attempt run again in the next."""
        with contextlib.suppress(SpwnError):  # on a full disk, the next attempt fails as this one did, and drops them
            await once_unlocked(lambda: self.table.drop_unfinished(self._run))

    async def wait(self, wait: Wait, question: Item | None = None) -> str:
        """Waits for an event, an answer, a child or a deadline, and gives the result as JSON text."""
        if (result := self.table.value(self._run, wait.name)) is not None:  # as when that has woken the run
            return result
        await self._let_earlier_ones_go_first(wait)
        waiter = _Waiter()
        names: set[str | None] = {None} if wait.events is None else {*wait.events}
        topics: list[Topic] = [("answer", wait.name)] if question else [("event", name) for name in names]
        topics += [("child", str(wait.child))] if wait.child else []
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

    async def _let_earlier_ones_go_first(self, wait: Wait) -> None:
        """Waits that are begun together go to the store in the order in which they came due, if any has.

        So a race has the winner that it would have had if the run had been waiting all along.
        """
        if not self._just_begun:
            self._tasks.start(self._let_all_go())
        self._just_begun[turn := asyncio.get_running_loop().create_future()] = wait
        await turn

    async def _let_all_go(self) -> None:
        await self._sandbox.ask("isStalled")  # any question is answered only once the code has begun the others
        begun, self._just_begun = self._just_begun, {}
        turns = [turn for turn in begun if not turn.done()]
        if len(turns) > 1:
            with contextlib.suppress(SpwnError):  # which each wait will meet too
                turns = sorted(turns, key=lambda turn: self.table.due_since(self._run, begun[turn]) or (math.inf, 0))
        for turn in turns:
            turn.set_result(None)

    async def _until_settled(self, wait: Wait, question: Item | None, waiter: _Waiter) -> str:
        while True:
            woken = waiter.woken.changed()
            try:
                found = await once_unlocked(lambda: self.table.reach(self._run, self._attempt, wait, question))
                if isinstance(found, str):
                    return found
                self.blocked[wait.name] = found
                self._sandbox.activity.notify()
                await asyncio.wait([woken], timeout=seconds_until(found.deadline))
            finally:
                self.blocked.pop(wait.name, None)
                woken.cancel()


def _readings(group: object) -> Write:
    return Write("readings", "", json.dumps(group, separators=(",", ":")))


def _why_not_storable(write: Write) -> dict[str, object] | None:
    try:
        if write.kind != "readings":
            what = "the result of the step" if write.kind == "step" else "the error of"
            limits.require_storable(write.value, f"{what} '{write.name}'")
    except SpwnError as error:
        return error.to_json()
    return None
