"""Takes GitHub's deliveries. Each is checked by its signature, and mapped to an event by the workflow's `webhook`."""

import hashlib
import hmac
import json
import secrets
from typing import Literal
from urllib.parse import parse_qs

from starlette.requests import Request
from starlette.types import Receive, Scope, Send
from typing_extensions import TypedDict

from spwn.api.caller import Person
from spwn.core import limits
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.files import write_atomically
from spwn.core.home import Home
from spwn.core.models import InputModel, Json, parse
from spwn.runs.events import Emit, Emitted, Events
from spwn.runs.projects import Projects
from spwn.server.app import Command
from spwn.server.guard import is_same
from spwn.server.responses import error_response, json_response, read_body

PATH = "/webhooks/github"


class MappedDelivery(InputModel):
    id: str
    event: str
    data: Json = None


class Ignored(TypedDict):
    ok: Literal[True]
    outcome: Literal["ignored"]


def secret_for(home: Home, env: Environment) -> str:
    """Gives `GITHUB_WEBHOOK_SECRET`, or else a secret that is made once and kept, since GitHub has to be told it."""
    if given := env.get("GITHUB_WEBHOOK_SECRET"):
        return given
    if not home.webhook_secret.exists():
        write_atomically(home.webhook_secret, secrets.token_hex(32).encode(), mode=0o600)
    return home.webhook_secret.read_text().strip()


class Webhooks:
    def __init__(self, secret: str, served_by: Command, projects: Projects, events: Events) -> None:
        self._secret = secret
        self._served_by = served_by
        self._projects = projects
        self._events = events

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = json_response(await self._deliver(Request(scope, receive)))
        except Exception as error:
            response = error_response(SpwnError.of(error))
        await response(scope, receive, send)

    async def _deliver(self, request: Request) -> Emitted | Ignored:
        body, headers, workflow = (
            await read_body(request, limits.PAYLOAD),
            request.headers,
            request.path_params["workflow"],
        )
        signature = hmac.new(self._secret.encode(), body, hashlib.sha256).hexdigest()
        if not is_same(headers.get("x-hub-signature-256", ""), f"sha256={signature}"):
            raise SpwnError("denied", "the X-Hub-Signature-256 header is missing, or does not match the secret")
        cwd, variables, _ = self._served_by
        caller = Person("port", self._projects, cwd, variables, request.query_params.get("project"))
        if not caller.is_in_project:
            raise SpwnError("denied", "a delivery goes to the project that is being served")
        if not ((delivery_id := headers.get("x-github-delivery")) and (event := headers.get("x-github-event"))):
            raise SpwnError("invalid", "a delivery needs the headers X-GitHub-Delivery and X-GitHub-Event")
        delivery = {"id": delivery_id, "event": event, "payload": _payload(request, body)}
        self._projects.require_allowed(caller.project)
        found = await self._projects.catalog(caller.project).map_delivery(workflow, delivery)
        if found is None:
            return {"ok": True, "outcome": "ignored"}
        mapped = parse(MappedDelivery, found, f"what {workflow}'s webhook returned")
        emit = Emit(workflow=workflow, event_id=delivery_id, source="github", **dict(mapped))
        return await self._events.emit(caller.project, caller.env, emit)


def _payload(request: Request, body: bytes) -> Json:
    """GitHub sends JSON, or by default a form whose one field holds the JSON."""
    is_form = request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded")
    try:
        return json.loads(parse_qs(body.decode())["payload"][0] if is_form else body)
    except (KeyError, ValueError):
        raise SpwnError("invalid", "the delivery's payload is not JSON") from None
