"""Following a session's conversation over HTTP, as `spwn session new`, `show`, `send` and `answer` do."""

from typing import Annotated

from typing_extensions import TypeAliasType, TypedDict

from spwn.api.caller import Caller
from spwn.api.operation import HTTP_ONLY, Lines
from spwn.core.models import InputModel
from spwn.sessions import screen, views
from spwn.sessions.session import Session
from spwn.sessions.transcript import TranscriptTurn


class Follow(InputModel):
    follow: Annotated[bool, HTTP_ONLY] = False
    """Go on sending messages until the turn ends or is blocked."""


class NoteLine(TypedDict):
    note: str


class MessageLine(TypedDict):
    message: TranscriptTurn
    shown: list[screen.Paragraph]
    """The message as a terminal shows it."""


class SessionLine(TypedDict):
    session: views.SessionDetail


ConversationLine = TypeAliasType("ConversationLine", NoteLine | MessageLine | SessionLine)


async def conversation(session: Session, caller: Caller, position: int, follow: bool) -> Lines[ConversationLine]:
    """Yields notes and the messages from `position` on, each once it is complete, and finally the session."""
    is_last = False
    while not is_last:
        changed, is_last = session.changed.changed(), not (follow and session.status == "thinking")
        messages = (await session.agent.transcript.read(start=position))[: None if is_last else -1]
        position += len(messages)
        batch: list[ConversationLine] = [NoteLine(note=note) for note in caller.notes]
        caller.notes.clear()
        yield [*batch, *(MessageLine(message=each, shown=screen.paragraphs(each)) for each in messages)]
        if not is_last:
            await changed
    yield [{"session": views.detail(session, caller.env)}]
