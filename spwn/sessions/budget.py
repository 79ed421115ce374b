"""Records what turns cost, and holds runs to their budgets. The totals are in the store, so they survive a restart."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from spwn.agents.protocol import Reply, Update
from spwn.core.budgets import Budget, Period
from spwn.core.config import Settings
from spwn.core.errors import SpwnError
from spwn.core.waiting import Tasks, now_ms
from spwn.gateway.access import Metered
from spwn.sessions import budget_notices
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.principal import Account, Principal
from spwn.sessions.reservations import Reservation, Reservations
from spwn.store import Store
from spwn.store.sessions import SessionRow, SessionTable, TurnRow
from spwn.store.spending import Charge, Spent


class Ledger:
    def __init__(self, store: Store, settings: Settings, agents: AgentCatalog, tasks: Tasks) -> None:
        self.live: dict[Meter, Callable[[SpwnError], None]] = {}
        """The meter of each turn that is queued or under way, with the function that ends that turn."""
        self.reservations = Reservations(self.spent)
        self._spending = store.spending
        self._sessions = store.sessions
        self._inbox = store.inbox
        self._settings = settings
        self._agents = agents
        self._tasks = tasks

    def budgets_of(self, principal: Principal) -> dict[Account, Budget]:
        """Returns every budget that a principal's spending counts against: its own, its ancestors' and the
        machine's.
        """
        machine = self._settings.current.budget
        return {**principal.budgets, Account.of_the_machine(machine): machine} if machine else principal.budgets

    def admit(self, principal: Principal, agent_id: str | None, *, is_confined: bool) -> None:
        """Refuses a turn if a budget is spent, or is in dollars while the agent's cost cannot be known."""
        with contextlib.suppress(SpwnError):  # a run can last for weeks, so pick up any change to [budget]
            self._settings.reload()
        if refusal := self.overspent(principal):
            raise refusal
        if counts_only_usd(budgets := self.budgets_of(principal)):
            agent = self._agents.choose(principal, agent_id)
            if is_confined and (table := agent.definition.confine) and table.api and table.key:
                return
            runs = [payer.run for payer in principal.payers if payer.budget and payer.budget.tokens is None]
            if not agent.definition.reports_cost or any(self._spending.went_unpriced(run, agent.id) for run in runs):
                raise unpriced(agent.name, budgets)

    def admit_request(self, session: SessionRow, principal: Principal) -> "Meter":
        """Returns a meter for a model request that is made between turns, or raises if a budget is spent."""
        if refusal := self.overspent(principal, with_unstored=True):
            raise refusal
        return self.meter(session, None, principal)

    def meter(self, session: SessionRow, turn: TurnRow | None, principal: Principal) -> "Meter":
        return Meter(session, turn, principal, self, self._sessions, self._tasks)

    async def record(self, charge: Charge, reservation: Reservation) -> None:
        """Stores a charge, and then ends each live turn whose budget it has used up.

        If the gateway meters the turn that was charged, that turn is ended only at its next request, since it may make
        none.
        """
        payers = reservation.principal.payers
        shares = [
            charge.model_copy(update={"project": project, "workflow": workflow, "run": run, "descendant": charge.run})
            for project, workflow, run, _ in payers[1:]
        ]
        await self._spending.add(charge, *shares)
        reservation.usd += charge.usd or 0
        reservation.tokens += (charge.tokens or 0) + charge.estimate
        workflows = {payer.workflow for payer in payers}
        refusals: dict[int | None, SpwnError | None] = {}
        for meter, end in list(self.live.items()):
            is_its_own = meter.is_metered and meter.reservation is reservation
            sender = meter.principal
            may_share = self._settings.current.budget or any(payer.workflow in workflows for payer in sender.payers)
            if may_share and not is_its_own:
                if sender.run not in refusals:
                    refusals[sender.run] = self.overspent(sender)
                if refusal := refusals[sender.run]:
                    end(refusal)
        self.reservations.admit()
        for account, budget in self.budgets_of(reservation.principal).items():
            with contextlib.suppress(SpwnError):  # the next charge tries again
                await budget_notices.tell_if_due(
                    self._inbox, reservation.principal, account, budget, self.spent(account)
                )

    def spent(self, account: Account) -> Spent:
        """Returns what counts against a budget: a run's spending, or the day's or month's, with children's."""
        if account.run is not None:
            return self._spending.by_run(account.run)
        since = Period.current(account.per).start.isoformat()
        if account.is_the_machines:
            return self._spending.by_all(since)
        return self._spending.by_workflow(account.project, account.workflow, since)

    def overspent(self, principal: Principal, *, with_unstored: bool = False) -> SpwnError | None:
        for account, budget in self.budgets_of(principal).items():
            if why := self._why_spent(account, budget, with_unstored=with_unstored):
                owner = "the" if account.workflow == principal.workflow else f"{account.workflow}'s"
                owner = "this machine's" if account.is_the_machines else owner
                return SpwnError("budget", f"{owner} budget of {why}")
        return None

    def _why_spent(self, account: Account, budget: Budget, *, with_unstored: bool) -> str | None:
        spent = self.spent(account)
        meters = [meter for meter in self.live if account in meter.reservation.budgets]
        unstored = [each for meter in meters for each in meter.unstored] if with_unstored else []
        usd = (spent.usd or 0) + sum(meter.estimated_usd for meter in meters) + sum(each.usd for each in unstored)
        tokens = (spent.tokens or 0) + spent.estimate + sum(each.tokens for each in unstored)
        if budget.usd is not None and usd >= budget.usd:
            return f"${budget.usd:g} a {budget.per} is spent (${usd:.2f} so far)"
        if budget.tokens is not None and tokens >= budget.tokens:
            return f"{budget.tokens:,} tokens a {budget.per} is spent ({tokens:,} so far)"
        return None


