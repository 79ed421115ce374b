"""The retry policy says how often, and how soon, an agent is resumed, retried or asked to repair its work.

The policy goes by the failure classes that `spwn.agents.failures` recognises, and those that a simulated packet states.
"""

import random
from typing import ClassVar, NamedTuple

from pydantic import Field, field_validator

from spwn.agents.failures import classify
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import InputModel

RETRIES = {
    **dict.fromkeys(("provider_capacity", "provider_rate_limit"), 5),
    **dict.fromkeys(("provider_auth_claim", "provider_config_claim", "provider_runtime_claim", "unknown"), 3),
    **dict.fromkeys(("protocol_error", "transport_disconnect", "transport_timeout"), 4),
}
RESUMABLE = ("protocol_error", "transport_disconnect", "transport_timeout")
REFUSALS = ("approval_denied", "cli_confirmation_missing", "cli_confirmation_mismatch")
NEVER_RETRIED = ("user_cancelled", "guardrail_blocked", *REFUSALS)


class Failure(NamedTuple):
    """A class of failure, with what the retry policy allows after it."""

    kind: str
    retryable: bool
    resumable: bool
    delay_ms: float | None = None
    most_retries: int | None = None

    @classmethod
    def of_class(cls, kind: str) -> "Failure":
        return cls(kind, kind not in NEVER_RETRIED, kind in RESUMABLE)

    @classmethod
    def of(cls, error: SpwnError) -> "Failure | None":
        """Classifies an error.

        Returns None if the agent did not cause it, as when a budget is spent: no retry can help.
        """
        if isinstance(stated := error.details.get("failure"), dict):
            return cls(**stated)
        kind = classify(error)
        return cls.of_class(kind) if kind else None


class Retry(InputModel):
    """The bounds on sending the same prompt again after the agent has failed."""

    is_written_in_snake_case: ClassVar[bool] = True
    max_attempts: int | None = Field(None, ge=0, le=1000)
    base_delay_ms: float = Field(1000, ge=0)
    max_delay_ms: float = Field(30_000, ge=0)
    jitter: bool = True
    class_attempts: dict[str, int] = Field(default_factory=dict)

    @field_validator("class_attempts")
    @classmethod
    def _are_bounded(cls, given: dict[str, int]) -> dict[str, int]:
        for kind, count in given.items():
            if not 0 <= count <= 1000:
                raise ValueError(f"{kind} should be from 0 to 1000, not {count}")
        return given

    def require_known_classes(self, where: str) -> None:
        known = [*RETRIES, *NEVER_RETRIED]
        for kind in self.class_attempts.keys() - known:
            raise SpwnError("invalid", f"{where}: unknown class of failure '{kind}': {did_you_mean(kind, known)}")

    def limit(self, failure: Failure) -> int:
        general = RETRIES.get(failure.kind, 3) if self.max_attempts is None else self.max_attempts
        limit = self.class_attempts.get(failure.kind, general) if failure.retryable else 0
        return limit if failure.most_retries is None else min(limit, failure.most_retries)

    def seconds_before(self, number: int, failure: Failure) -> float:
        base = self.base_delay_ms if failure.delay_ms is None else failure.delay_ms
        delay = min(base * 2.0 ** (number - 1), max(base, self.max_delay_ms)) / 1000
        return random.uniform(delay / 2, delay) if self.jitter else delay


class Repair(InputModel):
    """The bounds on asking the agent to correct work that failed a check."""

    is_written_in_snake_case: ClassVar[bool] = True
    enabled: bool = True
    max_attempts: int = Field(2, ge=0, le=1000)
    trigger_on_nominal_success_with_failed_verifier: bool = True
    trigger_on_provider_failure_with_workspace_changes: bool = True
    trigger_on_retry_exhaustion_with_workspace_changes: bool = True


class Recovery(InputModel):
    """The bounds on trying again, for a checked turn or a packet's prompt."""

    is_written_in_snake_case: ClassVar[bool] = True
    resume_attempts: int = Field(2, ge=0, le=1000)
    """In each attempt, after the agent has died or fallen silent. 2 by default."""
    max_steers: int = 3
    """How many messages `spwn packet steer` may send to one prompt. It does not bound `session.steer`."""
    retry: Retry = Field(default_factory=Retry)
    """After the agent has failed: 3 to 5 times by default, by the class of failure."""
    repair: Repair = Field(default_factory=Repair)
    """After a check has failed: 2 times by default."""
