"""This module keeps each attempt to its share of the server's descriptors and memory. What is over it queues."""

import asyncio
import contextlib
import resource
from collections.abc import AsyncIterator
from weakref import WeakKeyDictionary, proxy

from spwn.core.backlog import Backlog
from spwn.core.home import Home
from spwn.runs.attempt import Attempt

_COMMANDS_AT_ONCE = 256
_DESCRIPTORS_FOR_EACH_COMMAND = 16  # a command holds up to six, so this leaves most of them to other runs
_STARTS_AT_ONCE = 16
_READS_AT_ONCE = 2
_CONTRACTS_AT_ONCE = 8


class Allowance:
    def __init__(self, attempt: Attempt, home: Home) -> None:
        # The sandbox refers back to the attempt, so a strong reference would keep both alive.
        sandbox = proxy(attempt.sandbox)
        # Any question will do, since the code answers it only after it has taken the messages before it.
        self.backlog = Backlog(lambda: sandbox.ask("openSteps"), home.path)
        self.reads = asyncio.Semaphore(_READS_AT_ONCE)
        """A read holds one of these from when it starts until the backlog has room for what it has read."""
        self.contracts = asyncio.Semaphore(_CONTRACTS_AT_ONCE)
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        affordable = descriptors // _DESCRIPTORS_FOR_EACH_COMMAND if descriptors > 0 else _COMMANDS_AT_ONCE
        self._commands = asyncio.Semaphore(min(_COMMANDS_AT_ONCE, affordable))
        self._starts = asyncio.Semaphore(_STARTS_AT_ONCE)

    @contextlib.asynccontextmanager
    async def command(self) -> AsyncIterator[None]:
        """Waits for a slot for one command.

        Starting a process blocks the loop, so only a few start in each iteration.
        """
        async with self._commands:
            async with self._starts:
                await asyncio.sleep(0)
            yield


_allowances: WeakKeyDictionary[Attempt, Allowance] = WeakKeyDictionary()


def allowance_of(attempt: Attempt, home: Home) -> Allowance:
    """Gives the attempt's allowance, which is made when it is first needed."""
    if attempt not in _allowances:
        _allowances[attempt] = Allowance(attempt, home)
    return _allowances[attempt]
