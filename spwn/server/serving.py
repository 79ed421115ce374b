"""The server's life: from its socket being ready to its exit, when told to or when it has long been idle."""

import asyncio
import contextlib
import signal
import socket
from collections.abc import Iterator

import uvicorn

from spwn.home import Home
from spwn.server.app import create_app
from spwn.server.service import Service

_LARGEST_HEAD = 4 << 20  # it holds the caller's environment


class _Uvicorn(uvicorn.Server):
    """Without uvicorn's loop, which wakes ten times a second to see whether it should exit."""

    def __init__(self, service: Service) -> None:
        config = uvicorn.Config(
            create_app(service),
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
            h11_max_incomplete_event_size=_LARGEST_HEAD,
        )
        super().__init__(config)
        self._service = service

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._service.ending.set)
        yield

    async def main_loop(self) -> None:
        await self._service.ending.wait()
        self._service.home.socket.unlink(missing_ok=True)
        await self._service.wind_down()


async def serve(home: Home, listener: socket.socket, *, on_demand: bool) -> None:
    service = await Service.open(home)
    if on_demand:
        # The first request resumes the runs, so that those of its project get its variables.
        asyncio.get_running_loop().call_later(2, service.resume)
        idle = asyncio.create_task(_end_when_idle(service))
    else:
        service.resume()
    await _Uvicorn(service).serve([listener])
    if on_demand:
        idle.cancel()
    await service.close()


async def _end_when_idle(service: Service) -> None:
    while True:
        await service.activity.until(lambda: not service.busy and not service.requests)
        try:
            await asyncio.wait_for(service.activity.changed(), service.settings.current.server_idle_seconds)
        except TimeoutError:
            if not service.busy and not service.requests:
                return service.ending.set()
