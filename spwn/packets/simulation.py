"""Turns a prompt's `simulate` script into steps for the scripted agent."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from spwn.agents import scripted
from spwn.checks.contract import Several
from spwn.checks.recovery import RETRIES, Failure
from spwn.core.errors import SpwnError
from spwn.packets.options import LenientModel

_CLASSES = {
    **{kind: kind for kind in (*RETRIES, "user_cancelled", "approval_denied", "guardrail_blocked")},
    **dict.fromkeys(("unknown", "transport_disconnect"), "provider_runtime_claim"),
    **dict.fromkeys(("transport_error", "transport_exit"), "transport_disconnect"),
    "rate_limit": "provider_rate_limit",
    "auth_error": "provider_auth_claim",
    "config_invalid": "provider_config_claim",
}


class Write(LenientModel):
    path: str
    text: str = ""
    append: bool = False
    repo: str | None = None


class StatedRecovery(LenientModel):
    """How a simulated error says that it should be recovered from, in place of the default for its kind."""

    kind: str = Field("unknown", alias="class")
    retryable: bool = False
    resumeable: bool = False
    local_deterministic: bool = False
    suggested_delay_ms: float | None = Field(None, ge=0)
    suggested_max_attempts: int | None = Field(None, ge=0)


class SimulatedError(LenientModel):
    kind: str = "unknown"
    message: str | None = None
    stderr: str | None = None
    recovery: StatedRecovery | None = None

    @field_validator("recovery", mode="before")
    @classmethod
    def _without_question_marks(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {str(key).rstrip("?"): value for key, value in given.items()} or None

    def to_error(self) -> SpwnError:
        """Returns the error that a real agent's failure of this kind would raise."""
        failure = Failure.of_class(_CLASSES.get(self.kind, "provider_runtime_claim"))
        if stated := self.recovery:
            is_transient = not stated.local_deterministic
            flags = (stated.retryable and is_transient, stated.resumeable and is_transient)
            failure = Failure(stated.kind, *flags, stated.suggested_delay_ms, stated.suggested_max_attempts)
        message = "\n".join(filter(None, (self.message or self.kind, self.stderr)))
        return SpwnError("agent-error", message, failure=failure._asdict())


class Step(LenientModel):
    """What the simulated agent writes, says and fails with in one attempt."""

    writes: Several[Write] = Field(default_factory=list)
    messages: Several[str] = Field(default_factory=list)
    error: SimulatedError | None = None

    def to_scripted(self, folders: Mapping[str, Path]) -> scripted.Step:
        writes = [
            scripted.Write(Path(folders[each.repo] if each.repo else "", each.path), each.text, each.append)
            for each in self.writes
        ]
        return scripted.Step(
            writes=tuple(writes), messages=tuple(self.messages), error=self.error.to_error() if self.error else None
        )


class Simulation(LenientModel):
    """A prompt's `simulate` script, with a step for each attempt and one for a resume."""

    attempts: Several[Step | None] = Field(default_factory=list)
    resume: Several[Step | None] = Field(default_factory=list)

    def step(self, attempt: int, *, is_resume: bool) -> Step:
        """Returns the step for an attempt, counted from 1, or an empty step if the script has none."""
        return next(iter(self.resume if is_resume else self.attempts[attempt - 1 :]), None) or Step()

    @property
    def repos(self) -> set[str]:
        return {write.repo for step in (*self.attempts, *self.resume) if step for write in step.writes if write.repo}
