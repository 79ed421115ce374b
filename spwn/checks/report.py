"""The result of evaluating a contract, and its wording for people and for the agent that has to fix it."""

import re
from collections.abc import Iterable
from typing import Self, cast

from pydantic import Field

from spwn.checks.results import ReportItem, ReportJson
from spwn.core.errors import SpwnError
from spwn.core.models import Model

_LINES_SHOWN = 40
_CHARACTERS_SHOWN = 6000


class Unmet(Exception):
    """Raised by a clause that fails. Its argument says how."""


class Fault(Exception):
    """Raised by a clause that could not be evaluated, which says nothing about the work."""


class Item(Model):
    kind: str
    repo: str | None = None
    path: str | None = None
    command: str | None = None
    cwd: str | None = None
    ok: bool = True
    fault: bool = False
    details: str = ""

    @property
    def label(self) -> str:
        where = f" in {self.repo}" if self.repo else ""
        return f"{self.kind} {self.path or self.command or ''}".strip() + where


class Report(Model):
    items: list[Item] = Field(default_factory=list)

    @property
    def ok(self) -> bool:
        return all(item.ok for item in self.items)

    @property
    def failures(self) -> list[Item]:
        return [item for item in self.items if not item.ok and not item.fault]

    @property
    def faults(self) -> list[Item]:
        return [item for item in self.items if item.fault]

    def without_faults(self, what: str = "a check") -> Self:
        if self.faults:
            raise SpwnError("check-fault", f"{what} could not run: {in_brief(self.faults)}")
        return self

    def to_json(self) -> ReportJson:
        items, failures, faults = (
            [cast(ReportItem, item.model_dump()) for item in listed]
            for listed in (self.items, self.failures, self.faults)
        )
        return {"ok": self.ok, "items": items, "failures": failures, "faults": faults}


def in_brief(items: list[Item]) -> str:
    summaries = [f"{item.label}: {' '.join(item.details[:200].split())}" for item in items[:5]]
    return "; ".join(summaries) + (f"; and {len(items) - 5} more" if len(items) > 5 else "")


def for_the_agent(items: Iterable[Item]) -> str:
    """Lists failures for a prompt. Each one's details are fenced, since a command's output is untrusted text."""
    parts = []
    for item in items:
        details = _excerpt(item.details)
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", details))])
        parts.append(f"- {item.label}{f' (run in {item.cwd})' if item.cwd else ''}\n{fence}\n{details}\n{fence}")
    return "\n".join(parts)


def both_ends(text: str, length: int) -> str:
    return text if len(text) <= 2 * length else f"{text[:length]}\n[...]\n{text[-length:]}"


def _excerpt(details: str) -> str:
    """Keeps both ends of a long output: a compiler says why at the start, and a test runner at the end."""
    lines = re.sub(r"\x1b\[[\d;]*[A-Za-z]|[\0-\x08\x0b-\x1f\x7f]", "", details).strip().split("\n")
    if len(lines) > 2 * _LINES_SHOWN:
        lines[_LINES_SHOWN:-_LINES_SHOWN] = [f"[{len(lines) - 2 * _LINES_SHOWN} lines left out]"]
    return both_ends("\n".join(lines), _CHARACTERS_SHOWN)
