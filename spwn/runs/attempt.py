"""One call of a workflow's `main`, in a sandbox of its own."""

import asyncio
from dataclasses import dataclass

from spwn.engine.modules import Modules
from spwn.engine.sandbox import Outcome, Sandbox
from spwn.engine.sources import Source
from spwn.engine.typescript import TypeScript
from spwn.github.account import SavedToken, Server, find_token
from spwn.github.client import GitHub
from spwn.host.calls import Dispatcher
from spwn.host.context import Context
from spwn.http import Http
from spwn.processes import Processes
from spwn.runs.catalog import entry_of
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
    saved_token: SavedToken
    sessions: Sessions


class Attempt:
    def __init__(self, run: RunRow, sponsor: Sponsor, equipment: Equipment, changed: Signal) -> None:
        self._run = run
        self._sponsor = sponsor
        self._equipment = equipment
        self._processes = processes = equipment.processes.scope()
        github = GitHub(
            equipment.http,
            Server.of(sponsor.env),
            lambda: find_token(sponsor.env, equipment.saved_token, processes),
            lambda text: sponsor.log("warn", text),
        )
        state = equipment.store.state
        context = Context(sponsor, run, run.attempt, state, processes, equipment.http, github, equipment.sessions)
        self.calls = Dispatcher(context, changed)

    async def run(self, sources: dict[str, Source], heap_mb: int, stop: asyncio.Future[None]) -> Outcome | None:
        """Gives None if `stop` came first. Either way, nothing that the attempt started is left running."""
        run = self._run
        about = {"project": self._sponsor.project.to_json(), "workflow": {"name": run.workflow, "runId": run.id}}
        sandbox = Sandbox(Modules(sources, self._equipment.typescript), self.calls, heap_mb)
        sandbox.post("run", entry_of(run.file, sources), about, run.inputs)
        try:
            await asyncio.wait([sandbox.outcome, stop], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
            return sandbox.outcome.result() if sandbox.outcome.done() else None
        finally:
            await sandbox.close()
            await self._processes.end()
