"""The limits on spending that a workflow's `meta` and the settings can set."""

import datetime
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from spwn.core.models import InputModel, TomlFile
from spwn.core.waiting import now


class Period(NamedTuple):
    """A calendar day or month, in the server's time zone."""

    start: datetime.date
    end: datetime.date
    """The first day of the next period."""

    @property
    def end_ms(self) -> int:
        return int(datetime.datetime.combine(self.end, datetime.time()).timestamp() * 1000)

    @classmethod
    def current(cls, per: str) -> "Period":
        today = datetime.date.fromtimestamp(now())
        if per == "day":
            return cls(today, today + datetime.timedelta(days=1))
        first = today.replace(day=1)
        return cls(first, (first + datetime.timedelta(days=31)).replace(day=1))


class Budget(InputModel):
    usd: float | None = Field(None, ge=0)
    tokens: int | None = Field(None, ge=0)
    per: Literal["run", "day", "month"] = "run"

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.usd is None and self.tokens is None:
            raise ValueError("give usd, tokens or both")
        return self

    def period(self) -> Period | None:
        """Returns the day or month that the budget currently covers, or None if it is a budget per run."""
        return None if self.per == "run" else Period.current(self.per)


class MachineBudget(Budget):
    """The budget for all runs and sessions together, in every project."""

    model_config = TomlFile.model_config
    per: Literal["day", "month"] = "month"
