"""Turns the reports of what a turn costs into charges, which `budget.py` records."""

from collections.abc import Awaitable, Callable
from typing import Any

from spwn.agents.protocol import Reply, Update
from spwn.core.budgets import Budget
from spwn.core.waiting import Tasks, now_ms
from spwn.gateway.access import Metered
from spwn.sessions.principal import Account, Principal
from spwn.sessions.reservations import Reservation
from spwn.store.sessions import SessionRow, SessionTable, TurnRow
from spwn.store.spending import Charge


class Meter:
    """Measures what one turn costs.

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
        budgets: dict[Account, Budget],
        record: Callable[[Charge, Reservation], Awaitable[None]],
        table: SessionTable,
        tasks: Tasks,
    ) -> None:
        self.principal = principal
        self.reservation = Reservation(principal, budgets, session.id, *((turn.position, turn.prompt) if turn else ()))
        self.is_metered = False
        self.estimated_usd = 0.0
        """The estimated cost of the turn since its agent last reported one."""
        self.unstored: list[Metered] = []
        self._usd_a_token = 0.0
        self._model: str | None = None
        self._largest_request_usd = -1.0
        self._session = session
        self._turn = turn
        self._record = record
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
            await self._record(charge, self.reservation)
        finally:
            if saved:
                await saved
