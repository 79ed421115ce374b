"""One turn, from its prompt to its commit and hooks.

Each phase is stored before its work begins, so a server that finds the turn unfinished knows what is left to do, and
the prompt is paid for once. `docs/architecture.md` has the diagram of the phases.
"""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from spwn.agents.prompts import BREAK
from spwn.agents.protocol import Prompt, Reply, Request, Update
from spwn.agents.requests import Answer, interpret, refuses
from spwn.core.errors import STORAGE_FAILURES, SpwnError
from spwn.core.waiting import again_if_its_machine_is_lost, now_ms
from spwn.sessions import attachments, budget
from spwn.sessions.agent import SessionAgent
from spwn.sessions.exchange import Exchange
from spwn.sessions.meter import Meter
from spwn.sessions.principal import Principal
from spwn.sessions.prompt_options import TurnOptions
from spwn.sessions.shelving import Shelving
from spwn.sessions.sites import Claim
from spwn.sessions.worktree import Worktree
from spwn.store.sessions import SessionRow, SessionTable, TurnRow

CARRY_ON = (
    "Your last turn was cut off. Continue with the request from where you stopped, "
    "without redoing what is done. If you had finished, give your final reply again."
)
_CUT_SHORT = {
    "max_tokens": "its reply reached the model's limit on tokens",
    "max_turn_requests": "it reached its limit on model requests for one turn",
    "refusal": "the model refused to go on",
}
_TEMPORARY_FAILURES = ("usage-limit", "agent-login", "agent-missing", "budget", "machine")


