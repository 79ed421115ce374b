"""The agent's part of one turn: from a place in the queue to its last word, with every way that can end."""

import asyncio
from collections.abc import Awaitable, Callable

from spwn.agents.protocol import Reply, Request, Update
from spwn.agents.requests import Answer
from spwn.errors import SpwnError
from spwn.sessions.capacity import Place
from spwn.sessions.conversation import Conversation
from spwn.sessions.facilities import Facilities
from spwn.sessions.sponsor import Sponsor

_CANCEL_SECONDS = 10


class Exchange:
    def __init__(self, conversation: Conversation, shared: Facilities, on_change: Callable[[], None]) -> None:
        self.request: Request | None = None
        self.interrupted = False
        self._conversation = conversation
        self._shared = shared
        self._on_change = on_change
        self._place = Place(shared.capacity)
        self._limit: asyncio.Timeout | None = None
        self._prompted = False
        self._asking = asyncio.Lock()
        self._answer: asyncio.Future[Answer] | None = None

    async def run(self, sponsor: Sponsor, compose: Callable[[list[Update] | None], Awaitable[str]]) -> Reply:
        """`compose` is given the agent's history once it is ready, and gives the text to send."""
        silence = self._shared.settings.current.agent_silence_seconds
        try:
            async with asyncio.timeout(None) as self._limit:
                await self._place.take()
                agent, history = await self._conversation.connect(sponsor)
                text = await compose(history)
                self._prompted = not self.interrupted
                self.heard()
                return await agent.prompt(text) if self._prompted else Reply(stop_reason="cancelled")
        except TimeoutError:
            await self._conversation.close()
            if self.interrupted:
                return Reply(stop_reason="cancelled")
            said = f"the agent said nothing for {silence:g} s, and was ended (agent_silence_seconds in config.toml)"
            raise SpwnError("agent-silent", said) from None
        finally:
            self._limit = None
            self.answer(None)
            self._place.leave()

    def heard(self) -> None:
        """The agent has shown a sign of life."""
        if self._prompted and not self._asking.locked() and not self.interrupted:
            self._give_up_in(self._shared.settings.current.agent_silence_seconds)

    async def ask(self, request: Request) -> Answer:
        async with self._asking:
            if self.interrupted or not self._limit:
                return None
            self._give_up_in(None)
            self._place.leave()
            self.request, self._answer = request, asyncio.get_running_loop().create_future()
            self._on_change()
            try:
                answer = await self._answer
            finally:
                self.answer(None)  # the agent may have withdrawn the request
                if self._limit and not self.interrupted:
                    await self._place.take()
                    self._give_up_in(self._shared.settings.current.agent_silence_seconds)
        return answer

    def answer(self, answer: Answer) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result(answer)
        if self.request:
            self.request = None
            self._on_change()

    async def interrupt(self, *, at_once: bool = False) -> None:
        """Asks the agent to stop, and ends it if it will not."""
        self.interrupted = True
        self._give_up_in(_CANCEL_SECONDS if self._prompted and not at_once else 0)
        if self._prompted and self._conversation.agent:
            await self._conversation.agent.cancel()
        self.answer(None)
        self._place.leave()

    def _give_up_in(self, seconds: float | None) -> None:
        if self._limit and not self._limit.expired():
            self._limit.reschedule(None if seconds is None else asyncio.get_running_loop().time() + seconds)
