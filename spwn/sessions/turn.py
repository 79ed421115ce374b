"""One turn, from its prompt to its commit and hooks. Each phase is stored, so any server can take it from there."""

import asyncio
from pathlib import Path

from spwn.agents.protocol import Reply, Update
from spwn.core.errors import SpwnError
from spwn.core.waiting import now_ms
from spwn.sessions import ledger
from spwn.sessions.desk import FAULTS_OF_THE_DISK, Desk
from spwn.sessions.exchange import Exchange
from spwn.sessions.meter import Meter
from spwn.sessions.principal import Principal
from spwn.sessions.recovery import words_to_resume
from spwn.store.sessions import TurnRow

_CUT_SHORT = {
    "max_tokens": "its reply reached the model's limit on tokens",
    "max_turn_requests": "it reached its limit on model requests for one turn",
    "refusal": "the model refused to go on",
}
_WORTH_TAKING_UP_AGAIN = ("usage-limit", "agent-login", "agent-missing", "budget")


class Turn:
    _has_own_result: bool

    def __init__(self, row: TurnRow, desk: Desk, principal: Principal) -> None:
        self.row = row
        self.principal = principal
        self.halted: asyncio.Future[None] = asyncio.Future()
        self._desk = desk
        self._shared = desk.shared
        self._begin_exchange()

    async def take(self) -> None:
        """Never raises: a failure is put on the row. Only a checked turn can be left with its phase not `ended`."""
        row = self.row
        row.started_at = row.started_at or now_ms()
        try:
            if row.checks is None:
                await self.hear_and_wrap_up()
            else:
                from spwn.sessions.checking import Checking

                if not await Checking(self, self._desk).see_through():
                    return
        except Exception as error:
            failure = SpwnError.of(error)
            row.error = {**failure.to_json(), "message": self._desk.mask(failure.message)}
        row.phase, row.ended_at = "ended", now_ms()
        try:
            await self.save()
        except Exception as error:
            if not row.error:
                row.error, row.again = SpwnError.of(error).to_json(), None if row.interrupted else "check"

    async def hear_and_wrap_up(self) -> None:
        """Once for a plain turn. For a checked one, again for each correction."""
        row, was_sent, was_answered = self.row, self.row.phase == "sent", self.row.phase == "answered"
        self._begin_exchange()
        try:
            if not was_answered and not row.interrupted:
                await self._hear_out()
            if row.phase != "queued" and self._desk.is_open:
                await self.wrap_up(look_back=was_answered)
            if self._refusal:
                raise self._refusal
        except Exception as error:
            failure = SpwnError.of(error)
            was_cut_short = failure.code in _WORTH_TAKING_UP_AGAIN and (row.interrupted or row.phase == "sent")
            if failure.code in FAULTS_OF_THE_DISK and row.phase != "queued":
                row.again = "check" if row.phase == "answered" else "resume"
            elif row.phase == "queued" or was_cut_short:
                row.again = "resume" if was_sent or self.exchange.has_worked else "send"
            raise failure from None

    async def wrap_up(self, *, look_back: bool = False) -> None:
        await self.commit(look_back=look_back)
        await self._desk.herald.run_hooks("session-turn", self.row.id)

    def interrupt(self, *, at_once: bool) -> None:
        self.exchange.interrupt(at_once=at_once)
        if not self.halted.done():
            self.halted.set_result(None)

    def hear(self, update: Update) -> None:
        """Updates go on arriving after the turn, when an agent's background work ends."""
        self.exchange.has_worked |= update.kind == "tool_call"
        self.exchange.heard()
        self._meter.read(update)
        if update.ends_background_work and not self._has_own_result:
            self._desk.transcript.take_reply()  # which was about an earlier prompt
        elif update.cost:
            self._has_own_result = True

    def _begin_exchange(self) -> None:
        self.exchange = Exchange(self._desk)
        self._meter = Meter(self._desk.row, self.row, self.principal, self._shared)
        self._refusal: SpwnError | None = None
        self._has_own_result = False

    async def _hear_out(self) -> None:
        row, desk = self.row, self._desk
        reply: Reply | None = None
        await desk.take_back_a_failed_sync(self.principal)
        if row.phase == "sent":  # only a load shows what the agent has had of it
            await desk.conversation.close()
        self._shared.ledger.live[self._refuse] = self._meter
        try:
            reply = await self.exchange.run(self.principal, self._compose)
        finally:
            del self._shared.ledger.live[self._refuse]
            row.text = desk.transcript.take_reply() if row.phase == "sent" else None
            agent = desk.conversation.agent
            if agent and agent.can_load and (reply is None or reply.stop_reason == "cancelled"):
                await desk.conversation.close()  # a cancelled command can outlive its turn, and a new login needs it
            await desk.transcript.save()
        row.interrupted = reply.stop_reason == "cancelled"
        if not row.interrupted:  # it finished before the budget could stop it
            self._refusal = None
        if row.phase == "sent":
            await self._meter.close(reply)
            self._judge(reply)
            row.phase = "answered"
            await self.save()

    def _judge(self, reply: Reply) -> None:
        if reply.stop_reason in _CUT_SHORT:
            raise SpwnError("agent-error", f"the agent did not finish: {_CUT_SHORT[reply.stop_reason]}")
        if self.row.usd is None and not self.row.interrupted and ledger.counts_only_usd(self.principal):
            self._refusal = ledger.unpriced(self._desk.row.agent)

    def _refuse(self, refusal: SpwnError) -> None:
        if not self._refusal:
            self._refusal = refusal
            self.exchange.interrupt()

    async def _compose(self, history: list[Update] | None) -> str:
        row, agent, transcript = self.row, self._desk.conversation.agent, self._desk.transcript
        assert agent
        self._shared.ledger.admit(self.principal, agent.agent)
        text = row.prompt
        if row.phase == "sent":
            text = words_to_resume(row.prompt, self._shared.table.times_answered(row), history)
        transcript.model, is_follow_up = agent.setup.model, len((row.checks or {}).get("attempts", [])) > 1
        transcript.add_prompt(text, row.id if row.phase == "queued" and not is_follow_up else None)
        await transcript.save()
        row.phase = "sent"
        await self.save()
        return text

    async def commit(self, *, look_back: bool = False) -> None:
        """With `look_back`, an earlier server may have made the commit already."""
        row, session = self.row, self._desk.row
        made = await self._desk.commit(self.principal, f"Turn {row.position + 1} ({row.id})")
        row.commit_id, row.held_back = made.commit or row.commit_id, made.held_back
        if look_back and session.branch and not row.commit_id:
            git = self._shared.git(self.principal).in_worktree(Path(session.cwd))
            found = await git("rev-list", "-1", "-F", f"--grep={row.id}", f"{session.base_commit}..HEAD")
            row.commit_id = found or None

    async def save(self) -> None:
        await self._shared.table.save(self._desk.row, self.row)
