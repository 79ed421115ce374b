"""Operations that report what agents have cost, and how much of each budget is spent."""

import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator
from typing_extensions import TypedDict

from spwn.api.caller import Person
from spwn.api.operation import operation
from spwn.core.budgets import Budget, Period
from spwn.core.config import Settings
from spwn.core.models import InputModel
from spwn.core.project import Project
from spwn.runs.meta import Meta
from spwn.runs.projects import Projects
from spwn.sessions.budget import Ledger
from spwn.sessions.principal import Account, Payer
from spwn.sessions.views import Usage
from spwn.store.spending import Grouping, SpendingTable


def _as_day(given: object) -> str:
    """Returns a date in ISO form. A month, as in 2027-01, stands for its first day."""
    text = str(given).strip()
    try:
        return datetime.date.fromisoformat(f"{text}-01" if len(text) == len("2027-01") else text).isoformat()
    except ValueError:
        raise ValueError(f"'{text}' is no date: write the year, month and day, as in 2027-01-31") from None


class UsageQuery(InputModel):
    by: Grouping = "workflow"
    since: Annotated[str, BeforeValidator(_as_day)] | None = None
    """The first day to count, in the server's time zone, as in 2027-01-31."""
    all: bool = False
    """Count every project."""


class UsageGroup(TypedDict):
    group: str | None
    """Null for a person's own sessions, which are no workflow's, and for a model that is not known."""
    turns: int
    tokens: int
    usd: float | None
    """Null if no cost is known, which is not the same as free."""
    unpricedTurns: int
    """How many of the turns have no known cost."""


class SpentJson(Usage):
    estimate: int
    """An estimate of the tokens of turns that have not reported yet."""


class BudgetUse(TypedDict):
    usd: float | None
    tokens: int | None
    per: Literal["run", "day", "month"]
    spent: SpentJson


class Budgets(TypedDict):
    today: str
    """The date in the server's time zone, by which budgets count."""
    machine: BudgetUse | None
    workflows: dict[str, BudgetUse]
    """The project's workflows that have a daily or monthly budget, by name."""


@operation(http="GET /usage")
async def usage(params: UsageQuery, caller: Person, spending: SpendingTable) -> list[UsageGroup]:
    """Adds up what agents have cost, costliest first or by date. A child run counts under its own workflow."""
    groups = spending.usage(params.by, caller.project_to_list(every=params.all), params.since or "")
    return [
        {"group": group, "turns": turns, "tokens": tokens, "usd": usd, "unpricedTurns": unpriced}
        for group, turns, tokens, usd, unpriced in groups
    ]


@operation(http="GET /budgets")
async def budgets(project: Project, projects: Projects, settings: Settings, ledger: Ledger) -> Budgets:
    """Says how much of each daily or monthly budget has been spent."""
    settings.reload()
    machine = settings.current.budget
    return {
        "today": Period.current("day").start.isoformat(),
        "machine": budget_use(machine, Account.of_the_machine(machine), ledger) if machine else None,
        "workflows": {
            name: budget_use(meta.budget, Account.of(Payer(project.id, name, None, meta.budget)), ledger)
            for name, _, _, meta, _ in await projects.catalog(project).all()
            if isinstance(meta, Meta) and meta.budget and meta.budget.per != "run"
        },
    }


def budget_use(budget: Budget, account: Account, ledger: Ledger) -> BudgetUse:
    spent = ledger.spent(account)
    used: SpentJson = {"tokens": spent.tokens, "usd": spent.usd, "estimate": spent.estimate}
    return {"usd": budget.usd, "tokens": budget.tokens, "per": budget.per, "spent": used}
