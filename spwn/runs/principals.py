"""The principal of a run, and of a turn that a run sent before the server was restarted."""

import asyncio
from dataclasses import replace

from spwn.core.environment import Environment
from spwn.core.project import Project
from spwn.runs.log import Logs, RunLog
from spwn.sessions.principal import Budget, Principal
from spwn.store.runs import RunRow, RunTable
from spwn.store.sessions import TurnRow


def principal_of(
    row: RunRow, project: Project, env: Environment, log: RunLog, stopped: asyncio.Future[None] | None
) -> Principal:
    budget = Budget.model_validate(row.meta["budget"]) if row.meta.get("budget") else None
    return Principal(
        project, env, lambda level, text: log.add(level, env.mask(text)), row.workflow, row.key, row.id, budget, stopped
    )


def sender_of(runs: RunTable, logs: Logs, turn: TurnRow, waiter: Principal) -> Principal:
    """Gives who pays for a turn that was cut off: the run that sent it, and not `waiter`, who is taking it up.

    The sender's variables went with the last server, so the turn has the waiter's.
    """
    if turn.run == waiter.run:
        return waiter
    if turn.run is None or (row := runs.get(turn.run)) is None:
        return replace(waiter, workflow=None, run=None, run_id=None, budget=None)
    return principal_of(row, waiter.project, waiter.env, logs.of(row.key), waiter.stopped)
