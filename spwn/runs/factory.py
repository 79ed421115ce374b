"""Makes a run's attempts: a sandbox on the code that the run started with, or for a packet, its runner."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from spwn.engine.modules import Modules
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
from spwn.sessions.principal import Principal
from spwn.store.code import CodeTable
from spwn.store.journal import JournalTable
from spwn.store.runs import RunRow

if TYPE_CHECKING:
    from spwn.packets.attempt import PacketAttempt


class AttemptFactory:
    def __init__(
        self,
        code: CodeTable,
        journal: JournalTable,
        typescript: TypeScript,
        launcher: Launcher,
        *,
        new_sandbox: Callable[[Modules, int], Sandbox],
        new_host: Callable[[Attempt], AttemptHost],
        new_packet_attempt: Callable[[RunRow, Principal, RunLog], "PacketAttempt"],
    ) -> None:
        self._sources = functools.lru_cache(maxsize=16)(functools.partial(snapshots.restore, code))
        self._journal = journal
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
        sandbox = self._new_sandbox(Modules(sources, self._typescript), meta.memory_mb)
        return Attempt(
            row,
            meta,
            principal,
            grants=grants,
            entry=entry_of(row.file, sources),
            sandbox=sandbox,
            journal=Journal(self._journal, row.key, row.attempt, sandbox.activity, principal.env),
            launcher=self._launcher,
            changed=log.changed,
            new_host=self._new_host,
        )
