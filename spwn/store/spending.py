"""Stores what agents have cost. This is kept apart from sessions, since a deleted session's cost still counts.

A run's charges are deleted with the run. Each is also added to a daily total, which is kept for good, and which daily
and monthly budgets and `spwn usage` read.
"""

import datetime
from collections import deque
from collections.abc import Callable, Iterable
from typing import Literal

from spwn.core.errors import SpwnError
from spwn.core.models import Model
from spwn.store.database import Connection, Database, once_unlocked, saving

Grouping = Literal["workflow", "agent", "model", "day", "project"]

_ADD_TO_THE_DAY = """
    INSERT INTO daily_spending VALUES (
        :descendant NOT NULL, :day, :project, coalesce(:workflow, ''), :agent, coalesce(:model, ''),
        :ends_turn, :unpriced, :tokens, :usd, :estimate, :turn_usd, :turn_tokens
    ) ON CONFLICT (is_a_childs, day, project, workflow, agent, model) DO UPDATE SET
        turns = turns + :ends_turn, unpriced = unpriced + :unpriced, estimate = estimate + :estimate,
        tokens = coalesce(tokens + :tokens, tokens, :tokens), usd = coalesce(usd + :usd, usd, :usd),
        turn_usd = coalesce(max(turn_usd, :turn_usd), turn_usd, :turn_usd),
        turn_tokens = coalesce(max(turn_tokens, :turn_tokens), turn_tokens, :turn_tokens)
"""


class Charge(Model):
    """One addition to what an agent has cost, during a turn or at its end."""

    project: str
    workflow: str | None
    run: int | None
    agent: str
    model: str | None = None
    at: int
    ends_turn: bool = False
    tokens: int | None = None
    usd: float | None = None
    estimate: int = 0
    """Tokens that are estimated while a turn goes on. The turn's last charge cancels them with a negative number."""
    unpriced: bool = False
    """True if a turn has ended with no cost reported."""
    turn_usd: float | None = None
    turn_tokens: int | None = None
    """This and `turn_usd` are a turn's totals. Only the last charge of a turn that ran to its end has them."""
    descendant: int | None = None
    """A child's charge is copied for each of its ancestors, and the copies name the child here.

    So a sum over all runs must leave them out.
    """

    @property
    def day(self) -> str:
        return datetime.date.fromtimestamp(self.at / 1000).isoformat()


class Spent(Model):
    """The sum of some charges. None means that nothing was reported, which is not the same as free."""

    tokens: int | None
    usd: float | None
    estimate: int
    turn_usd: float | None
    turn_tokens: int | None
    """This and `turn_usd` are the most that one turn has cost. They are None until a turn has run to its end."""

    def plus(self, charges: Iterable[Charge]) -> "Spent":
        total = self.model_copy()
        for charge in charges:
            total.estimate += charge.estimate
            if charge.tokens is not None:
                total.tokens = (total.tokens or 0) + charge.tokens
            if charge.usd is not None:
                total.usd = (total.usd or 0) + charge.usd
        return total


class SpendingTable:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._deferred: deque[tuple[Callable[[Connection], None], tuple[Charge, ...]]] = deque()

    async def add(self, *charges: Charge) -> None:
        """The money is spent even if this raises, as on a full disk.

        The next write that succeeds then stores it, and budgets count it meanwhile.
        """

        def add(db: Connection) -> None:
            for charge in charges:
                db.execute(_ADD_TO_THE_DAY, {**vars(charge), "day": charge.day})
                if charge.run is not None:
                    saving("spending", charge)(db)

        try:
            await once_unlocked(lambda: self._db.write(add))
        except SpwnError:
            self._db.write_with_the_next(add)
            self._deferred.append((add, charges))
            raise

    def by_run(self, run: int | None) -> Spent:
        return self._sum("spending WHERE run = ?", run).plus(each for each in self._unstored() if each.run == run)

    def by_workflow(self, project: str, workflow: str | None, since: str) -> Spent:
        """Sums what a workflow's runs and their children have spent from the day `since`, a date in ISO form."""
        stored = self._sum("daily_spending WHERE project = ? AND workflow = ? AND day >= ?", project, workflow, since)
        return stored.plus(
            each for each in self._unstored(since) if (each.project, each.workflow) == (project, workflow)
        )

    def by_all(self, since: str) -> Spent:
        stored = self._sum("daily_spending WHERE is_a_childs = 0 AND day >= ?", since)
        return stored.plus(each for each in self._unstored(since) if each.descendant is None)

    def usage(
        self, by: Grouping, project: str | None, since: str
    ) -> list[tuple[str | None, int, int, float | None, int]]:
        """Gives each group's name, turns, tokens, cost, and turns with no known cost."""
        name = "coalesce((SELECT dir FROM projects WHERE id = project), project)" if by == "project" else by
        sums = "sum(turns), coalesce(sum(tokens), 0) + sum(estimate), round(sum(usd), 6), sum(unpriced)"
        where = "is_a_childs = 0 AND day >= ? AND +project = coalesce(?, project)"
        order = "day" if by == "day" else "4 DESC, 3 DESC, 1"
        sql = f"SELECT nullif({name}, ''), {sums} FROM daily_spending WHERE {where} GROUP BY {by} ORDER BY {order}"
        return [tuple(row) for row in self._db.rows(sql, since, project)]

    def went_unpriced(self, run: int | None, agent: str) -> bool:
        """Returns whether `agent` has ended a turn of `run` without reporting its cost."""
        return bool(self._db.value("SELECT 1 FROM spending WHERE run = ? AND agent = ? AND unpriced", run, agent))

    def _unstored(self, since: str = "") -> list[Charge]:
        while self._deferred and not self._db.is_deferred(self._deferred[0][0]):
            self._deferred.popleft()
        return [charge for _, charges in self._deferred for charge in charges if charge.day >= since]

    def _sum(self, rows: str, *values: str | int | None) -> Spent:
        sums = "sum(tokens) AS tokens, round(sum(usd), 6) AS usd, coalesce(sum(estimate), 0) AS estimate"
        sums += ", max(turn_usd) AS turn_usd, max(turn_tokens) AS turn_tokens"
        return self._db.all(Spent, f"SELECT {sums} FROM {rows}", *values)[0]
