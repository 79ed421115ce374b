"""One call of a workflow's `main`, in a sandbox of its own."""

import asyncio
from dataclasses import dataclass

from spwn.engine.sandbox import Outcome, Sandbox
from spwn.engine.typescript import TypeScript
from spwn.github.client import GitHub
from spwn.github.gateway import Gateway
from spwn.host.calls import Dispatcher
from spwn.host.context import Context
from spwn.http import Http
from spwn.processes import Processes
from spwn.sessions.manager import Sessions
from spwn.sessions.sponsor import Sponsor
from spwn.store import Store
from spwn.store.runs import RunRow
from spwn.waiting import Signal


@dataclass(frozen=True)
class Equipment:
    """What the server lends to every attempt."""

    store: Store
    typescript: TypeScript
    processes: Processes
    http: Http
    github: Gateway
    sessions: Sessions


class Attempt:
    def __init__(
        self, run: RunRow, sponsor: Sponsor, github: GitHub, sandbox: Sandbox, equipment: Equipment, changed: Signal
    ) -> None:
        processes = equipment.processes.scope()
        self._context = Context(
            sponsor,
            run,
            run.attempt,
            sandbox,
            equipment.store.state,
            processes,
            equipment.http,
            github,
            equipment.sessions,
        )
        self.calls = Dispatcher(self._context, changed)

    async def run(self, entry: str, stop: asyncio.Future[None]) -> Outcome | None:
        """Gives None if `stop` came first. Either way, nothing that the attempt started is left running."""
        run, sandbox = self._context.run, self._context.sandbox
        about = {
            "project": self._context.sponsor.project.to_json(),
            "workflow": {"name": run.workflow, "runId": run.id},
        }
        sandbox.start(self.calls, "run", entry, about, run.inputs)
        try:
            await asyncio.wait([sandbox.outcome, stop], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
            return sandbox.outcome.result() if sandbox.outcome.done() else None
        finally:
            await sandbox.close(by_stop=not sandbox.outcome.done())
            for undo in self._context.held.values():
                undo()
            await self._context.processes.end()
