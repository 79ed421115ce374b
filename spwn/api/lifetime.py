"""The server's own life, as operations see it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from spwn.core.waiting import now_ms


@dataclass
class Lifetime:
    started_at: int = field(default_factory=now_ms)
    ending: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once the server is to shut down."""
    requests: int = 0
    """The number of HTTP requests under way, which keep an idle server up."""
    has_work: Callable[[], bool] = lambda: True
    """Tells whether anything else keeps it up. A server that a service manager runs always has work."""
    is_released: bool = False
    """True once it is to end as soon as it is idle, and not only when it has long been."""
