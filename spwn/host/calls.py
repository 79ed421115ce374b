"""Declaring a host call, and the one place that dispatches them."""

import asyncio
import functools
import importlib
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar, get_type_hints

from pydantic.alias_generators import to_snake

from spwn.core.errors import SpwnError
from spwn.core.models import InputModel, parse
from spwn.core.waiting import Signal
from spwn.host.context import Context
from spwn.host.permit import Permit

A = TypeVar("A", bound=InputModel)
Function = Callable[[Context, A], Awaitable[object]]


Needs = Callable[[Permit, Any], object] | None
Effects = bool | Callable[[Any], bool]


class HostCall(Generic[A]):
    def __init__(
        self, function: Function[A], shown_as: str, needs: Needs, waiting: Callable[[A], str] | None, effects: Effects
    ) -> None:
        self.function = function
        self.shown_as = shown_as
        self.needs = needs
        self.waiting = waiting
        self.arguments: type[A] = get_type_hints(function)["given"]
        self.has_effects: Callable[[A], bool] = effects if callable(effects) else lambda given: effects


def host_call(
    shown_as: str, *, needs: Needs, waiting: Callable[[Any], str] | None = None, effects: Effects = False
) -> Callable[[Function[A]], HostCall[A]]:
    """Declares `function(context, given)`, whose `given` is validated by its annotation.

    `shown_as` is its name in errors, and `waiting` says what a run that has made the call is waiting for. A call has
    `effects` if making it again would do something twice.

    `needs` checks a workflow that declares permissions. It has no default, so no call is left open by oversight.
    """
    return lambda function: HostCall(function, shown_as, needs, waiting, effects)


def sessions_permission(permit: Permit, given: object) -> None:
    permit.sessions()


class Dispatcher:
    def __init__(self, context: Context, changed: Signal) -> None:
        self._context = context
        self._changed = changed
        self.unfinished: Counter[str] = Counter()
        """The calls with effects that are under way, by name."""
        self._pending: dict[object, tuple[Callable[[Any], str], InputModel]] = {}

    @property
    def waiting_for(self) -> str | None:
        if not self._pending:
            return None
        describe, given = next(reversed(self._pending.values()))
        others = len(self._pending) - 1
        return self._context.principal.env.mask(describe(given)) + (f" and {others} more" if others else "")

    def log(self, level: str, text: str) -> None:
        self._context.principal.log(level, text)

    async def call(self, name: str, arguments: object, in_step: bool) -> object:
        declared = _declaration(name)
        given = parse(declared.arguments, arguments, declared.shown_as)
        has_effects = declared.has_effects(given)
        self.unfinished[declared.shown_as] += has_effects
        try:
            await self._admit(declared, given, needs_a_step=has_effects and not in_step)
            return await self._make(declared, given)
        finally:
            self.unfinished[declared.shown_as] -= has_effects

    async def _admit(self, declared: HostCall[A], given: A, *, needs_a_step: bool) -> None:
        if declared.needs and (permit := self._context.permit):
            await asyncio.to_thread(declared.needs, permit, given)
        if self._context.parks and needs_a_step:
            advice = f'put it in a step, as in spwn.step("a name", () => {declared.shown_as}(...))'
            raise SpwnError("needs-step", f"every wake of an event run would do {declared.shown_as} again: {advice}")

    async def _make(self, declared: HostCall[A], given: A) -> object:
        ticket = object()
        if declared.waiting:
            self._pending[ticket] = declared.waiting, given
            self._changed.notify()
        try:
            return await declared.function(self._context, given)
        finally:
            if self._pending.pop(ticket, None):
                self._changed.notify()


@functools.cache
def _declaration(name: str) -> HostCall[Any]:
    """A module is imported when one of its calls is first made."""
    module, _, function = name.partition(".")
    found = getattr(importlib.import_module(f"spwn.host.{module}"), to_snake(function), None)
    if not isinstance(found, HostCall):
        raise SpwnError("invalid", f"there is no call {name}")
    return found
