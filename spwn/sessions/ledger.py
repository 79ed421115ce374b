"""Records what turns cost, and holds runs to their budgets. The totals are the store's, so they survive a restart."""

import datetime
from collections.abc import Callable
from typing import Protocol

from spwn.agents.definitions import Agent
from spwn.core.errors import SpwnError
from spwn.core.waiting import now
from spwn.sessions.principal import Budget, Principal
from spwn.store.spending import Charge, SpendingTable, Spent

# Claude Code reports its cost only when a turn ends. Until then, tokens are priced as cached ones, the cheapest.
_USD_A_TOKEN = 0.30 / 1e6


class LiveTurn(Protocol):
    principal: Principal
    unpriced_tokens: int
    """An estimate of those that it has used since it last reported a cost."""


class Ledger:
    def __init__(self, table: SpendingTable) -> None:
        self.live: dict[Callable[[SpwnError], None], LiveTurn] = {}
        """Each turn that is queued or under way, by how to end it."""
        self._table = table

    def admit(self, principal: Principal, agent: Agent) -> None:
        """Refuses a turn that the budget has no room for, or could not keep count of."""
        if refusal := self._overspent(principal):
            raise refusal
        if counts_only_usd(principal) and (
            not agent.definition.reports_cost or self._table.went_unpriced(principal.run, agent.id)
        ):
            raise unpriced(agent.name)

    async def record(self, charge: Charge) -> None:
        await self._table.add(charge)
        payers = [
            (end, turn.principal) for end, turn in self.live.items() if turn.principal.workflow == charge.workflow
        ]
        for end, principal in payers:
            if refusal := self._overspent(principal):
                end(refusal)

    def _overspent(self, principal: Principal) -> SpwnError | None:
        if (budget := principal.budget) is None:
            return None
        spent = self.spent(principal, budget)
        unpriced = sum(
            turn.unpriced_tokens for turn in self.live.values() if _shares(budget, principal, turn.principal)
        )
        usd, tokens = (spent.usd or 0) + unpriced * _USD_A_TOKEN, (spent.tokens or 0) + spent.estimate
        if budget.usd is not None and usd >= budget.usd:
            return SpwnError("budget", f"the budget of ${budget.usd:g} a {budget.per} is spent (${usd:.2f} so far)")
        if budget.tokens is not None and tokens >= budget.tokens:
            return SpwnError(
                "budget", f"the budget of {budget.tokens:,} tokens a {budget.per} is spent ({tokens:,} so far)"
            )
        return None

    def spent(self, principal: Principal, budget: Budget) -> Spent:
        if budget.per == "run":
            return self._table.by_run(principal.run)
        midnight = datetime.datetime.combine(datetime.date.fromtimestamp(now()), datetime.time())
        return self._table.by_workflow(principal.project.id, principal.workflow, int(midnight.timestamp() * 1000))


def _shares(budget: Budget, one: Principal, other: Principal) -> bool:
    is_same_workflow = (one.project, one.workflow) == (other.project, other.workflow)
    return is_same_workflow and (budget.per == "day" or one.run == other.run)


def counts_only_usd(principal: Principal) -> bool:
    return principal.budget is not None and principal.budget.tokens is None


def unpriced(agent: str) -> SpwnError:
    return SpwnError(
        "budget", f"{agent} reports no cost, so a budget in usd cannot hold it: set meta.budget.tokens too"
    )
