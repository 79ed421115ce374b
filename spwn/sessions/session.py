"""One session: prompts go in, turns come out, one at a time and in order."""

import uuid
from pathlib import Path
from typing import Literal

from spwn.agents.protocol import Reply, Request, Update
from spwn.agents.requests import Answer, interpret
from spwn.errors import SpwnError
from spwn.git.commits import commit_all
from spwn.sessions import screen
from spwn.sessions.conversation import Conversation
from spwn.sessions.exchange import Exchange
from spwn.sessions.facilities import Facilities
from spwn.sessions.recovery import words_to_resume
from spwn.sessions.sponsor import Sponsor
from spwn.sessions.transcript import Transcript
from spwn.store.sessions import SessionRow, TurnRow
from spwn.waiting import Signal, to_the_end

Status = Literal["thinking", "blockedPermission", "blockedQuestion", "done", "error", "idle"]

_CUT_SHORT = {
    "max_tokens": "its reply reached the model's limit on tokens",
    "max_turn_requests": "it reached its limit on model requests for one turn",
    "refusal": "the model refused to go on",
}


class Session:
    def __init__(self, row: SessionRow, sponsor: Sponsor, shared: Facilities) -> None:
        self.row = row
        self.sponsor = sponsor
        self.changed = Signal()
        self.conversation = Conversation(row, shared, self._on_update, self._ask)
        self.transcript = Transcript(row.id, shared.table, shared.tasks, lambda text: self.sponsor.env.mask(text))
        self._shared = shared
        self._queue = shared.table.unended_turns(row.id)
        self.last_turn = self._queue[-1] if self._queue else shared.table.last_turn(row.id)
        self.working = False
        self.closing = False
        """It is being deleted. Its row says so only once its work has been saved."""
        self._exchange: Exchange | None = None

    @property
    def is_open(self) -> bool:
        return self.row.phase == "open" and not self.closing

    @property
    def request(self) -> Request | None:
        return self._exchange.request if self._exchange else None

    @property
    def status(self) -> Status:
        if self.request:
            return "blockedPermission" if self.request.kind == "permission" else "blockedQuestion"
        if self.working:
            return "thinking"
        return status_after(self.last_turn) if self.last_turn and not self._queue else "idle"

    @property
    def awaiting_turn(self) -> bool:
        return self.last_turn is not None and not self.last_turn.collected

    async def screen(self) -> str:
        messages = await self.transcript.read(last=screen.MESSAGES)
        return screen.render(messages, self.request)

    async def add_to_draft(self, text: str) -> None:
        self.require_open()
        self.row.draft += text
        await self._shared.table.save(self.row)

    async def send(self, text: str) -> TurnRow:
        """Queues a turn. It is on disk when this returns, and then runs whatever becomes of the caller."""
        self.require_open()
        if not Path(self.row.cwd).is_dir():
            raise SpwnError("not-found", f"session {self.row.id} can take no prompt: its folder {self.row.cwd} is gone")
        if not (prompt := self.row.draft + text).strip():
            raise SpwnError("invalid", "the prompt is empty")
        position = self.last_turn.position + 1 if self.last_turn else 0
        turn = TurnRow(
            id=str(uuid.uuid4()), session=self.row.id, position=position, run=self.sponsor.run, prompt=prompt
        )
        before, self.last_turn, self.row.draft = self.last_turn, turn, ""
        self._queue.append(turn)
        await to_the_end(self._store_and_start(turn, before))
        return turn

    def carry_on(self) -> None:
        """Starts on the queue, which after a restart holds the turns that were cut off."""
        if self._queue and not self.working and self.is_open:
            self.working = True
            self._shared.tasks.start(self._work())
            self._notify()

    async def wait_for(self, turn: TurnRow | None = None) -> TurnRow | Request:
        """Waits until a turn has ended, or the agent needs an answer. By default, the turn of the latest prompt."""
        self.carry_on()
        if turn is None and not self.awaiting_turn:
            self.sponsor.log("warn", f"session {self.row.id} has no prompt to answer; waiting for someone to send one")
            await self.changed.until(lambda: self.awaiting_turn or not self.is_open)
        turn = turn or self.last_turn
        while True:
            self.require_open()
            assert turn
            if turn not in self._queue:
                break
            if self.request:
                return self.request
            await self.changed.changed()
        turn.collected = True
        await self._shared.table.save(self.row, turn)
        if turn.error:
            raise SpwnError.from_json(turn.error)
        return turn

    async def wait_for_status(self, wanted: list[Status]) -> Status:
        self.carry_on()
        await self.changed.until(lambda: self.status in wanted or not self.is_open)
        self.require_open()
        return self.status

    def answer(self, words: str) -> None:
        if not (self._exchange and self.request):
            raise SpwnError("invalid", f"session {self.row.id} is not waiting for an answer: it is {self.status}")
        self._exchange.answer(interpret(self.request, words))

    async def interrupt(self, *, at_once: bool = False) -> None:
        """Ends the turn under way and drops those behind it. What the agent has written is committed."""
        dropped = list(self._queue)
        for turn in dropped:
            turn.interrupted = turn.interrupted or turn.phase != "answered"
        if self._exchange:
            await self._exchange.interrupt(at_once=at_once)
        self.carry_on()
        await self.changed.until(lambda: not self.working or not any(turn in self._queue for turn in dropped))

    def require_open(self) -> None:
        if not self.is_open:
            why = "is not ready yet" if self.row.phase == "creating" else "has been deleted"
            raise SpwnError("not-found", f"session {self.row.id} {why}")

    async def _store_and_start(self, turn: TurnRow, before: TurnRow | None) -> None:
        try:
            await self._shared.table.save(self.row, turn)
        except SpwnError:
            self._queue.remove(turn)
            self.last_turn = before
            raise
        self.carry_on()

    async def _work(self) -> None:
        try:
            while self._queue:
                await self._take(self._queue[0])
                self._queue.pop(0)
                self.changed.notify()
        finally:
            self.working = False
            self.conversation.rest()
            self._notify()

    async def _take(self, turn: TurnRow) -> None:
        try:
            if turn.phase != "answered" and not turn.interrupted:
                await self._hear_out(turn)
            if turn.phase != "queued" and self.is_open:
                await self._commit(turn)
        except Exception as error:
            failure = SpwnError.of(error)
            turn.error = {**failure.to_json(), "message": self.sponsor.env.mask(failure.message)}
        turn.phase = "ended"
        try:
            await self._shared.table.save(self.row, turn)
        except SpwnError as error:
            turn.error = error.to_json()

    async def _hear_out(self, turn: TurnRow) -> None:
        self._exchange = Exchange(self.conversation, self._shared, self._notify)
        reply: Reply | None = None
        try:
            reply = await self._exchange.run(self.sponsor, lambda history: self._compose(turn, history))
        finally:
            self._exchange = None
            turn.text = self.transcript.take_reply() if turn.phase == "sent" else None
            agent = self.conversation.agent
            if agent and agent.can_load and (reply is None or turn.interrupted):
                await self.conversation.close()  # a cancelled command can outlive the turn, and a new login needs it
            await self.transcript.save()
        if reply.usage and reply.usage.total_tokens is not None:
            turn.tokens = (turn.tokens or 0) + reply.usage.total_tokens
        if reply.stop_reason in _CUT_SHORT:
            raise SpwnError("agent-error", f"the agent did not finish: {_CUT_SHORT[reply.stop_reason]}")
        turn.interrupted = reply.stop_reason == "cancelled"
        if turn.phase == "sent":
            turn.phase = "answered"
            await self._shared.table.save(self.row, turn)

    async def _compose(self, turn: TurnRow, history: list[Update] | None) -> str:
        text = turn.prompt
        if turn.phase == "sent":
            text = words_to_resume(turn.prompt, self._shared.table.times_answered(turn), history)
        self.transcript.model = self.conversation.agent.model if self.conversation.agent else None
        self.transcript.add_prompt(text, turn.id if turn.phase == "queued" else None)
        await self.transcript.save()
        turn.phase = "sent"
        await self._shared.table.save(self.row, turn)
        return text

    async def _commit(self, turn: TurnRow) -> None:
        if not (branch := self.row.branch):
            return
        git = self._shared.git(self.sponsor).in_worktree(Path(self.row.cwd))
        message = f"{' '.join(self.row.title.split())[:72]}\n\nTurn {turn.position + 1} of spwn session {self.row.id}."
        try:
            made = await commit_all(git, branch, message, sign=self._shared.settings.current.sign_commits)
        except SpwnError as error:
            raise SpwnError(
                "commit-failed", f"the turn's work is in {self.row.cwd}, but not committed: {error}"
            ) from None
        turn.commit_id, turn.held_back = made
        if made.held_back:
            self.sponsor.log("warn", f"session {self.row.id}: left out of the commit: {', '.join(made.held_back)}")

    def _on_update(self, update: Update) -> None:
        self.transcript.add(update)
        if self._exchange:
            self._exchange.heard()
        turn = self._queue[0] if self._queue else self.last_turn
        if turn and update.cost and update.cost.currency == "USD":
            total, before = update.cost.amount, self.row.conversation_usd
            turn.usd = round((turn.usd or 0) + (total - before if total >= before else total), 9)
            self.row.conversation_usd = total
            self._shared.tasks.start(self._save(turn))

    async def _save(self, turn: TurnRow) -> None:
        if self.is_open:
            await self._shared.table.save(self.row, turn)

    async def _ask(self, request: Request) -> Answer:
        if self.row.headless or not self._exchange:
            return interpret(request, "deny")
        request.title = self.sponsor.env.mask(request.title)
        return await self._exchange.ask(request)

    def _notify(self) -> None:
        self.changed.notify()
        self._shared.activity.notify()


def status_after(turn: TurnRow) -> Status:
    return "error" if turn.error else "idle" if turn.interrupted else "done"
