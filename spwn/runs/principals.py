"""The principal of a run, and of a turn that was sent before the server was restarted."""

import asyncio

from spwn.core.config import Confine
from spwn.core.environment import Environment
from spwn.core.project import Project
from spwn.runs.log import Logs, RunLog
from spwn.runs.projects import Projects
from spwn.sessions.principal import Budget, Principal
from spwn.store import Store
from spwn.store.runs import RunRow
from spwn.store.sessions import TurnRow


def principal_of(
    row: RunRow, project: Project, env: Environment, log: RunLog, stopped: asyncio.Future[None] | None
) -> Principal:
    confine = row.meta.get("confine")
    return Principal(
        project,
        env,
        lambda level, text: log.add(level, env.mask(text)),
        workflow=row.workflow,
        run=row.key,
        run_id=row.id,
        budget=Budget.model_validate(row.meta["budget"]) if row.meta.get("budget") else None,
        confine=Confine.model_validate(confine) if isinstance(confine, dict) else confine,
        branch=row.branch,
        resumed_at=row.resumed_at,
        fatal_turn=row.fatal_turn,
        stopped=stopped,
    )


def sender_of(store: Store, projects: Projects, logs: Logs, turn: TurnRow, waiter: Principal) -> Principal:
    """Gives who sent a turn that was cut off, with the variables that it was sent with. `waiter` is taking it up.

    A turn that has none kept goes on with the waiter's.
    """
    kept = store.variables.read(turn.variables)
    env = waiter.env if kept is None else projects.afresh(kept)
    if turn.run is not None and (row := store.runs.get(turn.run)):
        sender = principal_of(row, projects.with_id(row.project), env, logs.of(row.key), waiter.stopped)
        return sender.working_in(waiter.project)
    return Principal(waiter.project, env, lambda level, text: waiter.log(level, env.mask(text)), stopped=waiter.stopped)
