"""The operations that `spwn mcp` uses to list its tools and to call them."""

import asyncio
import json

from pydantic import Field

from spwn.api.abridging import abridged
from spwn.api.caller import Person
from spwn.api.describe import tools
from spwn.api.dispatcher import Dispatcher
from spwn.api.operation import operation
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.masking import mask_json
from spwn.core.models import InputModel, Json

_LONGEST_ANSWER = 40_000


class CallTool(InputModel):
    name: str
    input: dict[str, Json] = Field(default_factory=dict)


@operation(http="GET /tools", socket_only=True)
async def listed() -> list[tools.Tool]:
    return await asyncio.to_thread(tools.described)


@operation(http="POST /tools", socket_only=True)
async def call(params: CallTool, caller: Person, dispatcher: Dispatcher) -> str:
    """Calls a tool for a person's own agent, and gives the answer as JSON text that a model has room for."""
    if (tool := tools.offered().get(params.name)) is None:
        known = ", ".join(tools.offered())
        raise SpwnError("not-found", f"there is no tool '{params.name[:100]}': choose from {known}")
    answer = await dispatcher.call(tool, caller.as_mcp_agent(), params.input)
    return await asyncio.to_thread(_for_a_model, answer.value, caller.env)


def _for_a_model(value: Json, env: Environment) -> str:
    """Masks and then shortens an answer. In the other order, a secret that was cut in half would not be recognised."""
    return abridged(json.loads(mask_json(json.dumps(value), env.mask)), _LONGEST_ANSWER)
