"""This module starts the runs that other runs call, and finds or resumes the one that a key has been given to.

`live.py` stops a run's children when it ends, and `spwn/store/children.py` hands a child's outcome to its parent.
"""

import asyncio
import contextlib
import secrets
import unicodedata
import weakref
from collections.abc import Awaitable, Callable, Mapping
from pathlib import PurePath
from typing import NamedTuple

from spwn.core.errors import SpwnError
from spwn.core.project import Project
from spwn.runs.attempt import Attempt
from spwn.runs.manager import Runs
from spwn.runs.pins import Pinned, Pins
from spwn.store.runs import RunRow, RunTable

DEEPEST = 16
AT_ONCE = 64
"""How many of one run's children can be in memory at once. Each has a thread and a heap."""


class Call(NamedTuple):
    project: Project
    workflow: str
    inputs: Mapping[str, object]
    key: str | None

    def is_to(self, row: RunRow) -> bool:
        """Tells whether `row` is a run of this call's workflow.

        It does not ask the catalog, as the file may be gone.
        """
        name = unicodedata.normalize("NFC", self.workflow)
        return row.project == self.project.id and (name == row.workflow or PurePath(name).name == row.file)


FakeChild = Callable[[Call], Awaitable[Pinned | None]]
"""Lets `spwn test` see each child call before it starts, and return other code to run in its place."""


class Children:
    def __init__(self, table: RunTable, runs: Runs, pins: Pins, fake_child: FakeChild | None) -> None:
        self.head_start_seconds = 0.02
        self._table = table
        self._runs = runs
        self._live = runs.live
        self._pins = pins
        self._fake_child = fake_child
        self._slots: weakref.WeakValueDictionary[int, asyncio.Semaphore] = weakref.WeakValueDictionary()
        self._key_locks: weakref.WeakValueDictionary[object, asyncio.Lock] = weakref.WeakValueDictionary()

    async def ensure(self, parent: Attempt, call: Call) -> RunRow:
        """Returns the child run for a call, starting or resuming it if need be.

        A call with no key always starts one.
        """
        if call.key is None:
            return await self._launch_in_turn(parent, call, None)
        async with self._key_locks.setdefault((parent.row.key, call.key), asyncio.Lock()):
            earlier = self._table.child_with_key(parent.row.key, call.key)
            if earlier and not call.is_to(earlier):
                raise SpwnError("duplicate-key", f"the key '{call.key}' has been given to {earlier.ref}: use another")
            if earlier and earlier.status != "interrupted" and not earlier.awaits_resume:
                return earlier
            return await self._launch_in_turn(parent, call, earlier)

    async def give_head_start(self, child: RunRow) -> None:
        """Waits briefly for a child to end. For a quick child, that is cheaper than parking and waking the parent."""
        if self.head_start_seconds and (run := self._live.runs.get(child.key)):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self.head_start_seconds):
                    await run.until_over()

    async def answer_of(self, child: RunRow) -> str:
        """Waits for a child to end, and gives its answer as JSON text."""
        log = self._live.logs.of(child.key)
        while child.key in self._live.runs or (answer := self._table.answer_of(child.key)) is None:
            await log.changed.changed()
        return answer

    async def _launch_in_turn(self, parent: Attempt, call: Call, earlier: RunRow | None) -> RunRow:
        """Launches a child once its parent has a free slot, which the child holds until it ends or parks."""
        slots = self._slots.setdefault(parent.row.key, asyncio.Semaphore(AT_ONCE))
        await slots.acquire()
        try:
            child = await self._launch(parent, call, earlier)
        except BaseException:
            slots.release()
            raise
        if run := self._live.runs.get(child.key):
            self._live.tasks.start(run.until_over()).add_done_callback(lambda _: slots.release())
        else:
            slots.release()
        return child

    async def _launch(self, parent: Attempt, call: Call, earlier: RunRow | None) -> RunRow:
        project, env = call.project, parent.principal.env
        workflow, branch = await self._load(parent, call)
        if workflow.valid_meta().keep_alive:
            raise SpwnError("invalid", f"spwn.call: {workflow.name} is keepAlive, so it would never give a result")
        self._check_call_chain(parent.row, project, workflow.name)
        run_id = earlier.id if earlier else secrets.token_hex(6)
        try:
            row = await self._runs.draft(project, env, workflow, call.inputs, run_id)
        # Name the child, or an error about "the input" would seem to be about the parent's.
        except SpwnError as error:
            raise SpwnError(error.code, f"spwn.call: for {workflow.name}, {error}", **error.details) from None
        row.branch, row.parent, row.call_key = branch, parent.row.key, call.key
        row.is_durable_child = call.key is not None and parent.row.survives_restart
        row.origin = origin if (origin := parent.row.origin or parent.row.project) != project.id else None
        await (self._runs.reopen(earlier, row, env) if earlier else self._runs.begin(row, env))
        where = "" if project == parent.principal.project else f" in {project.dir}"
        parent.principal.log("info", f"{'resumed' if earlier else 'called'} {row.ref}{where}")
        return row

    async def _load(self, parent: Attempt, call: Call) -> Pinned:
        """Loads the child's workflow. A pinned parent's branch applies only within the parent's own project."""
        if self._fake_child and (scripted := await self._fake_child(call)):
            return scripted
        is_at_home = call.project == parent.principal.project
        try:
            pin = parent.row.branch if is_at_home else None
            return await self._pins.load(call.project, parent.principal.env, call.workflow, pin)
        except SpwnError as error:
            raise error if is_at_home else SpwnError(error.code, f"in {call.project.dir}, {error}") from None

    def _check_call_chain(self, parent: RunRow, project: Project, workflow: str) -> None:
        chain = [*reversed(self._table.ancestors(parent)), parent]
        shown = " > ".join([*(each.workflow for each in chain), workflow])
        if any((each.project, each.workflow) == (project.id, workflow) for each in chain):
            raise SpwnError("invalid", f"spwn.call: these calls go round in a cycle: {shown}", reason="cycle")
        if len(chain) > DEEPEST:
            raise SpwnError("invalid", f"spwn.call: calls go at most {DEEPEST} deep: {shown}", reason="depth")