class Meter:
    """Turns what one turn costs into charges.

    For a confined agent, the gateway gives the cost of each request. For any other, there are only the agent's own
    reports, and agents report tokens only when a turn ends, which a looping turn never does. But they do report the
    size of their context, and each tool call follows a request of about that size. So each tool call is charged as an
    estimate, which the real figures later replace.
    """

    def __init__(
        self,
        session: SessionRow,
        turn: TurnRow | None,
        principal: Principal,
        ledger: Ledger,
        table: SessionTable,
        tasks: Tasks,
    ) -> None:
        self.principal = principal
        self.reservation = Reservation(
            principal, ledger.budgets_of(principal), session.id, *((turn.position, turn.prompt) if turn else ())
        )
        self.is_metered = False
        self.estimated_usd = 0.0
        """The estimated cost of the turn since its agent last reported one."""
        self.unstored: list[Metered] = []
        self._usd_a_token = 0.0
        self._model: str | None = None
        self._largest_request_usd = -1.0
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

    async def begin(self, model: str | None, *, is_metered: bool) -> None:
        """Starts metering. Estimated tokens will be priced as cached input, which most of them are."""
        self.is_metered, self._model = is_metered, model
        if not is_metered and any(budget.usd is not None for budget in self.reservation.budgets.values()):
            from spwn.gateway.prices import cached_token_usd

            self._usd_a_token = await cached_token_usd(model)

    def add(self, metered: Metered) -> None:
        async def store() -> None:
            try:
                await self._charge(usd=metered.usd, model=metered.model, **amounts)
            finally:
                self.unstored.remove(metered)

        amounts = self._count(metered.tokens, is_whole=True)
        self._count_usd(metered.usd)
        # The turn is reported under its main model, and not under one that only wrote a title.
        if metered.usd > self._largest_request_usd:
            self._model, self._largest_request_usd = metered.model, metered.usd
        self.unstored.append(metered)
        self._tasks.start(store())

    def read(self, update: Update) -> None:
        if self.is_metered:
            return
        if update.kind == "usage_update":
            self._context_tokens, self._is_request_counted = update.used or 0, False
        # A subagent's context is not reported, so it is taken to be as large as its parent's.
        is_uncounted = update.is_a_subagents or not self._is_request_counted
        if update.status in ("completed", "failed") and self._context_tokens and is_uncounted:
            self._is_request_counted = self._is_request_counted or not update.is_a_subagents
            self._estimated += self._context_tokens
            if not self._usd:  # an agent that reports its cost as it goes needs no estimate of it
                self.estimated_usd += self._context_tokens * self._usd_a_token
            self._tasks.start(self._charge(estimate=self._context_tokens))
        if (total_tokens := update.conversation_tokens) is not None:
            counted, self._session.conversation_tokens = self._session.conversation_tokens, total_tokens
            if counted is not None and total_tokens > counted:
                self._tasks.start(self._charge(**self._count(total_tokens - counted, is_whole=True)))
        if update.cost and update.cost.currency == "USD":
            self.estimated_usd = 0
            total, before = update.cost.amount, self._session.conversation_usd
            usd = total - before if total >= before else total  # some agents count from zero after a load
            self._session.conversation_usd = total
            self._count_usd(usd)
            self._tasks.start(self._charge(usd=usd))

    async def close(self, reply: Reply) -> None:
        """Charges the tokens that the reply reports, beyond any that have been reported already."""
        is_unpriced = (
            bool(self._turn and self._turn.usd is None) and not self.is_metered and reply.stop_reason == "end_turn"
        )
        # An interrupted turn's report can leave out what was spent before the last request.
        ran_to_its_end = self.reservation.ran_to_its_end = reply.stop_reason != "cancelled"
        amounts: dict[str, float] = {}
        if reply.tokens is not None and not self.is_metered:
            amounts |= self._count(max(reply.tokens - self._tokens, 0), is_whole=ran_to_its_end)
        if ran_to_its_end:
            amounts |= {"turn_usd": self._usd, "turn_tokens": self._tokens or self._estimated}
        await self._charge(**amounts, unpriced=is_unpriced, ends_turn=True)

    def _count(self, tokens: int, *, is_whole: bool) -> dict[str, int]:
        """Adds tokens to the turn's total, and returns the amounts of a charge that replaces the estimates
        with them.
        """
        replaced = self._estimated if is_whole else min(self._estimated, tokens)
        self._estimated, self._tokens = self._estimated - replaced, self._tokens + tokens
        if self._turn:
            self._turn.tokens = (self._turn.tokens or 0) + tokens
        return {"tokens": tokens, "estimate": -replaced}

    def _count_usd(self, usd: float) -> None:
        self._usd += usd
        if self._turn:
            self._turn.usd = round((self._turn.usd or 0) + usd, 9)

    async def _charge(self, **amounts: Any) -> None:
        """Records a charge. `amounts` are fields of `Charge`, such as `usd` and `tokens`."""
        saved = (
            self._table.save(self._session, self._turn)
            if self._turn and (amounts.get("usd") or amounts.get("tokens"))
            else None
        )
        charge = Charge(
            project=self.principal.payers[0].project,
            workflow=self.principal.workflow,
            run=self.principal.run,
            agent=self._session.agent,
            at=now_ms(),
            **{"model": self._model, **amounts},
        )
        try:
            await self._ledger.record(charge, self.reservation)
        finally:
            if saved:
                await saved


def counts_only_usd(budgets: Mapping[Account, Budget]) -> bool:
    return any(budget.tokens is None for budget in budgets.values())


def unpriced(agent: str, budgets: Mapping[Account, Budget]) -> SpwnError:
    is_the_machines = all(account.is_the_machines for account, budget in budgets.items() if budget.tokens is None)
    setting = "tokens under [budget] in config.toml" if is_the_machines else "meta.budget.tokens"
    return SpwnError("budget", f"{agent} reports no cost, so a budget in usd cannot hold it: set {setting} too")
