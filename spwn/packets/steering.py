"""Delivers a person's messages to the agent of one prompt, up to the prompt's `recovery.max_steers`."""

import asyncio
import contextlib
from collections.abc import Iterator

from typing_extensions import TypedDict

from spwn.core.errors import SpwnError
from spwn.core.waiting import Signal
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session
from spwn.sessions.steering import steer


class Steered(TypedDict):
    prompt: str
    session: str
    left: int
    """How many more messages the prompt will take."""


class Steering:
    def __init__(self, prompt: str, most: int) -> None:
        self.messages: list[str] = []
        self._prompt = prompt
        self._most = max(most, 0)
        self._session: Session | None = None
        self._has_ended = False
        self._changed = Signal()
        self._one_at_a_time = asyncio.Lock()

    async def steer(self, text: str, sender: Principal) -> Steered:
        """Returns once an agent has `text`. If the agent is starting, or is between two attempts, this waits for it."""
        async with self._one_at_a_time:
            if len(self.messages) >= self._most and not self._has_ended:
                why = f"it has had {len(self.messages)}, and recovery.max_steers is {self._most}"
                raise SpwnError("denied", f"prompt {self._prompt} takes no more messages: {why}")
            while not self._has_ended:
                changed = self._changed.changed()
                if (session := self._session) and await _has_reached(session, sender, text):
                    self.messages.append(text)
                    return {"prompt": self._prompt, "session": session.row.id, "left": self._most - len(self.messages)}
                await changed
        raise SpwnError("conflict", f"prompt {self._prompt} ended before its agent could be told")

    @contextlib.contextmanager
    def reaching(self, session: Session) -> Iterator[None]:
        """Sends messages to the turn that `session` has under way, for as long as the block lasts."""
        self._session = session
        self._changed.notify()
        try:
            yield
        finally:
            self._session = None

    def end(self) -> None:
        self._has_ended = True
        self._changed.notify()

    def as_section(self) -> str:
        """Returns the messages as a section for a later attempt's prompt, since that starts a new conversation."""
        heading = "\n\n## Steering\n\nA person added this while the work above was under way."
        return "\n\n".join([heading, *self.messages]) if self.messages else ""


async def _has_reached(session: Session, sender: Principal, text: str) -> bool:
    try:
        await steer(session, sender, text)
    except SpwnError as error:
        if error.code != "conflict":  # `conflict` means that the turn has just ended
            raise
        return False
    return True
