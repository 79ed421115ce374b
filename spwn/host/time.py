"""`spwn.sleep`, and the timers."""

import asyncio

from spwn.core.models import InputModel
from spwn.host.calls import host_call
from spwn.host.context import Context


class Duration(InputModel):
    ms: float


@host_call("spwn.sleep", needs=None, waiting=lambda given: f"a sleep of {given.ms / 1000:g} s")
async def sleep(context: Context, given: Duration) -> None:
    await asyncio.sleep(given.ms / 1000)
