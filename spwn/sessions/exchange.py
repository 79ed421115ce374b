"""The agent's part of one turn: from a place in the queue to its last word, with every way that can end."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from spwn.agents.protocol import Reply, Request, Update
from spwn.agents.requests import Answer
from spwn.core.errors import SpwnError
from spwn.core.waiting import now
from spwn.sessions.capacity import Place
from spwn.sessions.desk import Desk
from spwn.sessions.principal import Principal

_CANCEL_SECONDS = 10


class Exchange:
    def __init__(self, desk: Desk) -> None:
        self.request: Request | None = None
        self.selected = 0
        """The option of the request that Enter would choose."""
        self.has_worked = False
        """The agent has used a tool, so its prompt must not simply be sent again."""
        self._was_loaded = False
        self._desk = desk
        self._silence = desk.shared.settings.current.agent_silence_seconds
        self._place = Place(desk.shared.capacity, desk.row.agent)
        self._limit: asyncio.Timeout | None = None
        self._prompted = False
        self._interrupted = False
        self._asking = asyncio.Lock()
        self._answer: asyncio.Future[Answer] | None = None

    async def run(self, principal: Principal, compose: Callable[[list[Update] | None], Awaitable[str]]) -> Reply:
        """`compose` is given the agent's history once it is ready, and gives the text to send."""
        try:
            async with asyncio.timeout(None) as self._limit:
                await self._place.take()
                try:
                    return await self._prompt(principal, compose)
                except SpwnError as error:
                    if error.code != "not-found" or self.has_worked or not self._was_loaded:
                        raise
                # Codex loads a conversation that it has lost, and says so only when it is prompted.
                self._prompted = False
                await self._desk.conversation.abandon()
                return await self._prompt(principal, compose)
        except TimeoutError:
            await self._desk.conversation.close()
            if self._interrupted:
                return Reply(stop_reason="cancelled")
            said = f"the agent said nothing for {self._silence:g} s, and was ended"
            raise SpwnError("agent-silent", f"{said} (agent_silence_seconds in config.toml)") from None
        except SpwnError as error:
            if error.code == "usage-limit":
                self._pause(principal, error)
            raise
        finally:
            self._limit = None
            self.answer(None)
            self._place.leave()

    def heard(self) -> None:
        """The agent has shown a sign of life."""
        if self._prompted and not self._asking.locked() and not self._interrupted:
            self._give_up_in(self._silence)

    async def ask(self, request: Request) -> Answer:
        async with self._asking:
            if self._interrupted or not self._limit:
                return None
            self._give_up_in(None)
            self._place.leave()
            self.request, self._answer = request, asyncio.get_running_loop().create_future()
            self.selected = next((n for n, option in enumerate(request.options) if option.kind == "allow_once"), 0)
            self._desk.notify()
            try:
                answer = await self._answer
            finally:
                self.answer(None)  # the agent may have withdrawn the request
                if self._limit and not self._interrupted:
                    await self._place.take()
        self.heard()
        return answer

    def answer(self, answer: Answer) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result(answer)
        if self.request:
            self.request = None
            self._desk.notify()

    def interrupt(self, *, at_once: bool = False) -> None:
        """Asks the agent to stop, and ends it if it will not."""
        if not self._limit:
            return
        self._interrupted = True
        self._give_up_in(_CANCEL_SECONDS if self._prompted and not at_once else 0)
        if self._prompted and (agent := self._desk.conversation.agent):
            agent.cancel()
        self.answer(None)
        self._place.leave()

    async def _prompt(self, principal: Principal, compose: Callable[[list[Update] | None], Awaitable[str]]) -> Reply:
        if not self._interrupted:
            agent, history = await self._desk.conversation.connect(principal)
            self._was_loaded = history is not None
            text = await compose(history)
        if self._interrupted:
            return Reply(stop_reason="cancelled")
        self._prompted = True
        self.heard()
        return await agent.prompt(text)

    def _pause(self, principal: Principal, limit: SpwnError) -> None:
        """Before this turn's place is given up, so that no other runs into the same limit."""
        resets_at, shared = limit.details.get("resetsAt"), self._desk.shared
        seconds = resets_at / 1000 - now() if isinstance(resets_at, int) else 0
        seconds = seconds if seconds > 0 else shared.settings.current.usage_limit_pause_seconds
        shared.capacity.pause(self._desk.row.agent, seconds)
        until = time.strftime("%b %d %H:%M:%S", time.localtime(now() + seconds))
        principal.log("warn", f"{self._desk.row.agent} has reached a usage limit; its turns wait until {until}")

    def _give_up_in(self, seconds: float | None) -> None:
        if self._limit and not self._limit.expired():
            self._limit.reschedule(None if seconds is None else asyncio.get_running_loop().time() + seconds)
