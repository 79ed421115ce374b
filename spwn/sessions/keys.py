"""Decides what a prompt does when an earlier turn had the same key.

A key makes a prompt idempotent: a workflow that is run again gets the earlier result, and does not pay twice. But if
that turn failed or was cut off, the new one continues it.
"""

from spwn.sessions.principal import Principal
from spwn.store.code import digest
from spwn.store.sessions import Again, SessionRow, SessionTable, TurnRow


def how_to_retry(
    earlier: TurnRow, session: SessionRow, principal: Principal, text: str, table: SessionTable
) -> Again | None:
    """Returns how a prompt retries the earlier turn with its key, or None if it only returns that turn's result.

    Resuming a run retries a failed turn. The exception is a failure that the run had handled and gone on from, which
    must be replayed as it was.
    """
    if earlier.again or earlier.phase != "ended":
        return earlier.again
    if earlier.interrupted and session.headless:  # the agent was ended because its caller was
        return "resume"
    resumed_at = principal.resumed_at
    if not (earlier.error and resumed_at and (earlier.ended_at or 0) < resumed_at):
        return None
    is_fatal = earlier.id == principal.fatal_turn
    if not is_fatal and earlier.run == principal.run and table.run_went_past(earlier, resumed_at):
        return None
    return earlier.on_resume if earlier.on_resume and earlier.prompt_digest == digest(text) else "send"


def take_over(turn: TurnRow, earlier: TurnRow, again: Again) -> None:
    """Makes `turn` continue a failed turn with the same key, so that finished work is not paid for again."""
    earlier.key = None
    if again != "send":
        turn.prompt, turn.phase = earlier.prompt, "sent" if again == "resume" else "answered"
        turn.text, turn.commit_id, turn.refused = earlier.text, earlier.commit_id, earlier.refused
    if turn.checks and earlier.checks:
        turn.checks |= {name: earlier.checks[name] for name in ("baselines", "answer") if name in earlier.checks}
