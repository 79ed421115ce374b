"""The agent's part of one turn: waiting for a slot, sending the prompt, and waiting for the reply.

Everything that can stop that is handled here: interruption, silence, a usage limit, or a question that blocks the
agent.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from spwn.agents.protocol import Prompt, Reply, Request, Update
from spwn.agents.requests import Answer
from spwn.core.errors import SpwnError
from spwn.core.waiting import seconds_until
from spwn.sessions.agent import SessionAgent
from spwn.sessions.capacity import Slot
from spwn.sessions.prompt_options import PromptOptions
from spwn.sessions.reservations import Reservation, Reservations
from spwn.sessions.sites import Claim

Compose = Callable[[list[Update] | None], Awaitable[Prompt]]
"""Builds the prompt once the agent is ready, given the history that the agent replayed."""

_CANCEL_SECONDS = 10
_QUICK_SECONDS = 0.1
_MOST_REFUSALS = 20
GO_ON = "The session's policy refused that. Go on with the request without it, or say why you cannot."


class Exchange:
    """`on_change` is called whenever the agent becomes blocked on a request, or stops being so."""

    def __init__(
        self,
        agent: SessionAgent,
        reservations: Reservations,
        reservation: Reservation,
        options: PromptOptions,
        on_change: Callable[[], None],
    ) -> None:
        self.request: Request | None = None
        self.selected = 0
        """The index of the request's option that Enter would choose."""
        self.is_prompted = False
        self.was_refused_by_policy = False
        """True if a policy refused the latest request. A person who refuses may mean the turn to end, but a policy does
        not.
        """
        self.has_worked = False
        """True once the agent has used a tool, after which its prompt must not simply be sent again."""
        self._agent = agent
        self._principal = principal = reservation.principal
        self._reservations = reservations
        self._reservation = reservation
        self._on_change = on_change
        self._silence = agent.capacity.silence_seconds
        # A child run shares its top ancestor's place in line.
        self._slot: Slot | Claim = Slot(agent.capacity, agent.id, principal.payers[-1].run)
        self._claim: Claim | None = None
        self._timeout: asyncio.Timeout | None = None
        self._was_loaded = False
        self._interrupted = False
        self._waits = 0
        self._is_aside = self._is_coming_back = False
        self._options = options
        self._asking = asyncio.Lock()
        self._answer: asyncio.Future[Answer] | None = None

    async def run(self, compose: Compose, claim: Claim | None = None) -> Reply:
        """Sends the prompt and returns the reply. The caller releases the reservation, once it has recorded the cost.

        With `claim`, the agent is on a node, and takes that node's slot in place of one of `max_agents`.
        """
        self._claim, self._slot = claim, claim or self._slot
        if self._interrupted:
            return Reply(stop_reason="cancelled")
        try:
            async with asyncio.timeout(None) as self._timeout:
                await self._wait_out_a_pause()
                await self._acquire()
                try:
                    return await self._prompt(compose)
                except SpwnError as error:
                    if error.code != "not-found" or self.has_worked or not self._was_loaded:
                        raise
                # Codex loads a conversation that it has lost, and says so only when it is prompted.
                self.is_prompted = False
                await self._agent.forget_conversation()
                return await self._prompt(compose)
        except TimeoutError:
            await self._agent.close()
            if self._interrupted:
                return Reply(stop_reason="cancelled")
            message = f"the agent said nothing for {self._silence:g} s, and was ended"
            raise SpwnError("agent-silent", f"{message} (agent_silence_seconds in config.toml)") from None
        except SpwnError as error:
            if error.code == "usage-limit":
                self._pause_agent(error)
            if error.code == "agent-error" and self._interrupted:  # the gateway's refusal reached it first
                return Reply(stop_reason="cancelled")
            raise
        finally:
            self._timeout, self.is_prompted = None, False
            self.answer(None)
            self._slot.release()

    def note_sign_of_life(self) -> None:
        if self.is_prompted and not self._is_aside and not self._interrupted:
            self._give_up_in(self._silence)

    @contextlib.asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        """Releases the turn's slot and reservation, and suspends its timeout, while the agent waits for someone.

        A very short wait releases nothing, so the turn keeps its place.
        """
        self._waits += 1
        timer = asyncio.get_running_loop().call_later(_QUICK_SECONDS, self._step_aside)
        try:
            yield
        finally:
            timer.cancel()
            self._waits -= 1
            if self._is_aside and not self._waits:
                await self._come_back()

    async def ask(self, request: Request) -> Answer:
        """Blocks the turn until the request is answered."""
        async with self.waiting(), self._asking:
            if self._interrupted or not self._timeout:
                return None
            self._step_aside()
            self.request, self._answer = request, asyncio.get_running_loop().create_future()
            self.selected = next((n for n, option in enumerate(request.options) if option.kind == "allow_once"), 0)
            self._on_change()
            try:
                return await self._answer
            finally:
                self.answer(None)  # the agent may have withdrawn the request

    def answer(self, answer: Answer) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result(self._agent.redact(answer) if isinstance(answer, str) else answer)
        if self.request:
            self.request = None
            self._on_change()

    def interrupt(self, *, at_once: bool = False) -> None:
        """Asks the agent to stop, and ends its process if it will not."""
        self._interrupted = True
        if not self._timeout:
            return
        self._give_up_in(_CANCEL_SECONDS if self.is_prompted and not at_once else 0)
        if self.is_prompted and (connection := self._agent.connection):
            connection.cancel()
        self.answer(None)
        self._slot.release()
        if self._is_aside or self._is_coming_back:  # the turn may be queued for room in the budget again
            self._reservations.release(self._reservation)

    async def _wait_out_a_pause(self) -> None:
        """Waits until the agent's usage limit resets.

        No budget is reserved yet, so other agents' turns are not held up.
        """
        agent = self._agent
        if until := agent.capacity.paused_until(agent.id):
            self._principal.log("warn", f"{agent.id} is at a usage limit, so this turn waits until {_shown(until)}")
        while until := agent.capacity.paused_until(agent.id):
            await asyncio.sleep(seconds_until(until * 1000) or 0)

    async def _acquire(self) -> None:
        """Waits for room in the budget, and only then for a slot, so that no slot is held idle."""
        await self._reservations.acquire(self._reservation)
        if not (self._interrupted or self._is_aside) and self._timeout:
            await self._slot.acquire()
        while self._claim and not self.is_prompted and self._agent.capacity.paused_until(self._agent.id):
            self._slot.release()  # the agent was paused while this waited for the node's slot
            await self._wait_out_a_pause()
            await self._slot.acquire()

    def _step_aside(self) -> None:
        if self._timeout and not self._interrupted:
            self._is_aside = True
            self._give_up_in(None)
            self._slot.release()
            self._reservations.release(self._reservation)

    async def _come_back(self) -> None:
        self._is_aside, self._is_coming_back = False, True
        try:
            if self._timeout and not self._interrupted:
                await self._acquire()
        finally:
            self._is_coming_back = False
        self.note_sign_of_life()

    async def _prompt(self, compose: Compose) -> Reply:
        if not self._interrupted:
            if self._claim and self._agent.connection and self._agent.connection.alive:
                await self._claim.send()
            connection, history = await self._agent.connect(self._principal, self._options)
            self._was_loaded = history is not None
            prompt = await compose(history)
        if self._interrupted:
            return Reply(stop_reason="cancelled")
        self.is_prompted = True
        self.note_sign_of_life()
        self._on_change()
        reply = await connection.prompt(prompt._replace(text=self._agent.redact(prompt.text)))
        for _ in range(_MOST_REFUSALS):  # refusing Codex's request always ends its turn, so prompt it again
            if not (reply.stop_reason == "cancelled" and self.was_refused_by_policy) or self._interrupted:
                break
            self.was_refused_by_policy, before = False, reply.tokens
            self._agent.transcript.add_steering(GO_ON)
            reply = await connection.prompt(Prompt(GO_ON))
            reply.earlier_tokens = before or 0
        return reply

    def _pause_agent(self, limit: SpwnError) -> None:
        """Pauses the agent before this turn's slot is released, so that no other turn runs into the same limit."""
        agent, resets_at = self._agent, limit.details.get("resetsAt")
        until = agent.capacity.pause(agent.id, resets_at / 1000 if isinstance(resets_at, int) else None)
        self._principal.log("warn", f"{agent.id} has reached a usage limit; its turns wait until {_shown(until)}")

    def _give_up_in(self, seconds: float | None) -> None:
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(None if seconds is None else asyncio.get_running_loop().time() + seconds)


def _shown(at: float) -> str:
    return time.strftime("%b %d %H:%M:%S", time.localtime(at))
