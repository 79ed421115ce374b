"""The JSON that checks report to users. The docstrings of the fields become the comments in `spwn.d.ts`."""

from typing import Annotated, Literal, NotRequired

from typing_extensions import TypedDict

from spwn.core.models import Json, TypeScript


class ReportItem(TypedDict):
    kind: str
    repo: str | None
    path: str | None
    command: str | None
    cwd: str | None
    ok: bool
    fault: bool
    details: str


class ReportJson(TypedDict):
    ok: bool
    items: list[ReportItem]
    failures: list[ReportItem]
    faults: list[ReportItem]
    """The checks that could not run."""


class AttemptJson(TypedDict):
    attempt: int
    mode: Literal["run", "retry", "repair"]
    status: Literal["running", "completed", "failed", "verification_failed", "verifier_fault"]
    resumes: int
    failureClass: str | None
    error: str | None
    report: ReportJson | None
    startedAt: int
    completedAt: int | None


class Checked(TypedDict):
    """What a turn gains from `Checks`."""

    value: NotRequired[Annotated[Json, TypeScript("T")]]
    report: NotRequired[ReportJson | None]
    attempts: NotRequired[list[AttemptJson]]
