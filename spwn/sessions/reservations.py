"""Lets turns start only while their budget has room, counting what the running ones are still likely to cost.

Most agents report a cost only when a turn ends. Without this, a fan-out would overshoot its budget by all of its turns.

What earlier turns cost says little about a new fan-out: a planner's turn is cheap, and the workers' are expensive. So
until a similar turn has ended, each is assumed to cost as much as a long turn of a large model. Turns are similar if
their prompts start with the same words, or if they are in one fan-out and have the same position in their sessions.
"""

import asyncio
import math
import re
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

from cachetools import LRUCache

from spwn.core.budgets import Budget
from spwn.sessions.principal import Account, Principal
from spwn.store.spending import Spent

_LONG_TURN_USD, _LONG_TURN_TOKENS = 5, 2_000_000
_WORDS_COMPARED, _OPENINGS_KEPT = 3, 10_000


@dataclass(eq=False)
class Reservation:
    """One turn's claim on its principal's budgets."""

    principal: Principal
    budgets: dict[Account, Budget]
    session: str
    position: int = 0
    """How many turns its session has had before."""
    prompt: str = ""
    usd: float = 0
    tokens: int = 0
    """`usd` and `tokens` are what has been charged for the turn so far."""
    ran_to_its_end: bool = False

    @property
    def opening(self) -> tuple[str, ...]:
        return tuple(re.sub(r"\d+", "", self.prompt[:200]).split()[:_WORDS_COMPARED])

    @property
    def place(self) -> tuple[str | None, int]:
        """The turn's workflow and its position in its session. Children of several workflows can share a budget."""
        return self.principal.workflow, self.position

    @property
    def caller(self) -> str | None:
        """The session whose agent started this turn's run, and may well be waiting for it."""
        return self.principal.env.get("SPWN_TERMINAL_ID")


class Reservations:
    def __init__(self, spent_by: Callable[[Account], Spent]) -> None:
        self._spent_by = spent_by
        self._waiting: dict[Reservation, asyncio.Event] = {}
        self._running: dict[str, Reservation] = {}
        """The running reservations by session id. A session has one turn at a time."""
        self._callers: weakref.WeakValueDictionary[str, Reservation] = weakref.WeakValueDictionary()
        """The latest turn of each session, with or without a budget, since a chain of callers can pass through any."""
        self._priced_places: dict[Account, set[object]] = {}
        """For each budget, the `place` of every turn that has finished in the current fan-out, which ends when none is
        left.
        """
        self._priced_openings: LRUCache[object, bool] = LRUCache(_OPENINGS_KEPT)

    async def acquire(self, reservation: Reservation) -> None:
        self._callers[reservation.session] = reservation
        if not reservation.budgets:
            return
        granted = self._waiting[reservation] = asyncio.Event()
        self.admit()
        if not granted.is_set():
            reservation.principal.log("debug", f"session {reservation.session[:8]} waits for room in the budget")
        await granted.wait()

    def release(self, reservation: Reservation) -> None:
        """Releases a reservation, or ends the wait for one."""
        if waiting := self._waiting.pop(reservation, None):
            waiting.set()
        self._running.pop(reservation.session, None)
        for account in reservation.budgets:
            if not any(account in other.budgets for other in chain(self._running.values(), self._waiting)):
                self._priced_places.pop(account, None)
            elif reservation.ran_to_its_end:
                self._priced_places.setdefault(account, set()).add(reservation.place)
            if reservation.ran_to_its_end:
                self._priced_openings[account, reservation.opening] = True
        self.admit()

    def admit(self) -> None:
        """Starts the waiting turns that have room, oldest first. It is called whenever there may be more room."""
        held_back = set()
        for reservation in list(self._waiting):
            alike = (*reservation.budgets, reservation.caller)
            if alike not in held_back and all(self._has_room(reservation, each) for each in reservation.budgets):
                self._running[reservation.session] = reservation
                self._waiting.pop(reservation).set()
            else:
                held_back.add(alike)

    def _has_room(self, reservation: Reservation, account: Account) -> bool:
        callers = self._callers_of(reservation)
        running = [
            other for other in self._running.values() if account in other.budgets and other.session not in callers
        ]
        if not running:
            return True
        spent = self._spent_by(account)
        budget, unpriced = reservation.budgets[account], [not self._is_priced(each, account) for each in running]
        usd, tokens = [each.usd for each in running], [each.tokens for each in running]
        unknown = 0 if account.is_the_machines else None  # otherwise the month's first turn would hold up every project
        highest_usd, highest_tokens = (
            unknown if each is None else each for each in (spent.turn_usd, spent.turn_tokens)
        )
        held_usd = _remaining_cost(usd, highest_usd, [_LONG_TURN_USD * each for each in unpriced])
        held_tokens = _remaining_cost(tokens, highest_tokens, [_LONG_TURN_TOKENS * each for each in unpriced])
        return _is_within(budget.usd, (spent.usd or 0) + held_usd) and _is_within(
            budget.tokens, (spent.tokens or 0) + spent.estimate + held_tokens
        )

    def _is_priced(self, reservation: Reservation, account: Account) -> bool:
        places = self._priced_places.get(account, ())
        return reservation.place in places or (account, reservation.opening) in self._priced_openings

    def _callers_of(self, reservation: Reservation) -> set[str]:
        """Returns the session that called for this turn, the one that called for that session's turn, and so on."""
        callers: set[str] = set()
        link: Reservation | None = reservation
        while link and link.caller and link.caller not in callers:
            callers.add(link.caller)
            link = self._callers.get(link.caller)
        return callers


def _remaining_cost(running: Sequence[float], highest: float | None, at_least: Sequence[float]) -> float:
    """Estimates what the running turns will yet cost, if each ends up as expensive as the most expensive so far.

    While no cost is known at all, the estimate is infinite. `at_least` has a floor for each turn, which is ignored if
    the turns report their cost as they go, since those can be interrupted in time.
    """
    if highest is None and not any(running):
        return math.inf
    return sum(
        max(highest or 0, max(running) or least) - so_far for so_far, least in zip(running, at_least, strict=True)
    )


def _is_within(limit: float | None, amount: float) -> bool:
    return limit is None or round(amount, 9) < limit
