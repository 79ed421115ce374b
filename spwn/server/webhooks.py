"""GitHub's deliveries: checked by their signature, and mapped to an event by the workflow's `webhook` export."""

import hashlib
import hmac
import json
import secrets
from typing import Any
from urllib.parse import parse_qs

from spwn.core.errors import SpwnError
from spwn.core.files import write_atomically
from spwn.core.models import InputModel, parse
from spwn.host.context import Emit
from spwn.server.caller import Caller
from spwn.server.guard import is_same
from spwn.server.service import Service

PATH = "/webhooks/github/"


class Mapped(InputModel):
    id: str
    event: str
    data: Any = None


def secret_for(service: Service, caller: Caller) -> str:
    """Unless one is given, it is made once and kept, since GitHub has to be told it."""
    if given := caller.env.get("GITHUB_WEBHOOK_SECRET"):
        return given
    if not service.home.webhook_secret.exists():
        write_atomically(service.home.webhook_secret, secrets.token_hex(32).encode(), mode=0o600)
    return service.home.webhook_secret.read_text().strip()


async def deliver(service: Service, caller: Caller) -> object:
    if not caller.is_in_project:
        raise SpwnError("denied", "a delivery goes to the project that is being served")
    headers, workflow = caller.request.headers, caller.request.path_params["workflow"]
    signature = hmac.new(caller.about["webhookSecret"].encode(), caller.body, hashlib.sha256).hexdigest()
    if not is_same(headers.get("x-hub-signature-256", ""), f"sha256={signature}"):
        raise SpwnError("denied", "the X-Hub-Signature-256 header is missing, or does not match the secret")
    if not (headers.get("x-github-delivery") and headers.get("x-github-event")):
        raise SpwnError("invalid", "a delivery needs the headers X-GitHub-Delivery and X-GitHub-Event")
    delivery = {"id": headers["x-github-delivery"], "event": headers["x-github-event"], "payload": _payload(caller)}
    service.projects.require_allowed(caller.project)
    found = await service.projects.catalog(caller.project).map_delivery(workflow, delivery)
    if found is None:
        return {"ok": True, "outcome": "ignored"}
    mapped = parse(Mapped, found, f"what {workflow}'s webhook returned")
    event = Emit(workflow=workflow, event_id=headers["x-github-delivery"], source="github", **dict(mapped))
    return (await service.events.emit(caller.project, caller.env, event)).model_dump()


def _payload(caller: Caller) -> object:
    """GitHub's default is a form whose one field holds the JSON."""
    is_form = caller.request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded")
    try:
        return json.loads(parse_qs(caller.body.decode())["payload"][0] if is_form else caller.body)
    except (KeyError, ValueError):
        raise SpwnError("invalid", "the delivery's payload is not JSON") from None
