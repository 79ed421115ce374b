"""`spwn.sleep`, which the timers use too."""

import asyncio

from spwn.api.operation import anyone, operation
from spwn.core.models import InputModel


class Duration(InputModel):
    ms: float


@operation(workflow="spwn.sleep", needs=anyone, waiting=lambda params: f"a sleep of {params.ms / 1000:g} s")
async def sleep(params: Duration) -> None:
    await asyncio.sleep(params.ms / 1000)
