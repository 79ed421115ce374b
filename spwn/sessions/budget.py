"""Records what turns cost, and holds runs to their budgets. The totals are in the store, so they survive a restart."""

import datetime
from collections.abc import Callable
from typing import Any

from spwn.agents.protocol import Reply, Update
from spwn.core.errors import SpwnError
from spwn.core.waiting import Tasks, now, now_ms
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.principal import Budget, Principal
from spwn.sessions.reservations import Reservation, Reservations
from spwn.store.sessions import SessionRow, SessionTable, TurnRow
from spwn.store.spending import Charge, SpendingTable, Spent

# Claude Code reports its cost only when a turn ends. Until then, tokens are priced as cached ones, the cheapest.
_USD_A_TOKEN = 0.30 / 1e6


class Ledger:
    def __init__(self, spending: SpendingTable, sessions: SessionTable, agents: AgentCatalog, tasks: Tasks) -> None:
        self.live: dict[Meter, Callable[[SpwnError], None]] = {}
        """The meter of each turn that is queued or under way, with the function that ends that turn."""
        self.reservations = Reservations(self._spent_by)
        self._spending = spending
        self._sessions = sessions
        self._agents = agents
        self._tasks = tasks

    def admit(self, principal: Principal, agent_id: str | None) -> None:
        """Refuses a turn that the principal's budget has no room for, or could not keep count of."""
        if refusal := self._overspent(principal):
            raise refusal
        if counts_only_usd(principal):
            agent = self._agents.choose(principal, agent_id)
            if not agent.definition.reports_cost or self._spending.went_unpriced(principal.run, agent.id):
                raise unpriced(agent.name)

    def meter(self, session: SessionRow, turn: TurnRow, principal: Principal) -> "Meter":
        return Meter(session, turn, principal, self, self._sessions, self._tasks)

    async def record(self, charge: Charge, reservation: Reservation) -> None:
        """Stores a charge, and then ends each live turn whose budget it has used up."""
        await self._spending.add(charge)
        reservation.usd += charge.usd or 0
        reservation.tokens += (charge.tokens or 0) + charge.estimate
        refusals: dict[int | None, SpwnError | None] = {}
        for meter, end in list(self.live.items()):
            if (payer := meter.principal).workflow == charge.workflow:
                if payer.run not in refusals:
                    refusals[payer.run] = self._overspent(payer)
                if refusal := refusals[payer.run]:
                    end(refusal)
        self.reservations.admit()

    def spent(self, budget: Budget, project: str, workflow: str | None, run: int | None) -> Spent:
        """Gives what counts against a run's budget: the run's own spending, or its workflow's since midnight."""
        if budget.per == "run":
            return self._spending.by_run(run)
        midnight = datetime.datetime.combine(datetime.date.fromtimestamp(now()), datetime.time())
        return self._spending.by_workflow(project, workflow, int(midnight.timestamp() * 1000))

    def _spent_by(self, principal: Principal) -> Spent:
        assert principal.budget
        return self.spent(principal.budget, principal.project.id, principal.workflow, principal.run)

    def _overspent(self, principal: Principal) -> SpwnError | None:
        if (budget := principal.budget) is None:
            return None
        spent, scope = self._spent_by(principal), principal.budget_scope
        unpriced = sum(meter.unpriced_tokens for meter in self.live if meter.principal.budget_scope == scope)
        usd, tokens = (spent.usd or 0) + unpriced * _USD_A_TOKEN, (spent.tokens or 0) + spent.estimate
        if budget.usd is not None and usd >= budget.usd:
            return SpwnError("budget", f"the budget of ${budget.usd:g} a {budget.per} is spent (${usd:.2f} so far)")
        if budget.tokens is not None and tokens >= budget.tokens:
            return SpwnError(
                "budget", f"the budget of {budget.tokens:,} tokens a {budget.per} is spent ({tokens:,} so far)"
            )
        return None


