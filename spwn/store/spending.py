"""This module stores what agents have cost. It is apart from sessions, since a deleted session's cost still counts."""

from spwn.core.models import Model
from spwn.store.database import Database, once_unlocked, saving


class Charge(Model):
    """A charge is one addition to what an agent has cost, during a turn or at its end."""

    project: str
    workflow: str | None
    run: int | None
    agent: str
    at: int
    tokens: int | None = None
    usd: float | None = None
    estimate: int = 0
    """These tokens are estimated while a turn goes on. The turn's last charge cancels them with a negative number."""
    unpriced: bool = False
    """This is true if a turn has ended with no cost reported."""
    turn_usd: float | None = None
    turn_tokens: int | None = None
    """This and `turn_usd` are a turn's totals. Only the last charge of a turn that ran to its end has them."""
    descendant: int | None = None
    """A child's charge is copied for each of its ancestors, and the copies name the child here.

    So a sum over all runs must leave them out.
    """


class Spent(Model):
    """This is the sum of some charges. None means that nothing was reported, which is not the same as free."""

    tokens: int | None
    usd: float | None
    estimate: int
    turn_usd: float | None
    turn_tokens: int | None
    """This and `turn_usd` are the most that one turn has cost. They are None until a turn has run to its end."""


class SpendingTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def add(self, *charges: Charge) -> None:
        writes = [saving("spending", charge) for charge in charges]
        await once_unlocked(lambda: self._db.write(lambda db: [write(db) for write in writes]))

    def by_run(self, run: int | None) -> Spent:
        return self._sum("run = ?", run)

    def by_workflow(self, project: str, workflow: str | None, since: int) -> Spent:
        return self._sum("project = ? AND workflow = ? AND at >= ?", project, workflow, since)

    def went_unpriced(self, run: int | None, agent: str) -> bool:
        """Returns whether `agent` has ended a turn of `run` without reporting its cost."""
        return bool(self._db.value("SELECT 1 FROM spending WHERE run = ? AND agent = ? AND unpriced", run, agent))

    def _sum(self, where: str, *values: str | int | None) -> Spent:
        sums = "sum(tokens) AS tokens, round(sum(usd), 6) AS usd, coalesce(sum(estimate), 0) AS estimate"
        sums += ", max(turn_usd) AS turn_usd, max(turn_tokens) AS turn_tokens"
        return self._db.all(Spent, f"SELECT {sums} FROM spending WHERE {where}", *values)[0]
