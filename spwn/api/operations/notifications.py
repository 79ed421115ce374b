"""The operation behind `spwn notify test`."""

import asyncio
from collections.abc import Awaitable

from typing_extensions import TypedDict

from spwn.api.operation import operation
from spwn.core.config import Settings
from spwn.core.errors import SpwnError
from spwn.core.home import Home
from spwn.notify.heartbeat import Heartbeat
from spwn.notify.message import Message
from spwn.notify.sender import Sender, addresses_in

_TEST = Message("spwn: a test", "Notifications from spwn reach you here.", "Sent by: spwn notify test")


class TriedUrl(TypedDict):
    name: str
    """The URL's place in the settings. The URL itself is a secret."""
    error: str | None


class NotificationTest(TypedDict):
    ok: bool
    tried: list[TriedUrl]


@operation(http="POST /notifications/test", socket_only=True)
async def test(home: Home, settings: Settings, sender: Sender, heartbeat: Heartbeat) -> NotificationTest:
    """Sends a message to each URL in `[notify]`, and fetches the heartbeat's."""
    settings.reload()
    tries = [_try(address.name, sender.send(address, _TEST)) for address in addresses_in(settings.current)]
    if url := settings.current.notify.heartbeat:
        tries.append(_try("heartbeat", heartbeat.beat(url)))
    if not tries:
        example = '[notify] and under it, for example, urls = ["ntfys://ntfy.sh/TOPIC"]'
        raise SpwnError("invalid", f"there is nobody to notify: in {home.config}, write {example}")
    tried = await asyncio.gather(*tries)
    return {"ok": not any(each["error"] for each in tried), "tried": tried}


async def _try(name: str, sending: Awaitable[None]) -> TriedUrl:
    try:
        await sending
    except SpwnError as error:
        return {"name": name, "error": error.message}
    return {"name": name, "error": None}
