"""`FakeClient`, for testing a program that uses `spwn.Client`. It runs no workflow and starts no server."""

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from spwn.client.client import Client, InboxItem
from spwn.core.errors import SpwnError

__all__ = ["FakeClient", "SentEvent"]


class SentEvent(NamedTuple):
    ref: str
    event: str
    data: Any
    event_id: str


class FakeClient(Client):
    """Any event starts a run, which is then parked until the test says how it ends."""

    def __init__(self) -> None:
        self._server = self._fake = _FakeServer()

    @property
    def events(self) -> list[SentEvent]:
        """Those that were accepted, so no duplicates."""
        return self._fake.events

    @property
    def answers(self) -> dict[str, object]:
        """By item id."""
        return self._fake.answers

    def end(self, ref: str, result: object = None, *, status: str = "finished", error: str | None = None) -> None:
        """Says how a run ends. It can be said before the run has been started."""
        self._fake.endings[ref] = {"status": status, "final": True, "result": result, "error": error}

    def ask(self, ref: str, text: str, options: list[str] | None = None) -> InboxItem:
        cursor = str(len(self._fake.items) + 1)
        self._fake.items.append(InboxItem(f"item-{cursor}", "question", ref, text, options or [], cursor))
        return self._fake.items[-1]


@dataclass
class _FakeServer:
    inputs: dict[str, object] = field(default_factory=dict)
    endings: dict[str, dict[str, object]] = field(default_factory=dict)
    events: list[SentEvent] = field(default_factory=list)
    items: list[InboxItem] = field(default_factory=list)
    answers: dict[str, object] = field(default_factory=dict)
    _numbers: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1))

    def request(self, method: str, path: str, /, **given: Any) -> Any:
        given = json.loads(json.dumps(given))
        match [unquote(part) for part in path.split("/")[1:]]:
            case ["events"]:
                event_id = given["eventId"] or f"event-{next(self._numbers)}"
                return self._emit(
                    SentEvent(f"{given['workflow']}/{given['id']}", given["event"], given["data"], event_id)
                )
            case ["runs"]:
                return self._start(f"{given['workflow']}/{given['id'] or next(self._numbers)}", given["inputs"])
            case ["runs", ref, action]:
                return self._status(ref, stop=action == "stop", must_end=given.get("until") == "final")
            case ["inbox"]:
                return [vars(item) for item in self.items[int(given["after"] or 0) :] if item.id not in self.answers]
            case ["inbox", item, _]:
                return self._reply(item, given["answer"])
        raise _no_sessions()

    def stream(self, method: str, path: str, /, **given: Any) -> Iterator[dict[str, Any]]:
        """A packet ends as `end("packet:FOLDER")` says, by the name of its folder."""
        if path != "/packets/run":
            raise _no_sessions()
        ref = f"packet:{Path(given['folder']).name}"
        self.inputs[ref] = given
        yield {"ended": self._status(ref, stop=False, must_end=True)}

    def _emit(self, sent: SentEvent) -> dict[str, object]:
        is_new = not any((each.ref, each.event_id) == (sent.ref, sent.event_id) for each in self.events)
        ended = self.endings.get(sent.ref, {}).get("status") if sent.ref in self.inputs else None
        why = {None: None if is_new else "nothing-due", "finished": "returned", "stuck": "stuck"}.get(ended, "stopped")  # type: ignore[call-overload]
        outcome = "duplicate" if not is_new else "refused" if why == "returned" else "accepted"
        did = "none" if why else "continued" if sent.ref in self.inputs else "started"
        if outcome == "accepted":
            self.events.append(sent)
            self.inputs.setdefault(sent.ref, {})
        ok = outcome != "refused" and why not in ("stuck", "stopped")
        return {"ok": ok, "outcome": outcome, "did": did, "why": why, "ref": sent.ref, "eventId": sent.event_id}

    def _start(self, ref: str, inputs: object) -> dict[str, object]:
        did = "exists" if ref in self.inputs else "started"
        if self.inputs.setdefault(ref, inputs) != inputs:
            raise SpwnError("invalid", f"{ref} was started with other inputs", reason="other-args")
        return {"did": did, "ref": ref}

    def _status(self, ref: str, *, stop: bool, must_end: bool) -> dict[str, object]:
        if ref not in self.inputs:
            raise SpwnError("not-found", f"there is no run of '{ref}'", reason="no-run")
        if stop:
            self.endings.setdefault(ref, {"status": "stopped", "final": True})
        if must_end and ref not in self.endings:
            raise TimeoutError(f"{ref} would never end: call FakeClient.end first")
        parked = {"ref": ref, "status": "parked", "final": False, "result": None, "error": None, "waitingFor": None}
        return {**parked, **self.endings.get(ref, {})}

    def _reply(self, item_id: str, answer: object) -> None:
        item = next((item for item in self.items if item.id == item_id), None)
        if item is None:
            raise SpwnError("not-found", f"there is no item '{item_id}'", reason="no-item")
        if item.id in self.answers:
            raise SpwnError("conflict", f"{item.id} has been answered already", reason="answered")
        if item.options and answer not in item.options:
            raise SpwnError("invalid", f"'{answer}' is not one of the options", reason="answer")
        self.answers[item.id] = answer


def _no_sessions() -> SpwnError:
    return SpwnError("invalid", "a FakeClient has no sessions: use a real Client, with SPWN_AGENT=simulated")
