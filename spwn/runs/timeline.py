"""A run's attempts, steps, waits and turns, in the order that they began."""

from typing import Any

from spwn.store import Store
from spwn.store.runs import RunRow

_SHOWN = 300


def timeline(row: RunRow, store: Store, open_steps: list[tuple[str, int]]) -> list[dict[str, Any]]:
    """The last few hundred. What has no end is `open`, unless the run or its attempt has ended without it."""
    entries: list[dict[str, Any]] = [
        {
            "kind": "attempt",
            "name": f"Attempt {each.attempt}" + ("" if each.cause == "start" else f" ({each.cause})"),
            "startedAt": each.started_at,
            "endedAt": each.ended_at,
            "outcome": each.outcome or ("open" if each.attempt == row.attempt else "interrupted"),
        }
        for each in store.attempts.of(row.key)
    ]
    entries += [
        {**each, "outcome": "done" if each["endedAt"] else "open"} for each in store.journal.begun(row.key, _SHOWN)
    ]
    entries += [
        {"kind": "step", "name": name, "startedAt": at, "endedAt": None, "outcome": "open"} for name, at in open_steps
    ]
    for entry in entries:
        if entry["outcome"] == "open" and row.ended_at:
            entry["outcome"] = "interrupted"
    entries += [{"kind": "turn", **turn} for turn in store.sessions.turns_of(row.key, _SHOWN)]
    return sorted(entries, key=lambda entry: entry["startedAt"])[-_SHOWN:]
