"""One session: prompts go in, turns come out, one at a time and in order."""

import asyncio
import uuid
from pathlib import Path
from typing import Any, Literal

from spwn.agents.protocol import Request, Update
from spwn.agents.requests import Answer, interpret
from spwn.core.errors import SpwnError
from spwn.core.waiting import Signal, shielded
from spwn.git import conflicts
from spwn.sessions.desk import Desk
from spwn.sessions.exchange import Exchange
from spwn.sessions.facilities import Facilities
from spwn.sessions.principal import Principal
from spwn.sessions.turn import Turn
from spwn.store.sessions import SessionRow, TurnRow

Status = Literal["thinking", "blockedPermission", "blockedQuestion", "done", "error", "idle"]


class Session:
    def __init__(self, row: SessionRow, principal: Principal, shared: Facilities) -> None:
        self.row = row
        self.changed = Signal()
        self.desk = Desk(row, principal, shared, self._hear, self._ask, self._notify)
        self.floor = asyncio.Lock()
        """Held by whoever has the worktree: a turn, or a person who has attached."""
        self.working = False
        self._shared = shared
        self._queue: dict[str, tuple[TurnRow, Principal | None]] = {
            turn.id: (turn, None) for turn in shared.table.unended_turns(row.id)
        }
        last = shared.table.last_turn(row.id)
        self.last_turn = last and self._live(last)
        self._turn: Turn | None = None
        self._told_status = self.status
        self._told_request: Request | None = None
        self.inbox_item: str | None = None

    @property
    def exchange(self) -> Exchange | None:
        return self._turn.exchange if self._turn and self.working else None

    @property
    def request(self) -> Request | None:
        return self.exchange.request if self.exchange else None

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

    @property
    def mid_turn(self) -> bool:
        """A turn is queued or under way, or was cut off by a restart and has yet to be carried on."""
        return bool(self._queue)

    @property
    def queued(self) -> int:
        """The prompts behind the turn that is under way."""
        return max(len(self._queue) - 1, 0)

    def works_for(self, principal: Principal) -> bool:
        return self.working and self.desk.principal is principal

    async def add_to_draft(self, text: str) -> None:
        self.require_open()
        self.row.draft += text
        await self._shared.table.save(self.row)

    async def send(
        self, text: str, key: str | None = None, checks: dict[str, Any] | None = None, *, was_cut_off: bool = False
    ) -> TurnRow:
        """Queues a turn. It is on disk when this returns, and then runs whatever becomes of the caller.

        If it `was_cut_off`, the agent may have had the text, and is then only told to continue.
        """
        self.require_open()
        earlier = None if key is None else self._with_key(key)
        if earlier and not earlier.again:
            self.carry_on()
            return earlier
        if not Path(self.row.cwd).is_dir():
            raise SpwnError("not-found", f"session {self.row.id} can take no prompt: its folder {self.row.cwd} is gone")
        if not (prompt := self.row.draft + text).strip():
            raise SpwnError("invalid", "the prompt is empty")
        principal, before = self.desk.principal, self.last_turn
        self._shared.admit(principal, self.row.agent)
        if principal.workflow and principal.workflow == self.row.workflow:
            self.row.run = principal.run
        if not conflicts.merge_head(Path(self.row.cwd)):  # resolving a conflict is part of landing, not new work
            self.row.ready = False
        position = before.position + 1 if before else 0
        turn = TurnRow(id=str(uuid.uuid4()), session=self.row.id, position=position, key=key, prompt=prompt)
        turn.checks, turn.run, turn.phase = checks, principal.run, "sent" if was_cut_off else "queued"
        if earlier:
            _take_over(turn, earlier)
        self.last_turn, self.row.draft, self._queue[turn.id] = turn, "", (turn, principal)
        await shielded(self._store_and_start(turn, before, earlier))
        return turn

    async def mark_ready(self) -> None:
        self.require_open()
        self.row.ready = True
        await self._shared.table.save(self.row)
        self.desk.herald.emit("marked-ready")

    def carry_on(self) -> None:
        """Starts on the queue, which after a restart holds the turns that were cut off."""
        if self._queue and not self.working and self.desk.is_open:
            self.working = True
            self._shared.tasks.start(self._work())
            self._notify()

    async def wait_for(self, turn: TurnRow | None = None) -> TurnRow | Request:
        """Waits until a turn has ended, or the agent needs an answer. By default, the turn of the latest prompt."""
        self.carry_on()
        if turn is None and not self.awaiting_turn:
            note = "has no prompt to answer; waiting for someone to send one"
            self.desk.principal.log("warn", f"session {self.row.id[:8]} {note}")
            await self.changed.until(lambda: self.awaiting_turn or not self.desk.is_open)
        self.require_open()
        awaited = turn or self.last_turn
        assert awaited
        await self.changed.until(lambda: awaited.id not in self._queue or self.request or not self.desk.is_open)
        self.require_open()
        if awaited.id in self._queue and self.request:
            return self.request
        awaited.collected = True
        await self._shared.table.save(self.row, awaited)
        if awaited.error:
            raise SpwnError.from_json(awaited.error)
        return awaited

    async def wait_for_status(self, wanted: list[Status]) -> Status:
        self.carry_on()
        await self.changed.until(lambda: self.status in wanted or not self.desk.is_open)
        self.require_open()
        return self.status

    def answer(self, words: str) -> None:
        if not (self.exchange and self.request):
            raise SpwnError("invalid", f"session {self.row.id} is not waiting for an answer: it is {self.status}")
        self.exchange.answer(interpret(self.request, words))

    async def interrupt(self, *, at_once: bool = False) -> None:
        """Ends the turn under way and drops those behind it. What the agent has written is committed."""
        dropped = list(self._queue)
        for turn, _ in self._queue.values():
            turn.interrupted = turn.interrupted or turn.phase in ("queued", "sent") or turn.checks is not None
        if self._turn and self.working:
            self._turn.interrupt(at_once=at_once)
        self.carry_on()
        await self.changed.until(lambda: not self.working or not self._queue.keys() & dropped)

    def require_open(self) -> None:
        if not self.desk.is_open:
            why = "is not ready yet" if self.row.phase == "creating" else "has been deleted"
            raise SpwnError("not-found", f"session {self.row.id} {why}")

    def _with_key(self, key: str) -> TurnRow | None:
        queued = next((turn for turn, _ in self._queue.values() if turn.key == key), None)
        turn = queued or self._shared.table.turn_with_key(self.row.id, key)
        return self.last_turn if turn and self.last_turn and turn.id == self.last_turn.id else turn

    def _live(self, stored: TurnRow) -> TurnRow:
        return self._queue[stored.id][0] if stored.id in self._queue else stored

    async def _store_and_start(self, turn: TurnRow, before: TurnRow | None, replaced: TurnRow | None) -> None:
        try:
            await self._shared.table.save(self.row, *filter(None, (replaced, turn)))
        except SpwnError:
            del self._queue[turn.id]
            self.last_turn = before
            raise
        self.carry_on()
        self.changed.notify()

    async def _work(self) -> None:
        try:
            while self._queue:
                row, principal = next(iter(self._queue.values()))
                async with self.floor:
                    self._turn = Turn(row, self.desk, principal or self.desk.principal)
                    await self._turn.take()
                if row.phase != "ended":  # its run was stopped before it had been checked
                    self._queue[row.id] = row, None
                    if self.desk.principal is self._turn.principal and not row.interrupted:
                        return
                    continue
                del self._queue[row.id]
                self.working = bool(self._queue)
                self._notify()
                if not row.error and self.desk.is_open:
                    self.desk.herald.emit("session-turn", row.id)
        finally:
            self.working = False
            self.desk.conversation.rest()
            self._notify()

    def _hear(self, update: Update) -> None:
        if self.desk.transcript.add(update):
            self.changed.notify()
        if self._turn:
            self._turn.hear(update)

    async def _ask(self, request: Request) -> Answer:
        request.title = self.desk.mask(request.title)
        if self.row.headless or not self.exchange:
            self.desk.principal.log("warn", f"session {self.row.id[:8]} has nobody to ask, so refused: {request.title}")
            return interpret(request, "deny")
        return await self.exchange.ask(request)

    def _notify(self) -> None:
        self.changed.notify()
        self._shared.activity.notify()
        self._shared.changes.note("sessions", f"session:{self.row.id}", f"run:{self.row.run}")
        if self.request is not self._told_request:
            self._told_request = self.request
            self.inbox_item = self.desk.herald.show_in_inbox(self.request, instead_of=self.inbox_item)
        if self.status != self._told_status:
            self._told_status = self.status
            self._shared.happenings.emit(self.row.project, "status", {"terminalId": self.row.id, "status": self.status})


def _take_over(turn: TurnRow, earlier: TurnRow) -> None:
    """From a turn with the same key that failed, so that what was paid for then is not paid for again."""
    earlier.key = None
    if earlier.again in ("resume", "check"):
        turn.prompt, turn.phase = earlier.prompt, "sent" if earlier.again == "resume" else "answered"
        turn.text, turn.commit_id = earlier.text, earlier.commit_id
    if turn.checks and earlier.checks:
        turn.checks |= {name: earlier.checks[name] for name in ("baselines", "answer") if name in earlier.checks}


def status_after(turn: TurnRow) -> Status:
    return "error" if turn.error else "idle" if turn.interrupted else "done"
