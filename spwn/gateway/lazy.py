"""Loads the gateway when a sandbox first needs it, so that a server with no confined session does not pay for it."""

import asyncio
import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spwn.gateway.server import Gateway


class LazyGateway:
    def __init__(self) -> None:
        self._gateway: Gateway | None = None

    async def get(self) -> "Gateway":
        if not self._gateway:
            module = await asyncio.to_thread(importlib.import_module, "spwn.gateway.server")
            self._gateway = self._gateway or module.Gateway()
        return self._gateway

    async def close(self) -> None:
        if self._gateway:
            await self._gateway.close()
