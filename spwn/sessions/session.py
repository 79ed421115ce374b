"""One session's state and its queue of turns: prompts go in, and turns come out, one at a time and in order."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from typing import Any

from spwn.agents.protocol import Request, Update
from spwn.agents.requests import Answer, interpret, typed_in
from spwn.core.errors import SpwnError
from spwn.core.waiting import Signal, Tasks, shielded
from spwn.gateway.access import Charge, Metered
from spwn.sessions.agent import SessionAgent
from spwn.sessions.budget import Ledger
from spwn.sessions.events import SessionStatus
from spwn.sessions.exchange import Exchange
from spwn.sessions.keys import how_to_retry, take_over
from spwn.sessions.notifier import Notifier
from spwn.sessions.principal import Principal
from spwn.sessions.reporter import Reporter
from spwn.sessions.shelving import Shelving
from spwn.sessions.turn import Turn
from spwn.sessions.worktree import Worktree
from spwn.store.code import digest
from spwn.store.runs import RunStatus
from spwn.store.sessions import SessionRow, SessionTable, TurnRow
from spwn.store.variables import KeptVariables, key_of

FindSender = Callable[[TurnRow, Principal], Principal]
"""Returns the principal that sent a turn which an earlier server left. It is also given whoever resumes the turn."""


@dataclass
class _Queued:
    row: TurnRow
    sender: Principal | None
    """None for a turn that an earlier server left, until someone resumes it."""


class Session:
    def __init__(
        self,
        row: SessionRow,
        worktree: Worktree,
        agent: SessionAgent,
        shelving: Shelving,
        *,
        table: SessionTable,
        variables: KeptVariables,
        ledger: Ledger,
        notifier: Notifier,
        tasks: Tasks,
        find_sender: FindSender,
    ) -> None:
        self.row = row
        self.worktree = worktree
        self.agent = agent
        self.shelving = shelving
        self.changed = Signal()
        self.working = False
        """True while turns are being taken from the queue."""
        self.attached = False
        """True while a person has the conversation open in the agent's own command line."""
        self.deleting = False
        """True while the session is being deleted. Its row says so only once its work has been saved."""
        self._table = table
        self._variables = variables
        self._ledger = ledger
        self._notifier = notifier
        self._tasks = tasks
        self._find_sender = find_sender
        self._queue = {turn.id: _Queued(turn, None) for turn in table.unended_turns(row.id)}
        last = table.last_turn(row.id)
        self.last_turn = self._queue[last.id].row if last and last.id in self._queue else last
        self._turn: Turn | None = None
        self._waiter_stopped: asyncio.Future[None] | None = None
        """The `stopped` of whoever last sent a prompt or waited for one."""
        self.reporter = Reporter(row, notifier, self.status)
        agent.on_update, agent.ask, agent.on_request = self._on_update, self._ask, self._on_request
        agent.toolbox.turn = lambda: self._turn if self.working else None

    @property
    def is_open(self) -> bool:
        return self.row.phase == "open" and not self.deleting

    @property
    def has_a_folder(self) -> bool:
        """True if the worktree exists, or is shelved and so will be made again on use."""
        return self.worktree.exists or self.shelving.is_shelved

    @property
    def exchange(self) -> Exchange | None:
        return self._turn.exchange if self._turn and self.working else None

    @property
    def request(self) -> Request | None:
        """The request that the agent is blocked on."""
        return self.exchange.request if self.exchange else None

    @property
    def status(self) -> SessionStatus:
        if self.request:
            return "blockedPermission" if self.request.kind == "permission" else "blockedQuestion"
        if self.working:
            return "thinking"
        if not self.last_turn or self._queue:
            return "idle"
        return "error" if self.last_turn.error else "idle" if self.last_turn.interrupted else "done"

    @property
    def run_status(self) -> RunStatus | None:
        return self._table.run_status(self.row)

    @property
    def last_answered(self) -> TurnRow | None:
        return self._table.last_answered(self.row.id)

    @property
    def awaiting_turn(self) -> bool:
        return self.last_turn is not None and not self.last_turn.collected

    @property
    def mid_turn(self) -> bool:
        """True if a turn is queued or under way, or was cut off by a restart and has yet to be carried on."""
        return bool(self._queue)

    @property
    def is_cut_off(self) -> bool:
        """True if a restart, or the stop of its run, has left a turn unfinished, and nobody has carried it on."""
        return self.mid_turn and not self.working

    @property
    def queued(self) -> list[str]:
        """The prompts behind the turn that is under way."""
        return [each.row.prompt for each in self._queue.values()][1:]

    def is_working_for(self, run: int) -> bool:
        return self.working and any(each.row.run == run for each in self._queue.values())

    def require_open(self) -> None:
        if not self.is_open:
            why = "is not ready yet" if self.row.phase == "creating" else "has been deleted"
            raise SpwnError("not-found", f"session {self.row.id} {why}")

    async def save(self) -> None:
        await self._table.save(self.row)

    def note_secrets(self, principal: Principal) -> None:
        """Makes every later commit hold back the principal's secrets, and those of the equipment."""
        self.worktree.screening.note_secrets(principal)
        if secrets := self.agent.kit.equipment.secrets:
            self.worktree.screening.note_secrets(replace(principal, env=principal.env.with_variables(secrets)))

    def drop_handlers(self, owner: object) -> None:
        self.agent.kit.drop(owner)

    async def add_to_draft(self, text: str) -> None:
        self.require_open()
        self.row.draft += text
        await self.save()

    async def send(
        self,
        principal: Principal,
        text: str,
        key: str | None = None,
        checks: dict[str, Any] | None = None,
        *,
        options: dict[str, Any] | None = None,
        was_cut_off: bool = False,
    ) -> TurnRow:
        """Queues a turn, which `principal` pays for. It is on disk when this returns, and runs without its caller.

        With `was_cut_off`, the agent may have had the text already, and is then only told to continue.
        """
        self.require_open()
        earlier = self.turn_with_key(key)
        again = earlier and how_to_retry(earlier, self.row, principal, text, self._table)
        if earlier and not again:
            self.carry_on(principal)
            return earlier
        if not self.has_a_folder:
            why = f"its folder {self.worktree.path} is gone"
            raise SpwnError("not-found", f"session {self.row.id} can take no prompt: {why}")
        if not (prompt := self.row.draft + text).strip():
            raise SpwnError("invalid", "the prompt is empty")
        self.agent.kit.equipment.require_fits((options or {}).get("permissionMode"))
        self._ledger.admit(principal, self.agent.id, is_confined=self.row.confine is not None)
        self.note_secrets(principal)
        if principal.workflow and principal.workflow == self.row.workflow:
            self.row.run = principal.run
        was = self.last_turn, self.row.draft, self.row.ready
        if not self.worktree.has_open_merge:  # resolving a conflict is part of landing, not new work
            self.row.ready = False
        before = self.last_turn
        position = before.position + 1 if before else 0
        turn = TurnRow(id=str(uuid.uuid4()), session=self.row.id, position=position, key=key, prompt=prompt)
        turn.checks, turn.run, turn.phase = checks, principal.run, "sent" if was_cut_off else "queued"
        turn.variables, turn.prompt_digest = key_of(principal.env.own), digest(text)
        turn.options, turn.is_command = options or {}, bool(options and options.get("command"))
        if earlier and again:
            take_over(turn, earlier, again)
        self.last_turn, self.row.draft, self._queue[turn.id] = turn, "", _Queued(turn, principal)
        await shielded(self._store_and_start(principal, turn, was, earlier))
        return turn

    def turn_with_key(self, key: str | None) -> TurnRow | None:
        if key is None:
            return None
        queued = next((each.row for each in self._queue.values() if each.row.key == key), None)
        turn = queued or self._table.turn_with_key(self.row.id, key)
        return self.last_turn if turn and self.last_turn and turn.id == self.last_turn.id else turn

    async def wait_for(self, principal: Principal, turn: TurnRow | None = None) -> TurnRow | Request:
        """Waits until a turn has ended, well or not, or the agent needs an answer. By default it is the latest turn."""
        self.carry_on(principal)
        if turn is None and not self.awaiting_turn:
            note = "has no prompt to answer; waiting for someone to send one"
            principal.log("warn", f"session {self.row.short_id} {note}")
            await self.changed.until(lambda: self.awaiting_turn or not self.is_open)
        self.require_open()
        awaited = turn or self.last_turn
        assert awaited
        await self.changed.until(lambda: awaited.id not in self._queue or self._blocks(principal) or not self.is_open)
        self.require_open()
        if awaited.id in self._queue and self.request:
            return self.request
        awaited.collected = True
        await self._table.save(self.row, awaited)
        return awaited

    async def wait_for_status(self, principal: Principal, wanted: list[SessionStatus]) -> SessionStatus:
        """Waits for one of the `wanted` statuses.

        An interrupted turn is resumed only if the waiter's workflow sent it.
        """
        senders = (each.sender or self._find_sender(each.row, principal) for each in self._queue.values())
        if any(sender.workflow == principal.workflow for sender in senders):
            self.carry_on(principal)
        await self.changed.until(lambda: self.status in wanted or not self.is_open)
        self.require_open()
        return self.status

    async def type_in(self, principal: Principal, text: str, options: dict[str, Any] | None = None) -> TurnRow:
        """Does what typing `text` and Enter would: it answers an open question, and is otherwise a prompt.

        Gives the turn that has been answered or queued.
        """
        turn, request, typed = self._turn, self.request, self.row.draft + text
        if not (turn and request and request.kind == "question" and typed.strip() and self._blocks(principal)):
            return await self.send(principal, text, options=options)
        self.row.draft = ""
        turn.exchange.answer(typed_in(request, typed))
        await self.save()
        return turn.row

    def answer(self, words: str) -> None:
        if not (self.exchange and self.request):
            raise SpwnError("invalid", f"session {self.row.id} is not waiting for an answer: it is {self.status}")
        self.exchange.answer(interpret(self.request, words))

    async def interrupt(self, principal: Principal, *, at_once: bool = False, only: str | None = None) -> None:
        """Ends the turn under way and drops those behind it. What the agent has written is committed.

        With `only`, it ends just the turn that has that key or ticket.
        """
        rows = [each.row for each in self._queue.values()]
        dropped = [row.id for row in rows if only is None or only in (row.key, row.options.get("ticket"))]
        for turn in (self._queue[name].row for name in dropped):
            turn.interrupted = turn.interrupted or turn.phase in ("queued", "sent") or turn.checks is not None
        if self._turn and self.working and self._turn.row.id in dropped:
            self._turn.interrupt(at_once=at_once)
        elif self.working and only is not None:  # a queued turn is skipped when its time comes
            await self._table.save(self.row, *(self._queue[name].row for name in dropped))
            return
        self.carry_on(principal)
        await self.changed.until(lambda: not self.working or not self._queue.keys() & dropped)

    async def mark_ready(self, consent_commit: str | None) -> None:
        """Marks the work as ready to land.

        If a person says so, `consent_commit` is the work that they have agreed to.
        """
        self.require_open()
        self.row.ready, self.row.consent_commit = True, consent_commit or self.row.consent_commit
        await self.save()
        self._notifier.emit("marked-ready", self.row)

    @contextlib.asynccontextmanager
    async def at_rest(self, principal: Principal) -> AsyncIterator[None]:
        """Waits for the turn under way and those behind it, and lets no other begin meanwhile."""
        self.carry_on(principal)
        await self.changed.until(lambda: not self.working)
        async with self.worktree.lock:
            self.require_open()
            await self.shelving.bring_back(principal)
            yield

    def _blocks(self, waiter: Principal) -> bool:
        """Returns whether `waiter` is the one to answer the agent's request. A workflow does not answer the inbox's."""
        return self.request is not None and (waiter.is_person or not self.request.is_for_a_person)

    async def _store_and_start(
        self, principal: Principal, turn: TurnRow, was: tuple[TurnRow | None, str, bool], replaced: TurnRow | None
    ) -> None:
        """Stores a turn and starts the queue. If storing fails, the last turn, draft and readiness go back to `was`."""
        try:
            async with self._variables.keeping(principal.env.own):
                await self._table.save(self.row, *filter(None, (replaced, turn)))
        except SpwnError:
            del self._queue[turn.id]
            self.last_turn, self.row.draft, self.row.ready = was
            raise
        self.carry_on(principal)
        self.changed.notify()

    def carry_on(self, waiter: Principal) -> None:
        """Starts on the queue, which after a restart holds the turns that were cut off."""
        self._waiter_stopped = waiter.stopped
        if self._queue and not self.working and self.is_open:
            if not all(queued.sender for queued in self._queue.values()):
                self._notifier.withdraw_cut_off(self.row)
            for queued in self._queue.values():
                queued.sender = queued.sender or self._find_sender(queued.row, waiter)
            self.working = True
            self._tasks.start(self._work())
            self._report_change()

    async def _work(self) -> None:
        try:
            while self._queue:
                queued = next(iter(self._queue.values()))
                async with self.worktree.lock:
                    self._turn = self._new_turn(queued)
                    await self._turn.run()
                if queued.row.phase == "ended":
                    self._dequeue(queued.row)
                elif self._waiter_stopped and self._waiter_stopped.done() and not queued.row.interrupted:
                    return  # the turn's run was stopped before its checks, and nobody else waits for it
        finally:
            self.working = False
            self.agent.mark_idle()
            self._report_change()

    def _new_turn(self, queued: _Queued) -> Turn:
        """Builds a queued turn. Its sender pays even if stopped, and the checks then go on while another run waits."""
        sender = queued.sender
        assert sender
        return Turn(
            queued.row,
            replace(sender, stopped=self._waiter_stopped) if sender.is_stopped else sender,
            session=self.row,
            agent=self.agent,
            worktree=self.worktree,
            shelving=self.shelving,
            ledger=self._ledger,
            table=self._table,
            is_wanted=lambda: self.is_open,
            on_change=self._report_change,
        )

    def _dequeue(self, turn: TurnRow) -> None:
        del self._queue[turn.id]
        self.working = bool(self._queue)
        self._report_change()
        self._variables.erase_if_unused(turn.variables)
        self._notifier.note_credit(self.row, turn)
        if not turn.error and self.is_open:
            self._notifier.emit("session-turn", self.row, turn.id)

    def _on_update(self, update: Update) -> None:
        if self.agent.transcript.add(update):
            self.changed.notify()
        if self._turn:
            self._turn.on_update(update)
        if update.current_mode_id:
            self._tasks.start(self.save())

    def _on_request(self, principal: Principal) -> Charge:
        """Admits a request to the model. One that comes between turns is paid for by whoever started the agent."""
        turn = self._turn if self._turn and (self.working or self._turn.principal.run == principal.run) else None
        meter = turn.admit_request() if turn and not self.attached else self._ledger.admit_request(self.row, principal)

        def charge(metered: Metered) -> None:
            meter.add(metered)
            if not metered.has_known_price:
                self._notifier.note_unknown_price(self.row.project, metered.model)

        return charge

    async def _ask(self, request: Request) -> Answer:
        return await self._turn.ask(request) if self._turn and self.working else interpret(request, "deny")

    def _report_change(self) -> None:
        self.changed.notify()
        self.reporter.report(self.status, self.request, self._turn.principal.run if self._turn else None)
