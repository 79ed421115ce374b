"""Builds a run's timeline, which shows people its attempts, steps, waits and turns in the order that they began."""

from spwn.store import Store
from spwn.store.runs import RunRow, TimelineEntry

_SHOWN = 300


def timeline(row: RunRow, store: Store, unrecorded: list[TimelineEntry]) -> list[TimelineEntry]:
    """Returns the last `_SHOWN` entries. `unrecorded` has the current attempt's steps that the journal may lack.

    An entry with no end is `open`, or `interrupted` if its run or its attempt has ended.
    """
    attempts = store.attempts.of(row.key)
    entries: list[TimelineEntry] = [
        {
            "kind": "attempt",
            "name": f"Attempt {each.attempt}" + ("" if each.cause == "start" else f" ({each.cause})"),
            "startedAt": each.started_at,
            "endedAt": each.ended_at,
            "outcome": each.outcome or ("open" if each.attempt == row.attempt else "interrupted"),
        }
        for each in attempts
    ]
    failed = [step for each in attempts for step in each.failed_steps]
    # A failed step can be listed twice. The journal's copy lacks the error, so it comes first and is replaced.
    steps = [*store.journal.timeline(row.key, _SHOWN), *failed, *unrecorded]
    entries += {(each["name"], each["startedAt"]): each for each in steps}.values()
    for entry in entries:
        if entry["outcome"] == "open" and row.ended_at:
            entry["outcome"] = "interrupted"
    entries += store.sessions.turns_of(row.key, _SHOWN)
    return sorted(entries, key=lambda entry: entry["startedAt"])[-_SHOWN:]
