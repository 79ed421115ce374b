"""Who asked for a piece of work: a run, or a person."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, model_validator

from spwn.agents.scripted import Script
from spwn.core.config import Confine
from spwn.core.environment import OWNER, Environment
from spwn.core.models import InputModel
from spwn.core.project import Project


class Budget(InputModel):
    usd: float | None = Field(None, ge=0)
    tokens: int | None = Field(None, ge=0)
    per: Literal["run", "day"] = "run"

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.usd is None and self.tokens is None:
            raise ValueError("give usd, tokens or both")
        return self


@dataclass(frozen=True)
class Principal:
    """A principal says who pays for a piece of work, which variables it sees, and where it is logged.

    A turn keeps the principal that sent it, whoever waits for it afterwards.
    """

    project: Project
    env: Environment
    log: Callable[[str, str], None]
    """Is called with a level and a message."""
    workflow: str | None = None
    run: int | None = None
    """The run's number in the store, or None for a person."""
    run_id: str | None = None
    budget: Budget | None = None
    confine: bool | Confine | None = None
    """What its workflow's `meta` asks for its sessions."""
    branch: str | None = None
    """The branch that the run is pinned to, which its sessions start from unless they name a base."""
    resumed_at: int | None = None
    """When a person last resumed the run."""
    fatal_turn: str | None = None
    """The turn whose failure had ended the run by then."""
    stopped: asyncio.Future[None] | None = None
    """Done once the run has been told to stop."""
    script: Script | None = None
    """If there is a script, it plays every agent's part and no real agent is started."""

    @property
    def is_person(self) -> bool:
        return self.run is None

    @property
    def can_consent(self) -> bool:
        """A command that an agent, a hook or a workflow has given is not a person's word."""
        return self.is_person and not self.env.get(OWNER)

    @property
    def budget_scope(self) -> tuple[str, str | None, int | None]:
        """Is the same for all whose spending counts against one budget."""
        return self.project.id, self.workflow, None if self.budget and self.budget.per == "day" else self.run

    @property
    def is_stopped(self) -> bool:
        return self.stopped is not None and self.stopped.done()
