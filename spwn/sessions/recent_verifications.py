"""The latest verifications of merges, so that a person can watch a merge queue work. They are kept in memory only."""

import itertools
from collections import defaultdict, deque
from collections.abc import Awaitable, Sequence
from typing import Literal

from typing_extensions import TypedDict

from spwn.core.waiting import now_ms
from spwn.hooks.runner import HookRun
from spwn.sessions.notifier import Notifier
from spwn.sessions.principal import Principal
from spwn.sessions.trial import Trial
from spwn.sessions.views import NamedSession
from spwn.store.sessions import SessionRow

_KEPT = 30
_LONGEST_OUTPUT = 4000


class RecentVerification(TypedDict):
    number: int
    baseBranch: str | None
    sessions: list[NamedSession]
    """In the order in which they were merged. There are none if the base was checked by itself."""
    workflow: str | None
    """The workflow that asked for it, or null for a person."""
    outcome: Literal["running", "passed", "failed", "unchecked", "stopped"]
    """It is "unchecked" if the base has no hook, and "stopped" if it was given up or could not be finished."""
    failures: list[HookRun]
    startedAt: int
    endedAt: int | None


class RecentVerifications:
    def __init__(self, notifier: Notifier) -> None:
        self._notifier = notifier
        self._numbers = itertools.count(1)
        self._by_project: dict[str, deque[RecentVerification]] = defaultdict(lambda: deque(maxlen=_KEPT))

    def of(self, project: str) -> list[RecentVerification]:
        """Returns a project's verifications, the newest first."""
        return list(self._by_project.get(project, ()))

    async def record(
        self, running: Awaitable[Trial], asked: SessionRow, members: Sequence[SessionRow], principal: Principal
    ) -> Trial:
        """Awaits the trial of `members` on the base of `asked`, and lists it meanwhile and afterwards."""
        entry = RecentVerification(
            number=next(self._numbers),
            baseBranch=asked.base_branch,
            sessions=[{"id": row.id, "title": row.title} for row in members],
            workflow=principal.workflow,
            outcome="running",
            failures=[],
            startedAt=now_ms(),
            endedAt=None,
        )
        self._by_project[asked.project].appendleft(entry)
        self._notifier.note_verification()
        try:
            trial = await running
        except BaseException:
            entry["outcome"] = "stopped"
            raise
        else:
            entry["outcome"] = "unchecked" if trial.runs is None else "passed" if trial.has_passed else "failed"
            failed = (run for run in trial.runs or [] if not run["ok"])
            entry["failures"] = [{**run, "output": run["output"][-_LONGEST_OUTPUT:]} for run in failed]
            return trial
        finally:
            entry["endedAt"] = now_ms()
            self._notifier.note_verification()