class Turn:
    """Runs one turn.

    `is_wanted` returns whether the session is still open. `on_change` is called when the agent becomes blocked or
    unblocked.
    """

    _has_own_result: bool
    _has_asked: bool
    _plan: str | None

    def __init__(
        self,
        row: TurnRow,
        principal: Principal,
        *,
        session: SessionRow,
        agent: SessionAgent,
        worktree: Worktree,
        shelving: Shelving,
        ledger: budget.Ledger,
        table: SessionTable,
        is_wanted: Callable[[], bool],
        on_change: Callable[[], None],
    ) -> None:
        self.row = row
        self.principal = principal
        self.interruption: asyncio.Future[None] = asyncio.Future()
        """Done once the turn has been interrupted."""
        self.has_lost_its_tools = False
        self.notes = 0
        """How many notes the agent has left in the inbox during this turn."""
        self._options = TurnOptions.model_validate(row.options)
        self._has_nobody_to_ask = session.headless or self._options.is_a_packets
        self._session = session
        self._agent = agent
        self._worktree = worktree
        self._shelving = shelving
        self._ledger = ledger
        self._table = table
        self._is_wanted = is_wanted
        self._on_change = on_change
        self._begin_exchange()

    async def run(self) -> None:
        """Runs the turn to its end. A failure is put on its row and not raised.

        A checked turn whose run has been stopped is the exception: it is left unended, for whoever next waits for it.
        """
        row = self.row
        row.started_at = row.started_at or now_ms()
        try:
            await self._bring_its_folder_back()
            if row.checks is None:
                await self.prompt_and_commit()
            else:
                from spwn.sessions.verification import Verification

                async with self._worktree.site.visit(self.principal, self._worktree.launcher) as visit:
                    if not await Verification(self, self._worktree, visit).run():
                        return
        except Exception as error:
            failure = SpwnError.of(error)
            row.error = {**failure.to_json(), "message": self.principal.env.mask(self._agent.mask(failure.message))}
            if failure.code in ("verify", "schema"):
                row.on_resume = "check"
            elif failure.details.get("reason") == "cannot-load":
                row.on_resume = "send"
        if self.has_lost_its_tools and self.principal.is_stopped and not (row.error or row.interrupted or row.checks):
            row.again = "resume"  # a reply made without the tools should not stand once the run is resumed
        row.phase, row.ended_at = "ended", now_ms()
        try:
            await self.save()
        except Exception as error:
            if not row.error:
                row.error, row.again = SpwnError.of(error).to_json(), None if row.interrupted else "check"

    async def _bring_its_folder_back(self) -> None:
        row = self.row
        try:
            await self._shelving.bring_back(self.principal)
        except SpwnError:
            row.again = "send" if row.phase == "queued" else "resume" if row.phase == "sent" else "check"
            raise

    async def prompt_and_commit(self) -> None:
        """Has the agent answer the row's prompt, and commits its work. A checked turn repeats this to correct it."""
        row, was_sent, was_answered = self.row, self.row.phase == "sent", self.row.phase == "answered"
        self._begin_exchange()
        try:
            if not was_answered and not row.interrupted:
                try:
                    await again_if_its_machine_is_lost(self._try_for_a_reply)
                finally:
                    self._ledger.reservations.release(self._meter.reservation)
            if row.phase != "queued" and self._is_wanted() and not self._options.is_a_packets:
                await self.commit_and_run_hooks(may_be_committed=was_answered)
            if self._refusal:
                raise self._refusal
        except Exception as error:
            failure = SpwnError.of(error)
            was_cut_short = failure.code in _TEMPORARY_FAILURES and (row.interrupted or row.phase == "sent")
            row.on_resume = "resume" if was_sent or self.exchange.has_worked else "send"
            if failure.code in STORAGE_FAILURES and row.phase != "queued":
                row.again = "check" if row.phase == "answered" else "resume"
            elif row.phase == "queued" or was_cut_short:
                row.again = row.on_resume
            raise failure from None

    async def commit_and_run_hooks(self, *, may_be_committed: bool = False) -> None:
        """Commits and runs `session-turn`. With `may_be_committed`, it also looks for a commit by an earlier server."""
        await self.commit()
        if may_be_committed and not self.row.commit_id:
            self.row.commit_id = await self._worktree.find_commit(self.principal, self.row.id)
        await self._worktree.run_hooks("session-turn", self.principal, self.row.id)

    async def commit(self) -> None:
        row = self.row
        reason, subject = f"Turn {row.position + 1} ({row.id})", self._options.commit_message
        made = await self._worktree.commit(self.principal, reason, screens_history=True, subject=subject)
        row.commit_id, row.held_back = made.commit or row.commit_id, made.held_back

    async def save(self) -> None:
        await self._table.save(self._session, self.row)

    def interrupt(self, *, at_once: bool) -> None:
        self.exchange.interrupt(at_once=at_once)
        if not self.interruption.done():
            self.interruption.set_result(None)

    def waiting(self) -> AbstractAsyncContextManager[None]:
        return self.exchange.waiting()

    async def ask(self, request: Request) -> Answer:
        """Gets the answer to the agent's request: from the policy, the workflow or a person, in that order."""
        if self._has_nobody_to_ask and request.plan and self._session.mode == "plan":
            self._plan = request.plan  # the plan is the result that was asked for
            return interpret(request, "deny")
        self._has_asked, verdict = True, "deny" if request.is_denied else await self._workflows_verdict(request)
        request = request.masked(self._agent.mask)
        if not verdict and self._has_nobody_to_ask and not request.is_for_a_person:
            verdict, said = "deny", f"has nobody to ask, so refused: {' '.join(request.in_full.split())[:500]}"
            self.principal.log("warn", f"session {self._session.short_id} {said}")
        self.exchange.was_refused_by_policy = verdict == "deny" and (
            request.is_denied or self._agent.kit.equipment.asks
        )
        answer = interpret(request, verdict) if verdict else await self.exchange.ask(request)
        if request.kind == "permission" and refuses(answer) and not self.interruption.done():
            self.note_refusal(request.title, request.command)
        return answer

    def note_refusal(self, title: str, command: str | None) -> None:
        mask = self._agent.mask
        self.row.refused = [*self.row.refused, {"title": mask(title), "command": command and mask(command)}]

    def admit_request(self) -> Meter:
        """Checks the budget before each request through the gateway. A refusal also ends the turn."""
        if refusal := self._ledger.overspent(self.principal, with_unstored=True):
            if self._meter in self._ledger.live:
                self._refuse(refusal)
            raise refusal
        return self._meter

    def on_update(self, update: Update) -> None:
        """Handles an update from the agent. Updates can arrive after the turn, when its background work ends."""
        self.exchange.has_worked |= update.kind == "tool_call"
        self.exchange.note_sign_of_life()
        self._meter.read(update)
        connection = self._agent.connection
        if update.current_mode_id and self._has_asked and not self._options.permission_mode:
            # An answer changed the mode, as approving a plan does. The next process needs that mode too.
            self._session.mode = update.current_mode_id
        if update.ran_a_command and connection and connection.setup.has_hook and not self._agent.toolbox.has_checked:
            why = "it has run a command without calling spwn's hook, so its hooks must be turned off"
            self._refuse(SpwnError("invalid", f"{connection.agent.name} cannot be held to deny: {why}"))
        if update.ends_background_work and not self._has_own_result:
            self._agent.transcript.take_reply()  # discard what it said about an earlier prompt's work
        elif update.cost:
            self._has_own_result = True

    async def _workflows_verdict(self, request: Request) -> str | None:
        if request.kind != "permission" or not (on_permission := self._agent.kit.handlers.on_permission):
            return None
        async with self.waiting():
            return await on_permission(self._session.id, request)

    def _begin_exchange(self) -> None:
        self._meter = self._ledger.meter(self._session, self.row, self.principal)
        self.exchange = Exchange(
            self._agent, self._ledger.reservations, self._meter.reservation, self._options, self._on_change
        )
        self._refusal: SpwnError | None = None
        self._has_own_result = self._has_asked = False
        self._plan = None

    async def _try_for_a_reply(self) -> None:
        """Gets the reply.

        If the node is lost, it prepares for another try from what was last fetched, as after a crash.
        """
        try:
            await self._get_reply()
        except SpwnError as error:
            if error.is_lost_machine and self.interruption.done():
                self.row.interrupted = True
                return
            if error.is_lost_machine:
                self.principal.log("warn", f"session {self._session.short_id}: {error}, so its turn is taken up again")
                self._ledger.reservations.release(self._meter.reservation)
                self._begin_exchange()
            raise

    async def _get_reply(self) -> None:
        row, agent = self.row, self._agent
        reply: Reply | None = None
        claim: Claim | None = None
        async with self._worktree.site.visit(self.principal, self._worktree.launcher) as visit:
            await self._worktree.repair(self.principal, visit.git)
        if row.phase == "sent":  # only loading the conversation shows whether the agent got the prompt
            await agent.close()
        self._ledger.live[self._meter] = self._refuse
        try:
            async with self._worktree.site.visit(self.principal, self._worktree.launcher, with_git=False) as visit:
                claim = visit.away.claim() if visit.away else None
                reply = await self.exchange.run(self._compose, claim)
        finally:
            del self._ledger.live[self._meter]
            row.text = agent.transcript.take_reply() if row.phase == "sent" else None
            if self._plan and reply and not (self.interruption.done() or self._refusal):
                row.text, reply.stop_reason = self._plan, "end_turn"  # an agent stops when its plan is not approved
            agent.note_secrets_in(row.text or "")
            connection = agent.connection
            if connection and connection.can_load and (reply is None or reply.stop_reason == "cancelled"):
                await agent.close()  # a cancelled command can outlive its turn, and a new login needs a new process
            await self._save_the_transcript(reply)
            if claim and not _is_being_cancelled():
                await claim.fetch()
        row.interrupted = reply.stop_reason == "cancelled"
        # The turn finished before it could be interrupted.
        if self._refusal and self._refusal.code == "budget" and not row.interrupted:
            self._refusal = None
        if row.phase == "sent":
            await self._meter.close(reply)
            self._check_reply(reply)
            row.phase = "answered"
            await self.save()

    async def _save_the_transcript(self, reply: Reply | None) -> None:
        """If a full disk ends the turn here, what the reply says that it has cost is charged all the same."""
        try:
            await self._agent.transcript.save()
        except SpwnError:
            if reply and self.row.phase == "sent":
                await self._meter.close(reply)
            raise

    def _check_reply(self, reply: Reply) -> None:
        if reply.stop_reason in _CUT_SHORT:
            raise SpwnError("agent-error", f"the agent did not finish: {_CUT_SHORT[reply.stop_reason]}")
        if (
            self.row.usd is None
            and not self._agent.is_metered
            and not self.row.interrupted
            and budget.counts_only_usd(self._meter.reservation.budgets)
        ):
            self._refusal = budget.unpriced(self._agent.id, self._meter.reservation.budgets)

    def _refuse(self, refusal: SpwnError) -> None:
        if not self._refusal:
            self._refusal = refusal
            self.exchange.interrupt()

    async def _compose(self, history: list[Update] | None) -> Prompt:
        row, connection, transcript = self.row, self._agent.connection, self._agent.transcript
        assert connection
        self._ledger.admit(self.principal, self._agent.id, is_confined=self._session.confine is not None)
        await self._meter.begin(connection.setup.model, is_metered=self._agent.is_metered)
        text = row.prompt
        if row.phase == "sent":
            text = text_to_resume_with(row.prompt, self._table.times_answered(row), history)
        attempts = (row.checks or {}).get("attempts", [])
        transcript.model, is_follow_up = connection.setup.model, len(attempts) > 1
        prompt = Prompt(text, row.is_command and text != CARRY_ON)
        if (files := self._options.files) and text != CARRY_ON and all(each["mode"] != "repair" for each in attempts):
            places = self._worktree.path, self._worktree.folder, self.principal.home.dir
            attached, images = await asyncio.to_thread(attachments.attach, files, *places)
            prompt = Prompt(f"{text}\n\n{attached}".rstrip() if attached else text, prompt.is_command, images)
            connection.require_able_to_take(prompt)
            text += f"\n\n(Attached: {', '.join(files)})"
        if text == CARRY_ON and self._agent.kit.handlers.call_tool:
            prompt = Prompt(text := f"{text} If a tool said that its run had ended, call it again.")
        transcript.add_prompt(text, row.id if row.phase == "queued" and not is_follow_up else None)
        await transcript.save()
        row.phase = "sent"
        await self.save()
        return prompt


def _is_being_cancelled() -> bool:
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


def text_to_resume_with(prompt: str, answered_before: int, history: list[Update] | None) -> str:
    """Returns what to say to an agent whose turn was cut off: the prompt only if the agent's history lacks it.

    `answered_before` counts the session's earlier turns with the very same prompt.
    """
    if history is None:
        why = "this turn was cut off, and the agent cannot load a conversation to carry it on"
        raise SpwnError("agent-exited", f"{why}; what it wrote is in the worktree", reason="cannot-load")
    heard = sum(
        _without_whitespace(prompt) in _without_whitespace(said)
        for said in _prompts_in(history)
        if not said.startswith(CARRY_ON)
    )
    return CARRY_ON if heard > answered_before else prompt


def _prompts_in(history: list[Update]) -> list[str]:
    messages = itertools.groupby(history, key=lambda update: (update.kind, update.message_id))
    return ["".join(chunk.text for chunk in chunks) for (kind, _), chunks in messages if kind == "user_message_chunk"]


def _without_whitespace(text: str) -> str:
    """Drops all white space, since agents trim a prompt, and some wrap it, before they store it."""
    return "".join(text.replace(BREAK, "").split())
