"""The operation that serves the OpenAPI document, for `spwn openapi`."""

import asyncio

from spwn.api.describe import openapi
from spwn.api.operation import operation
from spwn.core.models import Json


@operation(http="GET /openapi.json")
async def document() -> dict[str, Json]:
    """Gives the OpenAPI document of these routes."""
    return await asyncio.to_thread(openapi.document)
