"""Hands notifications to the worker processes that send them. `__main__.py` is the program of those processes."""

import hashlib
import os
import re
from typing import NamedTuple

from spwn.core.config import Config, Settings
from spwn.core.environment import basic
from spwn.core.waiting import deadline
from spwn.notify.message import Message
from spwn.processes import Launcher
from spwn.workers.pool import Pool

_SECONDS = 90
_IDLE_SECONDS = 30


class Address(NamedTuple):
    """One of the URLs in `[notify]`. The URL is a secret, so the store uses its `id`, and messages use its `name`."""

    url: str
    place: int

    def __repr__(self) -> str:
        return self.name

    @property
    def id(self) -> str:
        return hashlib.sha256(self.url.encode()).hexdigest()[:32]

    @property
    def name(self) -> str:
        scheme = re.match(r"[a-z0-9]{1,20}://", self.url, re.IGNORECASE)
        return f"URL {self.place}{f' ({scheme[0]})' if scheme else ''}"


def addresses_in(config: Config) -> list[Address]:
    """Returns the URLs in `[notify]`, without duplicates, each with its position in the list."""
    urls = config.notify.urls
    return [Address(url, urls.index(url) + 1) for url in dict.fromkeys(urls)]


class Sender:
    def __init__(self, launcher: Launcher, settings: Settings) -> None:
        self._pool = Pool(launcher, _IDLE_SECONDS, program="spwn.notify")
        self._settings = settings

    async def check(self, address: Address) -> None:
        """Raises `invalid` if Apprise cannot use the URL. It sends nothing."""
        await self._ask("check", address.url)

    async def send(self, address: Address, message: Message) -> None:
        """Raises unless the service has taken the message."""
        variables = {**basic(self._settings.current.env), **basic(os.environ)}
        if certificates := variables.get("SSL_CERT_FILE") or variables.get("SSL_CERT_DIR"):
            variables["REQUESTS_CA_BUNDLE"] = certificates
        await self._ask("send", address.url, variables, message)

    def close(self) -> None:
        self._pool.close()

    async def _ask(self, *job: object) -> None:
        worker = await self._pool.acquire()
        try:
            async with deadline(_SECONDS, "the service did not answer"):
                await worker.ask(*job)
        finally:
            if worker.is_busy:
                worker.kill()
            self._pool.release(worker)
