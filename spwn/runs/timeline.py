"""This module lists a run's attempts, steps, waits and turns in the order that they began."""

from spwn.store import Store
from spwn.store.runs import RunRow, TimelineEntry

_SHOWN = 300


def timeline(row: RunRow, store: Store, open_steps: list[tuple[str, int]]) -> list[TimelineEntry]:
    """Gives the last few hundred entries. One with no end is `open`, unless its run or attempt has ended without it."""
    entries: list[TimelineEntry] = [
        {
            "kind": "attempt",
            "name": f"Attempt {each.attempt}" + ("" if each.cause == "start" else f" ({each.cause})"),
            "startedAt": each.started_at,
            "endedAt": each.ended_at,
            "outcome": each.outcome or ("open" if each.attempt == row.attempt else "interrupted"),
        }
        for each in store.attempts.of(row.key)
    ]
    entries += store.journal.begun(row.key, _SHOWN)
    entries += [
        {"kind": "step", "name": name, "startedAt": at, "endedAt": None, "outcome": "open"} for name, at in open_steps
    ]
    for entry in entries:
        if entry["outcome"] == "open" and row.ended_at:
            entry["outcome"] = "interrupted"
    entries += store.sessions.turns_of(row.key, _SHOWN)
    return sorted(entries, key=lambda entry: entry["startedAt"])[-_SHOWN:]
