"""This module authenticates ATP clients, and keeps the state of each.

A client shows the server's key once, at `init`, and is given a token for its later requests.
"""

import asyncio
import hashlib
import hmac
import secrets
from dataclasses import dataclass, field

from typing_extensions import TypedDict

from spwn.atp.cache import Cache
from spwn.atp.wire import InitRequest, RequestError
from spwn.core.waiting import Signal, now_ms

_TOKEN_MS = 3_600_000
_FORGOTTEN_AFTER_MS = 2 * _TOKEN_MS
_MOST_CLIENTS = 10_000


class Credentials(TypedDict):
    """This is the response to `init` and to a token's refresh. The times are in milliseconds since the epoch."""

    clientId: str
    token: str
    expiresAt: int
    tokenRotateAt: int


@dataclass
class Client:
    declared: InitRequest
    """This is what the client declared at `init`: its tools and its services."""
    id: str = field(default_factory=lambda: f"cli_{secrets.token_hex(16)}")
    cache: Cache = field(default_factory=Cache)
    seen_at: int = field(default_factory=now_ms)
    compiling: asyncio.Lock = field(default_factory=asyncio.Lock)
    live: int = 0
    """This counts the client's executions that have not ended, including the paused ones."""
    paused: int = 0
    changed: Signal = field(default_factory=Signal)
    """This signal is notified when one of the client's executions is resumed or ends."""


class Clients:
    """This is the registry of clients, which issues and checks their tokens.

    A token is a client's id and an expiry time, signed. Issuing a new one leaves the older ones valid, which a client
    with several requests under way relies on.
    """

    def __init__(self) -> None:
        self.key = secrets.token_urlsafe(32)
        self._secret = secrets.token_bytes(32)
        self._known: dict[str, Client] = {}

    def require_key(self, given: str) -> None:
        if not hmac.compare_digest(given.encode(errors="replace"), self.key.encode()):
            raise RequestError(
                403 if given else 401, "send the ATP key that `spwn serve` printed, as `Authorization: Bearer KEY`"
            )

    def add(self, declared: InitRequest) -> Client:
        """Registers a new client, after forgetting the clients that have not been seen for a long time."""
        while (oldest := next(iter(self._known.values()), None)) and oldest.seen_at + _FORGOTTEN_AFTER_MS < now_ms():
            del self._known[oldest.id]
        if len(self._known) >= _MOST_CLIENTS:
            raise RequestError(429, f"there are {_MOST_CLIENTS} clients already: use one for many executions")
        client = Client(declared)
        self._known[client.id] = client
        return client

    def credentials(self, client: Client) -> Credentials:
        expires_at = now_ms() + _TOKEN_MS
        token = f"{client.id}.{expires_at}.{self._signature(f'{client.id}.{expires_at}')}"
        return {
            "clientId": client.id,
            "token": token,
            "expiresAt": expires_at,
            "tokenRotateAt": expires_at - _TOKEN_MS // 2,
        }

    def holder_of(self, token: str, claimed: str | None, *, may_have_expired: bool = False) -> Client:
        """Returns the client that `token` was issued to, or refuses the request.

        `claimed` is the client's id as the request gives it, if it does, and must agree with the token.
        """
        if not token:
            raise RequestError(401, "there is no token: call init first")
        signed, _, signature = token.rpartition(".")
        client_id, _, expires_at = signed.partition(".")
        is_ours = hmac.compare_digest(signature.encode(errors="replace"), self._signature(signed).encode())
        if not is_ours or claimed not in (None, client_id):
            raise RequestError(403, "the token is not this client's: call init again")
        client = self._known.get(client_id)
        if (
            not client
            or client.seen_at + _FORGOTTEN_AFTER_MS < now_ms()
            or not (may_have_expired or now_ms() < int(expires_at))
        ):
            raise RequestError(403, "the token has expired: call init again")
        client.seen_at, self._known[client_id] = now_ms(), self._known.pop(client_id)
        return client

    def _signature(self, text: str) -> str:
        return hmac.new(self._secret, text.encode(errors="replace"), hashlib.sha256).hexdigest()
