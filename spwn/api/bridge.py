"""Serves the calls that come from one attempt's sandbox. The other half is `runtime/bridge.js`."""

import asyncio
import contextlib
import functools
import importlib
import os
from collections.abc import Callable, Iterator
from typing import Any

from pydantic.alias_generators import to_snake

from spwn.api.dispatcher import Dispatcher
from spwn.api.operation import Channel, Followed, Operation
from spwn.api.permit import Permit
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel, Json
from spwn.github.client import GitHub
from spwn.github.transport import GitHubTransport
from spwn.runs.attempt import Attempt
from spwn.sessions import views

# More than this queue here, since httpx takes time quadratic in its number of connections.
_FETCHES_AT_ONCE = 100


class Bridge:
    """A bridge is the sandbox's host, and the `Caller` of each operation that the workflow calls."""

    def __init__(self, attempt: Attempt, dispatcher: Dispatcher, github: GitHubTransport) -> None:
        self.channel: Channel = "workflow"
        self.principal = principal = attempt.principal
        self.project, self.env = principal.project, principal.env
        search_path = self.env.get("PATH") or os.defpath
        self.permit = Permit(attempt.grants, self.project.dir, search_path) if attempt.grants else None
        self.attempt: Attempt | None = attempt
        self.github = GitHub(github, self.env, functools.partial(principal.log, "warn"))
        self.notes: list[str] = []
        self.fetches = asyncio.Semaphore(_FETCHES_AT_ONCE)
        self._attempt = attempt
        self._dispatcher = dispatcher
        self._effects: dict[object, tuple[str, asyncio.Task[Any]]] = {}
        self._waits: dict[object, tuple[Callable[[Any], str], InputModel | None]] = {}

    @property
    def waiting_for(self) -> str | None:
        if not self._waits:
            return None
        describe, params = next(reversed(self._waits.values()))
        others = len(self._waits) - 1
        return self.env.mask(describe(params)) + (f" and {others} more" if others else "")

    @property
    def unfinished_effects(self) -> list[str]:
        """The names of the calls with effects that are under way, leaving out any that the workflow has aborted."""
        return list(dict.fromkeys(name for name, task in self._effects.values() if not task.cancelling()))

    def log(self, level: str, text: str) -> None:
        self.principal.log(level, text)

    async def call(self, name: str, arguments: object, in_step: bool) -> Json:
        """Runs an operation. A call on a session also gives the session's fields, which keeps them fresh."""
        forbids_effects = self._attempt.parks and not in_step
        value, session = await self._dispatcher.call(_named(name), self, arguments, forbids_effects=forbids_effects)
        value = value.result if isinstance(value, Followed) else value
        return {"session": views.fields(session), "value": value} if session else value

    @contextlib.contextmanager
    def tracking(self, operation: Operation, params: InputModel | None) -> Iterator[None]:
        ticket = object()
        if operation.has_effects(params) and (task := asyncio.current_task()):
            self._effects[ticket] = str(operation.workflow), task
        if operation.waiting:
            self._waits[ticket] = operation.waiting, params
            self._attempt.changed.notify()
        try:
            yield
        finally:
            self._effects.pop(ticket, None)
            if self._waits.pop(ticket, None):
                self._attempt.changed.notify()


@functools.cache
def _named(name: str) -> Operation:
    """Finds the operation `MODULE.FUNCTION`. A module is imported when one of its operations is first called."""
    module, _, function = name.partition(".")
    found = getattr(importlib.import_module(f"spwn.api.operations.{module}"), to_snake(function), None)
    if not (isinstance(found, Operation) and found.workflow):
        raise SpwnError("invalid", f"there is no call {name}")
    return found
