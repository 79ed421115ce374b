"""What the server lends to every run."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from spwn.core.http import Http
from spwn.engine.modules import Modules
from spwn.engine.sandbox import Sandbox
from spwn.engine.sources import Sources
from spwn.engine.typescript import TypeScript
from spwn.github.client import GitHub
from spwn.github.gateway import Gateway
from spwn.hooks.runner import Hooks
from spwn.host.context import Context, Emitter
from spwn.host.journal import Journal
from spwn.host.permit import Permit
from spwn.processes import Launcher
from spwn.runs.meta import Meta
from spwn.sessions.happenings import EventBus
from spwn.sessions.manager import Sessions
from spwn.sessions.principal import Principal
from spwn.store import Store
from spwn.store.changes import Changes
from spwn.store.runs import RunRow


@dataclass(frozen=True)
class Equipment:
    store: Store
    typescript: TypeScript
    launcher: Launcher
    http: Http
    github: Gateway
    sessions: Sessions
    hooks: Hooks
    happenings: EventBus
    changes: Changes
    emit: Emitter
    sandbox: Callable[[Modules, int], Sandbox]

    def context_for(self, row: RunRow, meta: Meta, sources: Sources, principal: Principal, github: GitHub) -> Context:
        """For one attempt, with a sandbox and a scope of processes of its own."""
        sandbox = self.sandbox(Modules(sources, self.typescript), meta.memory_mb)
        search_path = principal.env.get("PATH") or os.defpath
        return Context(
            principal=principal,
            run=row,
            attempt=row.attempt,
            sandbox=sandbox,
            journal=Journal(self.store.journal, row.key, row.attempt, sandbox.activity),
            state=self.store.state,
            inbox=self.store.inbox,
            emit=self.emit,
            happenings=self.happenings,
            launcher=self.launcher.scope(),
            http=self.http,
            github=github,
            sessions=self.sessions,
            permit=Permit(meta.permissions, principal.project.dir, search_path) if meta.permissions else None,
        )
