"""Takes webhooks' deliveries. Each is checked against a secret, and mapped to an event by the workflow's `webhook`."""

import asyncio
import functools
import hashlib
import uuid
from collections.abc import Awaitable, Callable, Mapping
from typing import Literal, NamedTuple
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send
from typing_extensions import TypedDict

from spwn.api.caller import Person
from spwn.core import limits
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.models import InputModel, Json, parse
from spwn.core.webhook_secrets import secret_of_workflow
from spwn.runs.events import Emit, Emitted
from spwn.runs.manager import require_id
from spwn.server.responses import error_response, json_response, read_body
from spwn.server.service import Service
from spwn.server.signatures import is_signed_by_github, require_secret

PATH = "/webhooks"

_ID_HEADERS = ("webhook-id", "x-github-delivery", "idempotency-key")


class MappedDelivery(InputModel):
    id: str
    event: str
    data: Json = None


class Ignored(TypedDict):
    ok: Literal[True]
    outcome: Literal["ignored"]


class Serving(NamedTuple):
    """This describes the `spwn serve` whose port a delivery came to."""

    folder: str | None
    variables: Mapping[str, str]
    secret_for_github: str


class Webhooks:
    def __init__(self, service: Service, serving: Serving | None = None) -> None:
        self._service = service
        self._serving = serving

    @property
    def routes(self) -> ASGIApp:
        """The webhook routes, to be mounted at `PATH`."""
        handlers = {"/github/{workflow}": self._for_the_served_project, "/{project}/{workflow}": self._for_a_workflow}
        routes = [
            Route(path, functools.partial(_answer, handler), methods=["POST"]) for path, handler in handlers.items()
        ]
        return Router(routes, redirect_slashes=False, default=no_webhook)

    async def _for_a_workflow(self, request: Request) -> Emitted | Ignored:
        """Takes a delivery. The secret is checked first, so that a stranger cannot discover projects and workflows."""
        project, workflow = request.path_params["project"], request.path_params["workflow"]
        body = await read_body(request, limits.PAYLOAD)
        require_secret(request, body, secret_of_workflow(self._service.home, project, workflow))
        return await self._deliver(request, body, self._caller(project))

    async def _for_the_served_project(self, request: Request) -> Emitted | Ignored:
        body = await read_body(request, limits.PAYLOAD)
        if not self._serving:
            raise SpwnError("not-found", "this port serves no one project: use the path from `spwn webhook NAME`")
        if not is_signed_by_github(request, body, self._serving.secret_for_github):
            raise SpwnError("denied", "the X-Hub-Signature-256 header is missing, or does not match the secret")
        caller = self._caller(request.query_params.get("project"))
        if not caller.is_in_project:
            raise SpwnError("denied", "a delivery goes to the project that is being served")
        if not (request.headers.get("x-github-delivery") and request.headers.get("x-github-event")):
            raise SpwnError("invalid", "a delivery needs the headers X-GitHub-Delivery and X-GitHub-Event")
        return await self._deliver(request, body, caller)

    def _caller(self, project: str | None) -> Person:
        folder, variables = (self._serving.folder, self._serving.variables) if self._serving else (None, {})
        return Person("port", self._service.projects, self._service.environments, folder, variables, project)

    async def _deliver(self, request: Request, body: bytes, caller: Person) -> Emitted | Ignored:
        service, project, payload = self._service, caller.project, _payload(request, body)
        await asyncio.shield(service.resume())
        service.projects.require_allowed(project)
        catalog = service.projects.catalog(project)
        workflow = await catalog.name_of(request.path_params["workflow"])
        given_id = next(filter(None, map(request.headers.get, _ID_HEADERS)), None) or str(uuid.uuid4())
        event_id, from_github = _as_event_id(given_id), request.headers.get("x-github-event")
        # A redelivery must go to the same run as before. The workflow might map it to another, where its id would be
        # new.
        async with service.live.lock(project.id, workflow, f"delivery {event_id}"):
            earlier_run = service.store.webhooks.run_given(project.id, workflow, event_id)
            delivery = {"id": given_id, "event": from_github or _type_of(payload), "payload": payload}
            if (found := await catalog.map_delivery(workflow, delivery)) is None:
                return {"ok": True, "outcome": "ignored"}
            mapped = parse(MappedDelivery, found, f"what {workflow}'s webhook returned")
            mapped.id = earlier_run or mapped.id
            source = "github" if from_github else "webhook"
            emit = Emit(workflow=workflow, event_id=event_id, source=source, **dict(mapped))
            return await service.events.emit(project, self._environment(caller), emit)

    def _environment(self, caller: Person) -> Environment:
        """Returns the environment for a delivery.

        Only the project that is being served gets the variables of `spwn serve`.

        Unlike a command, a delivery is not refused for a slip in the settings, as it may never be sent again.
        """
        environments, project = self._service.environments, caller.project.id
        if caller.is_in_project:
            return environments.reload_and_build(project, caller.variables)
        return environments.default(project)


async def no_webhook(scope: Scope, receive: Receive, send: Send) -> None:
    error = SpwnError("not-found", "there is no webhook at this path: `spwn webhook NAME` prints a workflow's")
    await error_response(error)(scope, receive, send)


async def _answer(handler: Callable[[Request], Awaitable[object]], request: Request) -> Response:
    try:
        return json_response(await handler(request))
    except ClientDisconnect:
        return Response(status_code=400)
    except Exception as error:
        return error_response(SpwnError.of(error))


def _as_event_id(given: str) -> str:
    """Returns a sender's id as a valid event id, hashing it if it is too long or has other characters."""
    try:
        require_id(given, "an event's id")
    except SpwnError:
        return hashlib.sha256(given.encode()).hexdigest()
    return given


def _type_of(payload: Json) -> str:
    """Returns the payload's `type`, which is where Standard Webhooks put the kind of event."""
    kind = payload.get("type") if isinstance(payload, dict) else None
    return kind if isinstance(kind, str) else ""


def _payload(request: Request, body: bytes) -> Json:
    """Parses a delivery's body, as JSON or as a form.

    By default GitHub sends a form with the JSON in its one field, and `curl -d` labels plain JSON as a form.
    """
    is_form = request.headers.get("content-type", "").lower().startswith("application/x-www-form-urlencoded")
    try:
        text = body.decode("utf-8-sig").strip() or "null"
        if is_form and "=" in text and text[0] not in '{["':
            fields = dict(parse_qsl(text, keep_blank_values=True, max_num_fields=1000))
            if fields.keys() != {"payload"}:
                return fields
            text = fields["payload"]
        return limits.parse_json(text, "the delivery's payload")
    except ValueError:
        raise SpwnError("invalid", "the delivery's payload is not JSON") from None
