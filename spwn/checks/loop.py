"""The correction loop: the agent works, its work is checked, and it tries again until it passes or runs out of tries.

A checked turn and a packet's prompt both go through here. They differ in their `Worker`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol, cast

from pydantic import Field

from spwn.checks.recovery import REFUSALS, Failure, Recovery
from spwn.checks.report import Report, in_brief
from spwn.checks.results import AttemptJson
from spwn.core.errors import SpwnError
from spwn.core.models import Model
from spwn.core.waiting import now_ms

Mode = Literal["run", "retry", "repair", "agent_owned_repeat"]


class Attempt(Model):
    attempt: int = 1
    mode: Mode = "run"
    status: Literal["running", "completed", "failed", "verification_failed", "incomplete", "verifier_fault"] = "running"
    resumes: int = 0
    failure_class: str | None = None
    error: str | None = None
    waited_out: bool = False
    """True if the attempt ran into a usage limit whose end is known. Such retries are counted apart from others."""
    report: Report | None = None
    started_at: int = Field(default_factory=now_ms)
    completed_at: int | None = None

    def to_json(self) -> AttemptJson:
        report = self.report and self.report.to_json()
        return cast(AttemptJson, {**self.model_dump(exclude={"waited_out", "report"}), "report": report})


class Worker(Protocol):
    async def work(self) -> SpwnError | None:
        """Has the agent do what was last prepared, and returns the error that it ended with, if any."""

    async def judge(self) -> Report: ...

    async def has_changed_anything(self) -> bool: ...

    async def prepare_to_resume(self) -> None: ...

    async def prepare(self, mode: Mode, last: Attempt, after_seconds: float) -> None:
        """Gets ready for the attempt that has just been added, and waits `after_seconds`."""


@dataclass
class Loop:
    """The loop's state.

    The last of `attempts` is under way, so the loop can be rebuilt from that list after a crash.
    """

    recovery: Recovery
    attempts: list[Attempt]
    log: Callable[[str, str], None]
    trusts_a_pass: bool = True
    """If true, work that passes its checks is done, even if the agent then failed."""
    repeats: int | None = None
    """For an `agent_owned` packet, how many times the prompt may be repeated. Repeats then replace repairs."""

    async def run(self, worker: Worker) -> None:
        """Returns once the work has passed."""
        while True:
            attempt, error = self.attempts[-1], await worker.work()
            failure = error and Failure.of(error)
            if error and not failure:
                attempt.status, attempt.error, attempt.completed_at = "failed", error.message, now_ms()
                raise error
            if failure and failure.resumable and attempt.resumes < self.recovery.resume_attempts:
                attempt.resumes += 1
                self.log("warn", f"resuming after {failure.kind}: {error}")
                await worker.prepare_to_resume()
                continue
            report = attempt.report = await worker.judge()
            attempt.completed_at = now_ms()
            if report.faults:
                attempt.status = "verifier_fault"
            report.without_faults()
            if error and failure:
                mode = await self._after_error(worker, report, error, failure)
            else:
                mode = self._after_reply(report)
            if mode is None:
                attempt.status = "completed"
                return
            self.attempts.append(Attempt(attempt=attempt.attempt + 1, mode=mode))
            retry = self.recovery.retry
            seconds = retry.seconds_before(self._count(mode), failure) if failure and mode == "retry" else 0
            self.log("warn", f"attempt {len(self.attempts)} ({mode}), after: {error or in_brief(report.failures)}")
            await worker.prepare(mode, attempt, seconds)

    def _after_reply(self, report: Report) -> Mode | None:
        if report.ok:
            return None
        self.attempts[-1].status = "verification_failed" if self.repeats is None else "incomplete"
        if self.repeats is not None:
            if self._count("agent_owned_repeat") < self.repeats:
                return "agent_owned_repeat"
        elif self._may_repair(self.recovery.repair.trigger_on_nominal_success_with_failed_verifier):
            return "repair"
        code = "schema" if all(item.kind == "schema" for item in report.failures) else "verify"
        what = "the answer does not fit its schema" if code == "schema" else "the work does not meet its contract"
        tries = f"{len(self.attempts)} attempt{'s' * (len(self.attempts) > 1)}"
        raise SpwnError(code, f"{what} after {tries}: {in_brief(report.failures)}")

    async def _after_error(self, worker: Worker, report: Report, error: SpwnError, failure: Failure) -> Mode | None:
        attempt, repair = self.attempts[-1], self.recovery.repair
        attempt.status, attempt.failure_class, attempt.error = "failed", failure.kind, error.message
        attempt.waited_out = bool(error.details.get("resetsAt"))
        if report.ok and report.items and self.repeats is None:
            if self.trusts_a_pass and failure.kind not in REFUSALS:
                return None
            raise error
        retried = zip(self.attempts, self.attempts[1:], strict=False)
        used = sum(after.mode == "retry" and before.waited_out == attempt.waited_out for before, after in retried)
        if used < self.recovery.retry.limit(failure):
            return "retry"
        switch = (
            repair.trigger_on_retry_exhaustion_with_workspace_changes
            if failure.retryable
            else repair.trigger_on_provider_failure_with_workspace_changes
        )
        if not report.ok and self._may_repair(switch) and await worker.has_changed_anything():
            return "repair"
        raise error

    def _may_repair(self, switch: bool) -> bool:
        return self.recovery.repair.enabled and switch and self._count("repair") < self.recovery.repair.max_attempts

    def _count(self, mode: Mode) -> int:
        return sum(attempt.mode == mode for attempt in self.attempts)
