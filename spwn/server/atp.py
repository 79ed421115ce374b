"""The Agent Tool Protocol's routes, under `/atp`. The protocol has its own key, tokens and shape of error."""

import asyncio
import json
from collections.abc import AsyncGenerator, Awaitable
from typing import TypeVar

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from spwn.atp import discovery, wire
from spwn.atp.clients import Client, Clients
from spwn.atp.executions import Executions
from spwn.atp.functions import Functions
from spwn.atp.wire import RequestError
from spwn.core.errors import SpwnError
from spwn.core.models import parse
from spwn.server.guard import Denial, bearer
from spwn.server.responses import json_response, read_body, unless_hung_up

PATH = "/atp"
M = TypeVar("M", bound=BaseModel)
_MOST_PROGRESS = 1000
_SETTLE_SECONDS = 0.01
_INFO = {
    "version": wire.VERSION,
    "capabilities": {"execution": True, "search": True, "streaming": True, "llmCalls": True},
    "limits": wire.MAX_LIMITS,
}


class Atp:
    def __init__(self, executions: Executions, functions: Functions) -> None:
        self.clients = Clients()
        self._executions = executions
        self._functions = functions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._respond(Request(scope, receive))
        except RequestError as refusal:
            response = json_response({"error": str(refusal)}, refusal.status)
        except Exception as error:
            failure = SpwnError.of(error)
            response = json_response(
                {"error": failure.message}, {"invalid": 400, "too-large": 413}.get(failure.code, 500)
            )
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        route = [request.method, *filter(None, request.scope["path"].removeprefix(PATH).split("/"))]
        if route == ["POST", "api", "init"]:
            self.clients.require_key(bearer(request) or request.headers.get("x-api-key", ""))
            return json_response(self.clients.credentials(self.clients.add(await _parsed(request, wire.InitRequest))))
        is_refresh = route == ["POST", "api", "token", "refresh"]
        client = self.clients.holder_of(
            bearer(request), request.headers.get("x-client-id"), may_have_expired=is_refresh
        )
        match route:
            case _ if is_refresh:
                if (await _parsed(request, wire.RefreshRequest)).client_id not in (None, client.id):
                    raise RequestError(403, "the token is not that client's")
                return json_response(self.clients.credentials(client))
            case ["POST", "api", "execute"] | ["POST", "execute"]:
                code = await _parsed(request, wire.ExecuteRequest)
                return await self._result(request, client, self._executions.start(client, code))
            case ["POST", "api", "resume", execution]:
                answers = await _parsed(request, wire.ResumeRequest)
                return await self._result(request, client, self._executions.resume(client, execution, answers))
            case ["POST", "api", "execute", "stream"]:
                code = await _parsed(request, wire.ExecuteRequest)
                return StreamingResponse(self._events(client, code), media_type="text/event-stream")
            case ["GET", "api", "runtime"]:
                return Response(discovery.runtime(client.declared, _names(request, "apis")), media_type="text/plain")
            case ["GET", "api", "info"]:
                return json_response(_INFO)
            case ["GET", "api", "definitions"]:
                return json_response(
                    discovery.definitions(await self._functions.exposed(), _names(request, "apiGroups"))
                )
            case ["POST", "api", "search"]:
                return json_response(
                    discovery.search(await self._functions.exposed(), await _parsed(request, wire.SearchRequest))
                )
            case ["GET", "api", "search"]:
                query = {**request.query_params, "apiGroups": _names(request, "apiGroups")}
                return json_response(
                    discovery.search(await self._functions.exposed(), parse(wire.SearchRequest, query, "the query"))
                )
            case ["POST", "api", "explore"]:
                place = await _parsed(request, wire.ExploreRequest)
                return json_response(discovery.explore(await self._functions.exposed(), place.path))
        raise RequestError(404, f"there is no route {request.method} {request.scope['path']}")

    async def _result(self, request: Request, client: Client, work: Awaitable[object]) -> Response:
        """Answers with an execution's result.

        If the client hangs up, the execution is ended, as nobody could resume it.
        """
        result = await unless_hung_up(request, work)
        fresh = self.clients.credentials(client)
        return json_response(
            result, headers={"x-atp-token": str(fresh["token"]), "x-atp-token-expires": str(fresh["expiresAt"])}
        )

    async def _events(self, client: Client, given: wire.ExecuteRequest) -> AsyncGenerator[str, None]:
        """Streams an execution's progress and result.

        The published client drops an event that is split across two reads, so the result is sent after a short pause.
        """
        reports: asyncio.Queue[object] = asyncio.Queue()

        def keep(report: object) -> None:
            if reports.qsize() < _MOST_PROGRESS:
                reports.put_nowait(report)

        working = asyncio.ensure_future(self._executions.start(client, given, keep))
        working.add_done_callback(reports.put_nowait)
        try:
            while (report := await reports.get()) is not working:
                yield _event("progress", report)
            await asyncio.sleep(_SETTLE_SECONDS)
            yield _event("result", working.result())
        except (RequestError, SpwnError) as error:
            yield _event("error", {"message": str(error)})
        finally:
            working.cancel()


def refusal_response(denial: Denial) -> Response:
    return json_response({"error": denial.message}, denial.status)


async def _parsed(request: Request, model: type[M]) -> M:
    try:
        return parse(model, json.loads(await read_body(request, wire.LARGEST_BODY) or "{}"), "the request")
    except (ValueError, RecursionError):
        raise RequestError(400, "the request's body is not JSON") from None


def _names(request: Request, parameter: str) -> list[str] | None:
    return given.split(",") if (given := request.query_params.get(parameter)) else None


def _event(name: str, data: object) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"
