"""What to say to an agent whose turn was cut off by the server's end, so that a prompt is paid for once."""

import itertools

from spwn.agents.protocol import Update
from spwn.core.errors import SpwnError

CARRY_ON = (
    "Your last turn was cut off. Continue with the request from where you stopped, "
    "without redoing what is done. If you had finished, give your final reply again."
)


def words_to_resume(prompt: str, answered_before: int, history: list[Update] | None) -> str:
    """`answered_before` counts the session's earlier turns with the very same prompt."""
    if history is None:
        why = "this turn was cut off, and the agent cannot load a conversation to carry it on"
        raise SpwnError("agent-exited", f"{why}; what it wrote is in the worktree")
    heard = sum(_squeezed(prompt) in _squeezed(said) for said in _prompts(history) if said != CARRY_ON)
    return CARRY_ON if heard > answered_before else prompt


def _prompts(history: list[Update]) -> list[str]:
    messages = itertools.groupby(history, key=lambda update: (update.kind, update.message_id))
    return ["".join(chunk.text for chunk in chunks) for (kind, _), chunks in messages if kind == "user_message_chunk"]


def _squeezed(text: str) -> str:
    """Agents trim a prompt, and some wrap it, before they store it."""
    return "".join(text.split())
