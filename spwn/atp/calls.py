"""This module serves every call that an ATP script can make to the host.

Limits and approvals are enforced here, in the server, because a script can alter anything in its own sandbox.
"""

import asyncio
import itertools
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, NamedTuple

from typing_extensions import TypedDict

from spwn.atp.clients import Client
from spwn.atp.functions import Functions
from spwn.atp.wire import Config, RequestError, ResumeRequest, Tool
from spwn.core.errors import SpwnError

NOT_PROVIDED = "SERVICE_NOT_PROVIDED"
_OPERATIONS = {"llm": ("call", "extract", "classify"), "approval": ("request",), "embedding": ("embed", "search")}


class Reply(TypedDict, total=False):
    """A reply answers one call of a script. It has a `value`, an `error`, or neither for `undefined`."""

    value: object
    error: dict[str, object]


class CallbackRequest(TypedDict):
    """This is what the client is asked to do for one callback."""

    type: str
    operation: str
    payload: dict[str, object]


class LlmCallLimitExceeded(Exception):
    """A script has made too many model calls. This ends its execution, so the script cannot catch it and try again."""


class Callback(NamedTuple):
    """A callback is a call that the client must answer: `request` is sent to the client, and `then` gets the reply."""

    request: CallbackRequest
    then: Callable[[Reply], None]


class Calls:
    """This class holds the open calls of one execution. `reply` is given each call's number and its reply."""

    def __init__(
        self, client: Client, config: Config, functions: Functions, reply: Callable[[int, Reply], None]
    ) -> None:
        self.counts = {"llm": 0, "approval": 0}
        self.callbacks: dict[str, Callback] = {}
        """These are the callbacks that the client has yet to answer, by id."""
        self.in_flight: dict[int, asyncio.Task[None]] = {}
        """These are the calls that the server itself is working on, by number."""
        self.runs: set[int] = set()
        """These are the numbers of the calls in `in_flight` that run a workflow."""
        self._client = client
        self._config = config
        self._services = config.client_services or client.declared.services
        self._functions = functions
        self._reply = reply
        self._numbers = itertools.count(1)

    def dispatch(self, number: int, name: str, given: dict[str, Any]) -> None:
        """Starts the call `name`. Its reply may come at once, when a task ends, or when the client answers."""
        kind, _, operation = name.partition(".")

        def reply(answer: Reply) -> None:
            self._reply(number, answer)

        try:
            if operation in _OPERATIONS.get(kind, ()):
                self._add_callback(kind, operation, given, reply)
            elif name == "tool.call":
                self._call_tool(given["namespace"], given["toolName"], given.get("input"), reply)
            elif kind == "cache":
                reply({"value": self._call_cache(operation, given)})
            elif name == "time.sleep":
                self._start(number, asyncio.sleep(float(given["ms"]) / 1000))
            elif name == "workflows.call":
                self._start(number, self._functions.call(str(given["name"]), dict(given["inputs"])))
                self.runs.add(number)
            else:
                raise SpwnError("denied", f"there is no call {name}")
        except SpwnError as error:
            reply({"error": error.to_json()})

    def cancel(self, *numbers: int) -> None:
        for task in filter(None, (self.in_flight.pop(number, None) for number in numbers)):
            task.cancel()

    def answer(self, answers: ResumeRequest) -> None:
        """Passes the client's answers to the open callbacks. If any answer is missing, it refuses them all."""
        if answers.results is None and len(self.callbacks) > 1:
            raise RequestError(
                400, "this pause is a batch: answer it with `results`, an `{id, result}` for each callback"
            )
        given = (
            {each.id: each for each in answers.results}
            if answers.results is not None
            else dict.fromkeys(self.callbacks, answers)
        )
        if missing := self.callbacks.keys() - given.keys():
            raise RequestError(400, f"there is no result for {', '.join(sorted(missing)[:5])}")
        asked, self.callbacks = self.callbacks, {}
        for name, callback in asked.items():
            callback.then(_as_reply(given[name].result, is_given="result" in given[name].model_fields_set))

    def _add_callback(
        self, kind: str, operation: str, payload: Mapping[str, object], then: Callable[[Reply], None]
    ) -> None:
        if not getattr(self._services, kind, True):
            raise SpwnError(NOT_PROVIDED, f"{kind} service not provided by client")
        if kind == "llm" and self.counts[kind] + 1 > self._config.llm_calls:
            raise LlmCallLimitExceeded
        if kind in self.counts:
            self.counts[kind] += 1
        # The client does whatever a payload's own `operation` says, so a script must not be able to set it.
        payload = {key: value for key, value in payload.items() if key not in ("operation", "calls")}
        request: CallbackRequest = {"type": kind, "operation": operation, "payload": payload}
        self.callbacks[f"call_{next(self._numbers)}"] = Callback(request, then)

    def _call_tool(self, namespace: str, name: str, given: object, reply: Callable[[Reply], None]) -> None:
        """Calls one of the client's tools, after asking for approval if the tool needs it.

        The client picks a handler by the tool's name alone, so approval is needed if any tool of that name needs it, in
        whatever namespace.
        """
        named = [tool for tool in self._client.declared.tools if tool.name == name]
        if namespace not in [tool.namespace for tool in named]:
            raise SpwnError("not-found", f"the client declared no tool {namespace}.{name} at init")

        def call(approval: Reply) -> None:
            verdict = approval.get("value")
            if isinstance(verdict, dict) and verdict.get("approved") is True:
                self._add_callback("tool", "call", {"toolName": name, "namespace": namespace, "input": given}, reply)
            else:
                denial = SpwnError("denied", f"the tool {name} was denied approval")
                reply({"error": approval.get("error") or denial.to_json()})

        if guarded := next((tool for tool in named if tool.needs_approval), None):
            self._add_callback("approval", "request", _approval_for(guarded, given), call)
        else:
            call({"value": {"approved": True}})

    def _call_cache(self, operation: str, given: dict[str, Any]) -> str | bool | None:
        cache, key = self._client.cache, str(given.get("key"))
        if operation == "set":
            cache.set(key, str(given["json"]), float(given.get("ttl") or 0))
        elif operation == "delete":
            cache.delete(key)
        elif operation == "clear":
            cache.clear()
        return cache.get(key) if operation == "get" else operation == "has" and cache.get(key) is not None

    def _start(self, number: int, work: Coroutine[Any, Any, object]) -> None:
        def finish(task: asyncio.Task[Any]) -> None:
            self.runs.discard(number)
            error = None if task.cancelled() else task.exception()
            if self.in_flight.pop(number, None) and not task.cancelled():
                self._reply(number, {"error": SpwnError.of(error).to_json()} if error else {"value": task.result()})

        self.cancel(number)
        task: asyncio.Task[Any] = asyncio.create_task(work)
        self.in_flight[number] = task
        task.add_done_callback(finish)


class _ApprovalPayload(TypedDict):
    message: str
    context: dict[str, object]


def _approval_for(tool: Tool, given: object) -> _ApprovalPayload:
    context = {"tool": tool.name, "namespace": tool.namespace, "params": given, "metadata": tool.metadata}
    return {"message": f"Allow the tool {tool.name} to run?", "context": context}


def _as_reply(result: object, *, is_given: bool) -> Reply:
    """Turns the client's result for a callback into a reply. The client marks a handler's failure with `__error`."""
    if isinstance(result, dict) and result.get("__error") is True:
        message = str(result.get("message", "the client's handler failed"))
        code = {"code": NOT_PROVIDED} if message.endswith("not provided by client") else {}
        return {"error": {"message": message, **code}}
    return {"value": result} if is_given else {}
