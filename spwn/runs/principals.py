"""Builds a run's principal (who pays, and with which variables and log) and its permissions from its stored row."""

import asyncio
import logging
from collections.abc import Sequence

from spwn.core.budgets import Budget
from spwn.core.config import Confine
from spwn.core.environment import Environment
from spwn.core.project import Project
from spwn.runs.environments import Environments
from spwn.runs.log import Logs, RunLog
from spwn.runs.permissions import Grant, Permissions
from spwn.runs.projects import Projects
from spwn.sessions.principal import Payer, Principal
from spwn.store import Store
from spwn.store.runs import RunRow
from spwn.store.sessions import TurnRow


def principal_of(
    row: RunRow,
    ancestors: Sequence[RunRow],
    project: Project,
    env: Environment,
    log: RunLog,
    stopped: asyncio.Future[None] | None,
) -> Principal:
    """Returns a run's principal.

    A child with no `confine` of its own must be confined if an ancestor is, but does not inherit the ancestor's hosts.
    """
    confine = row.meta.get("confine")
    if confine is None and any(each.meta.get("confine") not in (None, False) for each in ancestors):
        confine = True
    return Principal(
        project,
        env,
        lambda level, text: log.add(level, env.mask(text)),
        workflow=row.workflow,
        run=row.key,
        run_id=row.id,
        budget=payer_of(row).budget,
        ancestors=tuple(map(payer_of, ancestors)),
        confine=Confine.model_validate(confine) if isinstance(confine, dict) else confine,
        branch=row.branch,
        resumed_at=row.resumed_at,
        fatal_turn=row.fatal_turn,
        stopped=stopped,
    )


def payer_of(row: RunRow) -> Payer:
    budget = Budget.model_validate(row.meta["budget"]) if row.meta.get("budget") else None
    return Payer(row.project, row.workflow, row.key, budget)


def grants_of(row: RunRow, ancestors: Sequence[RunRow], projects: Projects) -> list[Grant]:
    """Gives the permissions that a run declares, and those that its ancestors do."""
    return [
        Grant(
            Permissions.model_validate(each.meta["permissions"]),
            projects.with_id(each.project).dir,
            None if each is row else each.workflow,
        )
        for each in (row, *ancestors)
        if each.meta.get("permissions") is not None
    ]


def sender_of(
    store: Store, projects: Projects, environments: Environments, logs: Logs, turn: TurnRow, waiter: Principal
) -> Principal:
    """Rebuilds the principal that sent a turn which a restart cut off. `waiter` is the one who is resuming it.

    The turn gets the variables that it was sent with, or the waiter's if those were not saved.
    """
    kept = store.variables.read(turn.variables)
    env = waiter.env if kept is None else environments.reload_and_build(waiter.home.id, kept)
    if turn.run is not None and (row := store.runs.get(turn.run)):
        project, ancestors = projects.with_id(row.project), store.runs.ancestors(row)
        sender = principal_of(row, ancestors, project, env, logs.of(row.key), waiter.stopped)
        return sender.working_in(waiter.project)
    return Principal(waiter.project, env, lambda level, text: waiter.log(level, env.mask(text)), stopped=waiter.stopped)


def server_principal(projects: Projects, environments: Environments, project_id: str) -> Principal:
    """Returns the principal for the server's own housekeeping in a project. It logs to server.log."""
    project, env = projects.with_id(project_id), environments.default(project_id)
    return Principal(project, env, lambda level, text: logging.getLogger("spwn").warning(text))