class Meter:
    """A meter turns an agent's reports on one turn into charges.

    Agents report tokens only when a turn ends, which a looping one never does. But each tool call follows a request
    to the model, which cost about the size of the context, and that they do report. Budgets count those estimates.
    """

    def __init__(
        self,
        session: SessionRow,
        turn: TurnRow,
        principal: Principal,
        ledger: Ledger,
        table: SessionTable,
        tasks: Tasks,
    ) -> None:
        self.principal = principal
        self.reservation = Reservation(principal, session.id)
        self.unpriced_tokens = 0
        """An estimate of the tokens that the turn has used since its agent last reported a cost."""
        self._session = session
        self._turn = turn
        self._ledger = ledger
        self._table = table
        self._tasks = tasks
        self._context_tokens = 0
        self._is_request_counted = False
        self._estimated = 0
        self._tokens = 0
        self._usd = 0.0

    def read(self, update: Update) -> None:
        if update.kind == "usage_update":
            self._context_tokens, self._is_request_counted = update.used or 0, False
        # A subagent's context is not reported, so it is taken to be as large as its parent's.
        is_uncounted = update.is_a_subagents or not self._is_request_counted
        if update.status in ("completed", "failed") and self._context_tokens and is_uncounted:
            self._is_request_counted = self._is_request_counted or not update.is_a_subagents
            self._estimated += self._context_tokens
            self.unpriced_tokens += self._context_tokens
            self._tasks.start(self._charge(estimate=self._context_tokens))
        if (total_tokens := update.conversation_tokens) is not None:
            counted, self._session.conversation_tokens = self._session.conversation_tokens, total_tokens
            if counted is not None and total_tokens > counted:
                self._tasks.start(self._charge(**self._count(total_tokens - counted, is_whole=True)))
        if update.cost and update.cost.currency == "USD":
            self.unpriced_tokens = 0
            total, before = update.cost.amount, self._session.conversation_usd
            usd = total - before if total >= before else total  # some agents count from zero after a load
            self._turn.usd, self._session.conversation_usd = round((self._turn.usd or 0) + usd, 9), total
            self._usd += usd
            self._tasks.start(self._charge(usd=usd))

    async def close(self, reply: Reply) -> None:
        """Charges the tokens that the reply reports, beyond any that have been reported already."""
        is_unpriced = self._turn.usd is None and reply.stop_reason == "end_turn"
        # An interrupted turn's report can leave out what was spent before the last request.
        ran_to_its_end = self.reservation.ran_to_its_end = reply.stop_reason != "cancelled"
        amounts: dict[str, float] = {}
        if reply.tokens is not None:
            amounts |= self._count(max(reply.tokens - self._tokens, 0), is_whole=ran_to_its_end)
        if ran_to_its_end:
            amounts |= {"turn_usd": self._usd, "turn_tokens": self._tokens or self._estimated}
        await self._charge(**amounts, unpriced=is_unpriced)

    def _count(self, tokens: int, *, is_whole: bool) -> dict[str, int]:
        """Adds tokens to the turn's, and gives the charge that puts them in place of the estimates."""
        replaced = self._estimated if is_whole else min(self._estimated, tokens)
        self._estimated, self._tokens = self._estimated - replaced, self._tokens + tokens
        self._turn.tokens = (self._turn.tokens or 0) + tokens
        return {"tokens": tokens, "estimate": -replaced}

    async def _charge(self, **amounts: Any) -> None:
        """Takes the fields of a `Charge` that say how much it is."""
        saved = self._table.save(self._session, self._turn) if amounts.get("usd") or amounts.get("tokens") else None
        charge = Charge(
            project=self.principal.project.id,
            workflow=self.principal.workflow,
            run=self.principal.run,
            agent=self._session.agent,
            at=now_ms(),
            **amounts,
        )
        await self._ledger.record(charge, self.reservation)
        if saved:
            await saved


def counts_only_usd(principal: Principal) -> bool:
    return principal.budget is not None and principal.budget.tokens is None


def unpriced(agent: str) -> SpwnError:
    return SpwnError(
        "budget", f"{agent} reports no cost, so a budget in usd cannot hold it: set meta.budget.tokens too"
    )
