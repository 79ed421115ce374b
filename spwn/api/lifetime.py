"""The state that decides when the server exits, shared between the server and the operations that affect it."""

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
    """Tells whether anything else keeps the server up. One that a service manager runs always has work."""
    is_released: bool = False
    """True if the server should exit as soon as it is idle, and not after the usual delay."""
