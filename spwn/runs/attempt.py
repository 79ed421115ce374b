"""One call of a workflow's `main`, in a sandbox of its own."""

import asyncio
import contextlib
from typing import Literal

from spwn.core.waiting import Signal
from spwn.engine.sandbox import Outcome
from spwn.host.calls import Dispatcher
from spwn.host.context import Context
from spwn.store.runs import Wait

Cause = Literal["start", "wake", "recovery"]
"""A resume is a start, on new code. A recovery follows a throw or the end of a server."""


class Attempt:
    def __init__(self, context: Context, changed: Signal) -> None:
        self.journal = context.journal
        self._context = context
        self._calls = Dispatcher(context, changed)

    @property
    def waiting_for(self) -> str | None:
        return self._calls.waiting_for

    async def open_steps(self) -> object:
        """Each name with when it began. Only the sandbox knows, and one that is busy is not waited for."""
        with contextlib.suppress(TimeoutError):
            return await asyncio.wait_for(self._context.sandbox.ask("openSteps"), 0.05)
        return None

    async def run(self, entry: str, stop: asyncio.Future[None], cause: Cause) -> Outcome | list[Wait] | None:
        """Gives the waits to park on, or None if `stop` came first. Nothing that it started is left running."""
        context, run, sandbox = self._context, self._context.run, self._context.sandbox
        about = {"project": context.principal.project.to_json(), "workflow": {"name": run.workflow, "runId": run.id}}
        entries = context.journal.table.recorded(run.key) if run.attempt > 1 else []
        last = {"wake": [wait["name"] for wait in run.waits], "recovery": [name for name, _, _ in entries[-1:]]}
        journal = {"entries": entries, "catchesUpAt": last.get(cause, []) if context.parks else []}
        sandbox.lend("recordSteps", context.journal.record_steps)
        sandbox.start(self._calls, "run", entry, about, run.inputs, journal)
        parking = asyncio.ensure_future(self._only_waits_are_left() if context.parks else asyncio.Future())
        try:
            await asyncio.wait([sandbox.outcome, stop, parking], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
            if sandbox.outcome.done():
                if sandbox.outcome.result().error is None and (cut_off := ", ".join(+self._calls.unfinished)):
                    self._calls.log("warn", f"main returned, which cut {cut_off} short. Is an await missing?")
                return sandbox.outcome.result()
            return None if stop.done() else parking.result()
        finally:
            if parking.done() and not stop.done():
                await sandbox.abandon()  # no `catch` or `finally` runs: to the code, it is still waiting
            else:
                parking.cancel()
                await sandbox.close(by_stop=not sandbox.outcome.done())
            for undo in context.held.values():
                undo()
            await context.launcher.end()

    async def _only_waits_are_left(self) -> list[Wait]:
        sandbox, blocked = self._context.sandbox, self._context.journal.blocked
        while True:
            await sandbox.activity.until(lambda: blocked and len(blocked) == sandbox.pending)
            changed = sandbox.activity.changed()
            pending = await sandbox.ask("pendingUnlessInStep")
            if not changed.done() and pending == len(blocked) == sandbox.pending:
                return list(blocked.values())
            await changed
