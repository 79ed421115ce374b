"""Makes a run's attempts: a sandbox on the code that the run started with, or for a packet, its runner."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from spwn.engine.modules import Modules
from spwn.engine.region import region_variables
from spwn.engine.sandbox import Sandbox
from spwn.engine.typescript import TypeScript
from spwn.processes import Launcher
from spwn.runs import snapshots
from spwn.runs.attempt import Attempt, AttemptHost
from spwn.runs.catalog import entry_of
from spwn.runs.journal import Journal
from spwn.runs.log import RunLog
from spwn.runs.meta import Meta
from spwn.runs.permissions import Grant
from spwn.runs.warm import WarmSandboxes
from spwn.sessions.principal import Principal
from spwn.store import Store
from spwn.store.runs import RunRow

if TYPE_CHECKING:
    from spwn.packets.attempt import PacketAttempt


class AttemptFactory:
    def __init__(
        self,
        store: Store,
        warm: WarmSandboxes,
        typescript: TypeScript,
        launcher: Launcher,
        *,
        new_sandbox: Callable[[Modules, int], Sandbox],
        new_host: Callable[[Attempt], AttemptHost],
        new_packet_attempt: Callable[[RunRow, Principal, RunLog], "PacketAttempt"],
    ) -> None:
        self._sources = functools.lru_cache(maxsize=16)(functools.partial(snapshots.restore, store.code))
        self._journal = store.journal
        self._secrets = store.vault_secrets
        self.warm = warm
        self._typescript = typescript
        self._launcher = launcher
        self._new_sandbox = new_sandbox
        self._new_host = new_host
        self._new_packet_attempt = new_packet_attempt

    def build(
        self, row: RunRow, meta: Meta, principal: Principal, grants: list[Grant], log: RunLog
    ) -> "Attempt | PacketAttempt":
        if row.is_packet:
            return self._new_packet_attempt(row, principal, log)
        sources = self._sources(row.code)
        modules, keep_warm, suspended = Modules(sources, self._typescript), None, None
        if meta.has_events and self.warm.capacity:
            preconditions = self._preconditions(row, principal)
            suspended = self.warm.take(row.key, (row.attempt, preconditions))
            keep_warm = functools.partial(self.warm.keep, row.key, preconditions=(row.attempt + 1, preconditions))
        sandbox = (
            Sandbox(modules, meta.memory_mb, suspended) if suspended else self._new_sandbox(modules, meta.memory_mb)
        )
        return Attempt(
            row,
            meta,
            principal,
            grants=grants,
            entry=entry_of(row.file, sources),
            sandbox=sandbox,
            journal=Journal(self._journal, row.key, row.attempt, sandbox, principal.env, self._secrets),
            launcher=self._launcher,
            changed=log.changed,
            new_host=self._new_host,
            keep_warm=keep_warm,
        )

    def _preconditions(self, row: RunRow, principal: Principal) -> object:
        """Returns everything but the journal that `main` depends on. The journal may refer to any of the secrets."""
        region = region_variables(principal.env.for_child())
        run = row.started_at, row.resumed_at, row.code, row.inputs
        return run, principal.project.dir, region, self._secrets.known, self._secrets.current
