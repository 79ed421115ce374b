"""The principal of a piece of work is whoever asked for it: a run, or a person.

Several runs and people can use one session, so the variables, the log and the budget go with each request.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from spwn.agents.scripted import Script
from spwn.core.budgets import Budget
from spwn.core.config import Confine
from spwn.core.environment import OWNER, Environment
from spwn.core.project import Project


class Payer(NamedTuple):
    """A run, or a person, whose spending a charge is added to."""

    project: str
    workflow: str | None
    run: int | None
    budget: Budget | None


class Account(NamedTuple):
    """Says whose spending counts against a budget. All who share a budget have equal accounts."""

    project: str
    workflow: str | None
    run: int | None
    """None for a budget by the day or the month, which all of the workflow's runs share."""
    per: str

    @classmethod
    def of(cls, payer: Payer) -> "Account":
        per = payer.budget.per if payer.budget else "run"
        return cls(payer.project, payer.workflow, payer.run if per == "run" else None, per)

    @classmethod
    def of_the_machine(cls, budget: Budget) -> "Account":
        return cls("", None, None, budget.per)

    @property
    def is_the_machines(self) -> bool:
        return not self.project


@dataclass(frozen=True)
class Principal:
    """Who pays for a piece of work, which variables it sees, and where it is logged.

    A turn keeps the principal that sent it, whoever waits for it afterwards.
    """

    project: Project
    """The project that the work is done in."""
    env: Environment
    log: Callable[[str, str], None]
    """Called with a level and a message."""
    workflow: str | None = None
    run: int | None = None
    """The run's number in the store, or None for a person."""
    run_id: str | None = None
    budget: Budget | None = None
    ancestors: tuple[Payer, ...] = ()
    """For a child run: its parent, that run's parent, and so on. What it spends counts against their budgets too."""
    own_project: Project | None = None
    """The run's own project, while it works in another."""
    confine: bool | Confine | None = None
    """The default for new sessions, from the workflow's `meta.confine`."""
    branch: str | None = None
    """The branch that the run is pinned to, which its sessions start from unless they name a base."""
    resumed_at: int | None = None
    """When a person last resumed the run."""
    fatal_turn: str | None = None
    """The turn whose failure ended the run before it was resumed."""
    stopped: asyncio.Future[None] | None = None
    """Done once the run has been told to stop."""
    script: Script | None = None
    """If there is a script, it plays every agent's part and no real agent is started."""

    @property
    def home(self) -> Project:
        """The run's own project, even while it works in another."""
        return self.own_project or self.project

    @property
    def is_person(self) -> bool:
        return self.run is None

    @property
    def can_consent(self) -> bool:
        """True for a person, unless the command came from a process that spwn started, such as an agent or a hook."""
        return self.is_person and not self.env.get(OWNER)

    @property
    def payers(self) -> tuple[Payer, ...]:
        """This run or person, and then its ancestors."""
        return Payer(self.home.id, self.workflow, self.run, self.budget), *self.ancestors

    @property
    def budgets(self) -> dict[Account, Budget]:
        """Every budget that this principal's spending counts against."""
        return {Account.of(payer): payer.budget for payer in self.payers if payer.budget}

    @property
    def is_stopped(self) -> bool:
        return self.stopped is not None and self.stopped.done()

    def working_in(self, project: Project) -> "Principal":
        """Returns the same run, log, variables and budgets, at work in another project, where no pin applies."""
        if project == self.project:
            return self
        return replace(self, project=project, own_project=self.home, branch=None)
