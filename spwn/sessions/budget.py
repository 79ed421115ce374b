"""Records what turns cost, and holds runs to their budgets. The totals are in the store, so they survive a restart."""

import contextlib
from collections.abc import Callable, Mapping

from spwn.core.budgets import Budget, Period
from spwn.core.config import Settings
from spwn.core.errors import SpwnError
from spwn.core.waiting import Tasks
from spwn.sessions import budget_notices
from spwn.sessions.agent_catalog import AgentCatalog
from spwn.sessions.meter import Meter
from spwn.sessions.principal import Account, Principal
from spwn.sessions.reservations import Reservation, Reservations
from spwn.store import Store
from spwn.store.sessions import SessionRow, TurnRow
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

    def admit_request(self, session: SessionRow, principal: Principal) -> Meter:
        """Returns a meter for a model request that is made between turns, or raises if a budget is spent."""
        if refusal := self.overspent(principal, with_unstored=True):
            raise refusal
        return self.meter(session, None, principal)

    def meter(self, session: SessionRow, turn: TurnRow | None, principal: Principal) -> Meter:
        return Meter(session, turn, principal, self.budgets_of(principal), self.record, self._sessions, self._tasks)

    async def record(self, charge: Charge, reservation: Reservation) -> None:
        """Stores a charge, and then ends each live turn whose budget it has used up."""
        payers = reservation.principal.payers
        shares = [
            charge.model_copy(update={"project": project, "workflow": workflow, "run": run, "descendant": charge.run})
            for project, workflow, run, _ in payers[1:]
        ]
        try:
            await self._spending.add(charge, *shares)
        finally:  # a charge counts even while a full disk keeps it out of the store
            reservation.usd += charge.usd or 0
            reservation.tokens += (charge.tokens or 0) + charge.estimate
            self._end_overspent_turns(reservation)
            self.reservations.admit()
        for account, budget in self.budgets_of(reservation.principal).items():
            with contextlib.suppress(SpwnError):  # the next charge tries again
                await budget_notices.tell_if_due(
                    self._inbox, reservation.principal, account, budget, self.spent(account)
                )

    def _end_overspent_turns(self, reservation: Reservation) -> None:
        """Ends the live turns that share a spent budget with the turn that has just been charged.

        If the gateway meters that turn itself, it is ended only at its next request, since it may make none.
        """
        workflows = {payer.workflow for payer in reservation.principal.payers}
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


def counts_only_usd(budgets: Mapping[Account, Budget]) -> bool:
    return any(budget.tokens is None for budget in budgets.values())


def unpriced(agent: str, budgets: Mapping[Account, Budget]) -> SpwnError:
    is_the_machines = all(account.is_the_machines for account, budget in budgets.items() if budget.tokens is None)
    setting = "tokens under [budget] in config.toml" if is_the_machines else "meta.budget.tokens"
    return SpwnError("budget", f"{agent} reports no cost, so a budget in usd cannot hold it: set {setting} too")
