"""What a prompt does when an earlier turn has had its key."""

from spwn.sessions.principal import Principal
from spwn.store.code import digest
from spwn.store.sessions import Again, SessionRow, SessionTable, TurnRow


def how_to_take_up(
    earlier: TurnRow, session: SessionRow, principal: Principal, text: str, table: SessionTable
) -> Again | None:
    """Gives what a prompt with an earlier turn's key does, or None if it only gives that turn's result.

    A resume takes up a failure, unless the run had gone on from it, and must be replayed as it was.
    """
    if earlier.again or earlier.phase != "ended":
        return earlier.again
    if earlier.interrupted and session.headless:  # its agent was ended with its caller
        return "resume"
    resumed_at = principal.resumed_at
    if not (earlier.error and resumed_at and (earlier.ended_at or 0) < resumed_at):
        return None
    is_fatal = earlier.id == principal.fatal_turn
    if not is_fatal and earlier.run == principal.run and table.run_went_past(earlier, resumed_at):
        return None
    return earlier.on_resume if earlier.on_resume and earlier.prompt_digest == digest(text) else "send"


def take_over(turn: TurnRow, earlier: TurnRow, again: Again) -> None:
    """Has `turn` continue a failed turn with the same key, so that what was paid for then is not paid for again."""
    earlier.key = None
    if again != "send":
        turn.prompt, turn.phase = earlier.prompt, "sent" if again == "resume" else "answered"
        turn.text, turn.commit_id, turn.refused = earlier.text, earlier.commit_id, earlier.refused
    if turn.checks and earlier.checks:
        turn.checks |= {name: earlier.checks[name] for name in ("baselines", "answer") if name in earlier.checks}
