"""Turns one agent's reports on a turn into charges."""

from typing import Any

from spwn.agents.protocol import Reply, Update
from spwn.core.waiting import now_ms
from spwn.sessions.facilities import Facilities
from spwn.sessions.principal import Principal
from spwn.store.sessions import SessionRow, TurnRow
from spwn.store.spending import Charge


class Meter:
    """Agents report tokens only when a turn ends, which a looping one never does. But each tool call follows a request
    to the model, which cost about the size of the context, and that they do report. Budgets count those estimates.
    """

    def __init__(self, session: SessionRow, turn: TurnRow, principal: Principal, shared: Facilities) -> None:
        self._session = session
        self._turn = turn
        self.principal = principal
        self._shared = shared
        self._context = 0
        self._estimated = self.unpriced_tokens = 0

    def read(self, update: Update) -> None:
        if update.kind == "usage_update":
            self._context = update.used or 0
        if update.status in ("completed", "failed") and self._context:
            estimate, self._context = self._context, 0
            self._estimated += estimate
            self.unpriced_tokens += estimate
            self._shared.tasks.start(self._charge(estimate=estimate))
        if update.cost and update.cost.currency == "USD":
            self.unpriced_tokens = 0
            total, before = update.cost.amount, self._session.conversation_usd
            usd = total - before if total >= before else total  # some agents count from zero after a load
            self._turn.usd, self._session.conversation_usd = round((self._turn.usd or 0) + usd, 9), total
            self._shared.tasks.start(self._charge(usd=usd))

    async def close(self, reply: Reply) -> None:
        tokens = reply.usage.total_tokens if reply.usage else None
        unpriced = self._turn.usd is None and reply.stop_reason == "end_turn"
        if tokens is not None:
            self._turn.tokens = (self._turn.tokens or 0) + tokens
        # An interrupted turn's report can leave out what was spent before the last request.
        is_whole = reply.stop_reason != "cancelled" and tokens is not None
        taken_back = self._estimated if is_whole else min(self._estimated, tokens or 0)
        await self._charge(tokens=tokens, estimate=-taken_back, unpriced=unpriced)

    async def _charge(self, **amounts: Any) -> None:
        principal = self.principal
        who: dict[str, Any] = {"project": principal.project.id, "workflow": principal.workflow, "run": principal.run}
        saved = self._shared.table.save(self._session, self._turn) if "usd" in amounts else None
        await self._shared.ledger.record(Charge(**who, agent=self._session.agent, at=now_ms(), **amounts))
        if saved:
            await saved
