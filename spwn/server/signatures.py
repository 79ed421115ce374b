"""The three ways in which the sender of a webhook can show that it has the secret."""

import base64
import hmac

from starlette.requests import Request

from spwn.core.errors import SpwnError
from spwn.core.waiting import now
from spwn.core.webhook_secrets import PREFIX
from spwn.server.guard import bearer, matches_secret

_TOLERANCE_SECONDS = 300


def require_secret(request: Request, body: bytes, secret: str) -> None:
    """Raises `denied` unless the request proves the secret. Any one way will do, as a tunnel may add its own header."""
    if matches_secret(bearer(request), secret) or is_signed_by_github(request, body, secret):
        return
    if not _is_signed_as_standard(request, body, secret):
        ways = "as `Authorization: Bearer SECRET`, or sign with it as Standard Webhooks or GitHub do"
        raise SpwnError("denied", f"the secret is missing or wrong: send the one from `spwn webhook NAME` {ways}")
    sent_at = request.headers["webhook-timestamp"]
    if not (sent_at.isdecimal() and len(sent_at) < 20 and abs(int(sent_at) - now()) <= _TOLERANCE_SECONDS):
        raise SpwnError("denied", "webhook-timestamp must be in seconds, and within five minutes of the server's clock")


def is_signed_by_github(request: Request, body: bytes, secret: str) -> bool:
    given = request.headers.get("x-hub-signature-256")
    return given is not None and matches_secret(given, f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}")


def _is_signed_as_standard(request: Request, body: bytes, secret: str) -> bool:
    """Checks a Standard Webhooks signature. A sender that is rotating its secret lists several, and one must match."""
    parts = [request.headers.get(f"webhook-{name}") for name in ("id", "timestamp")]
    if not all(parts):
        return False
    signed = f"{parts[0]}.{parts[1]}.".encode("latin-1") + body
    digest = hmac.digest(base64.b64decode(secret.removeprefix(PREFIX)), signed, "sha256")
    expected = f"v1,{base64.b64encode(digest).decode()}"
    return any(matches_secret(each, expected) for each in request.headers.get("webhook-signature", "").split())
