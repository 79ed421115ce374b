"""Connects one attempt's sandbox to its run's journal in the store.

A step's result is simply written. A wait is settled by the store if its event, answer, child or deadline has come.
Otherwise it is blocked, and asks the store again each time that it is notified.
"""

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
"""What a wait listens for: an event by name (None for any), a question's answer by name, or a child by number."""


@dataclass(eq=False)
class _Waiter:
    woken: Signal = field(default_factory=Signal)
    notified_of: set[Topic] = field(default_factory=set)


class Journal:
    def __init__(
        self, table: JournalTable, run: int, attempt: int, sandbox: Sandbox, env: Environment, secrets: Secrets
    ) -> None:
        self.table = table
        self.blocked: dict[str, Wait] = {}
        """The waits that nothing has come for yet, by name. An event run parks once it has only these left."""
        self.is_closed = False
        """True once the attempt has ended, after which no write waits for a locked store."""
        self.has_replaced_secret = False
        """True once a step's result holds a secret's former value, where a replay would get the new one."""
        self._secrets = secrets
        self._run = run
        self._attempt = attempt
        self._sandbox = sandbox
        self._just_begun: dict[asyncio.Future[None], Wait] = {}
        self._tasks = Tasks()
        self._env = env
        self._queues: dict[Topic, OrderedDict[_Waiter, None]] = {}

    def notify(self, topic: Topic) -> None:
        """Tells the waits on `topic` that something has been stored for it.

        Only the oldest is woken, since an event settles one wait. When that wait ends, it notifies the next.
        """
        for key in {topic, (topic[0], None)}:
            if waiter := next(iter(self._queues.get(key, ())), None):
                waiter.notified_of.add(topic)
                waiter.woken.notify()

    def record(self, given: list[list[Any]], open_waits: list[str]) -> dict[str, object]:
        """Stores the writes of `runtime/replay/writes.js`, on the sandbox's own thread.

        Returns an `error` if nothing could be stored. Otherwise it returns `refusals`, which has for each write the
        reason why it was refused, or None if it is on disk. A locked store is retried for as long as the attempt lasts,
        since a step that is not recorded would be done again.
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
        if (result := self.table.value(self._run, wait.name)) is not None:  # the wake may have settled it
            return result
        await self._await_earlier_waits(wait)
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
            for topic in waiter.notified_of:
                self.notify(topic)

    async def _await_earlier_waits(self, wait: Wait) -> None:
        """Holds `wait` back until those that were begun with it, and that came due earlier, have gone to the store.

        So a `Promise.race` has the winner that it would have had if the run had never parked.
        """
        if not self._just_begun:
            self._tasks.start(self._release_in_due_order())
        self._just_begun[gate := asyncio.get_running_loop().create_future()] = wait
        await gate

    async def _release_in_due_order(self) -> None:
        # The sandbox answers only when its code is idle, and by then that has begun all the waits of a race.
        await self._sandbox.ask("isStalled")
        begun, self._just_begun = self._just_begun, {}
        gates = [gate for gate in begun if not gate.done()]
        if len(gates) > 1:
            with contextlib.suppress(SpwnError):  # each wait then gets the store's error for itself
                gates = sorted(gates, key=lambda gate: self.table.due_since(self._run, begun[gate]) or (math.inf, 0))
        for gate in gates:
            gate.set_result(None)

    async def _until_settled(self, wait: Wait, question: Item | None, waiter: _Waiter) -> str:
        while True:
            woken = waiter.woken.changed()
            try:
                found = await once_unlocked(lambda: self.table.try_wait(self._run, self._attempt, wait, question))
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
