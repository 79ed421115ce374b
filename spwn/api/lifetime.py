"""The server's own life, as operations see it."""

import asyncio
from dataclasses import dataclass, field

from spwn.core.waiting import now_ms


@dataclass
class Lifetime:
    started_at: int = field(default_factory=now_ms)
    ending: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once the server is to shut down."""
    requests: int = 0
    """The number of HTTP requests under way, which keep an idle server up."""
