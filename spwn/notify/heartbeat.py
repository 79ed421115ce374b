"""Fetches `[notify] heartbeat` again and again, so that a monitor notices when the server has died."""

import asyncio
import logging

from spwn.core.config import Settings
from spwn.core.errors import SpwnError
from spwn.core.http import Http
from spwn.runs.environments import Environments

_BETWEEN_BEATS_SECONDS, _AFTER_A_FAILURE_SECONDS, _ANSWER_SECONDS = 180, 30, 20


class Heartbeat:
    def __init__(self, settings: Settings, http: Http, environments: Environments) -> None:
        self._settings = settings
        self._http = http
        self._environments = environments
        self._url: str | None = None
        self._beating: asyncio.Task[None] | None = None

    @property
    def is_on(self) -> bool:
        return self._url is not None

    def start(self) -> None:
        self._settings.listeners.append(self._follow_settings)
        self._follow_settings()

    def close(self) -> None:
        if self._beating:
            self._beating.cancel()

    async def beat(self, url: str) -> None:
        """Sends one heartbeat, and raises if that fails. The error leaves out the URL, which is a secret."""
        env = self._environments.default(None)
        try:
            response = await self._http.request("GET", url, {}, None, _ANSWER_SECONDS, env=env)
        except SpwnError as error:
            raise SpwnError(error.code, "the monitor could not be reached") from None
        if response.status >= 300:
            raise SpwnError("http", f"the monitor answered with status {response.status}")

    def _follow_settings(self) -> None:
        if (url := self._settings.current.notify.heartbeat) != self._url:
            self.close()
            self._url, self._beating = url, asyncio.create_task(self._keep_beating(url)) if url else None

    async def _keep_beating(self, url: str) -> None:
        was_heard = True
        while True:
            try:
                await self.beat(url)
                was_heard = True
            except SpwnError as error:
                if was_heard:
                    logging.getLogger("spwn").warning("the heartbeat failed: %s", error.message)
                was_heard = False
            await asyncio.sleep(_BETWEEN_BEATS_SECONDS if was_heard else _AFTER_A_FAILURE_SECONDS)
