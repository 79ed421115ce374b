"""This module validates a workflow's `meta`."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, StrictBool, model_validator

from spwn.core import limits
from spwn.core.budgets import Budget
from spwn.core.config import ConfineOption
from spwn.core.errors import did_you_mean
from spwn.core.models import AlsoAccepts
from spwn.core.secrets import SecretName
from spwn.runs.extensible import Extensible
from spwn.runs.inputs import Input, fill
from spwn.runs.permissions import Permissions
from spwn.runs.schedule import Schedule


class Meta(Extensible):
    """A workflow's `export const meta`."""

    name: str | None = None
    description: str | None = None
    keep_alive: StrictBool = False
    """Restart `main` whenever it returns or throws, after 5, 10, 20 ... 300 seconds."""
    inputs: dict[str, Input] = Field(default_factory=dict)
    events: dict[str, dict[str, Any]] | None = None
    """From each event's name to the JSON Schema, or Standard Schema, of its data. This makes an event workflow: it
    has many runs, which park while they wait, and its calls with effects must be in steps."""
    starts: list[str] = Field(default_factory=list)
    """The events that may create a run."""
    schedule: Annotated[Schedule, AlsoAccepts("string")] | None = None
    """A cron expression. On while the workflow's autostart is."""
    budget: Budget | None = None
    """Once it is spent, live turns are interrupted and new ones reject with `budget`. It survives restarts."""
    secrets: list[SecretName] = Field(default_factory=list)
    """The secrets that it reads as `spwn.secrets`. It does not start without them."""
    confine: ConfineOption | None = None
    """For each of its sessions that has no `confine` of its own."""
    permissions: Permissions | None = None
    """Absent, everything is allowed. Present, only what it lists: any other call rejects with `denied`."""
    expose: StrictBool = False
    """Offers the workflow to Agent Tool Protocol clients, as `api.workflows.NAME(inputs)`."""
    memory_mb: int = Field(limits.HEAP_MB, ge=8, le=16384)
    """The limit on the JavaScript heap. 256 by default."""

    @property
    def has_events(self) -> bool:
        return self.events is not None

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.keep_alive and self.has_events:
            raise ValueError("a workflow with events cannot also be keepAlive")
        if self.keep_alive and self.expose:
            raise ValueError("a keepAlive workflow never gives a result, so it cannot be exposed")
        for name in set(self.starts) - set(self.events or {}):
            raise ValueError(
                f"starts has '{name}', which is not in events: {did_you_mean(name, list(self.events or {}))}"
            )
        return self

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)

    def fill_inputs(self, given: Mapping[str, object]) -> dict[str, object]:
        return fill(self.inputs, given)
