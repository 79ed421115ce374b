"""On whose behalf a session works."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, model_validator

from spwn.agents.scripted import Script
from spwn.core.environment import Environment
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
    """A run, or a person at the command line. A session takes its variables from the last one to set it to work."""

    project: Project
    env: Environment
    log: Callable[[str, str], None]
    """Takes a level and a message."""
    workflow: str | None = None
    run: int | None = None
    run_id: str | None = None
    budget: Budget | None = None
    stopped: asyncio.Future[None] | None = None
    script: Script | None = None
    """With one, no real agent is started."""
