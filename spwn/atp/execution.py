"""This module runs one ATP script, from its start to its result.

When the script needs an answer from the client, the execution pauses. The script stays as it is, in its worker process,
until the client resumes it.
"""

import asyncio
import json
import re
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import Any, NotRequired

from typing_extensions import TypedDict

from spwn.atp.calls import NOT_PROVIDED, CallbackRequest, Calls, LlmCallLimitExceeded, Reply
from spwn.atp.clients import Client
from spwn.atp.functions import Functions
from spwn.atp.wire import ExecuteRequest, ResumeRequest
from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.core.waiting import Tasks
from spwn.engine.worker import Message
from spwn.workers.jobs import Jobs
from spwn.workers.pool import WorkerProcess

# `f<T>(x)` is valid JavaScript too, with another meaning. Code that parses as JavaScript and has nothing of that shape
# has no types in it.
_TYPE_ARGUMENTS = re.compile(r"[\w$)\].!]<[^/=<].{0,2000}?(?<!=)>\s*[(`]", re.DOTALL)
_ERROR_CODES = {"ReferenceError": "REFERENCE_ERROR", "TypeError": "TYPE_ERROR"}
_MOST_OPEN_CALLS = 10_000


class _Error(TypedDict):
    message: str
    code: str
    retryable: bool


class _OpenCallback(CallbackRequest):
    id: str


class _Outcome(TypedDict):
    """An outcome is how a script has ended or paused: with a result, an error, or callbacks for the client."""

    status: str
    result: NotRequired[object]
    error: NotRequired[_Error]
    needsCallback: NotRequired[_OpenCallback]
    needsCallbacks: NotRequired[list[_OpenCallback]]


class Result(_Outcome):
    """This is the response to `execute` and to `resume`."""

    executionId: str
    stats: dict[str, int]


class Execution:
    def __init__(
        self, client: Client, given: ExecuteRequest, worker: WorkerProcess, functions: Functions, jobs: Jobs
    ) -> None:
        self.id = str(uuid.uuid4())
        self.client = client
        self.worker = worker
        self.on_progress: Callable[[object], None] = lambda report: None
        self._code, self._config = given.code, given.config
        self._jobs = jobs
        self._region = functions.region
        self._calls = Calls(client, given.config, functions, self._queue_reply)
        self._replies: list[tuple[int, Reply]] = []
        """Replies wait here while the script is busy or paused.

        The script is then given all of them at once, and so runs only while its timeout is counting.
        """
        self._is_busy = True
        self._ending: _Outcome | None = None
        self._result: asyncio.Future[_Outcome] = asyncio.Future()
        self._spent_ms = 0.0
        self._heap_bytes = self._bytes_held = 0
        self._tasks = Tasks()
        worker.listener = self._on_message

    async def start(self, names: list[str]) -> Result:
        """Runs the script until it ends or pauses. `names` are the workflows that it can call."""
        tools = [[tool.namespace, tool.name] for tool in self.client.declared.tools]
        javascript = None if _may_have_types(self._code) else self._code
        self.worker.send("start", self._config.heap_mb, self._region, ["prepare", names, tools, javascript])
        return await self._until_result()

    def resume(self, answers: ResumeRequest) -> Awaitable[Result]:
        """Gives the script the client's answers, and runs it until it ends or pauses again.

        If the answers are refused, this raises at once and the execution stays paused.
        """
        self._calls.answer(answers)
        self._result, self._bytes_held = asyncio.Future(), 0
        self._advance()
        return self._until_result()

    def end(self) -> None:
        """Ends the execution, and leaves its worker process either ready for another or dead."""
        self._calls.cancel(*self._calls.in_flight)
        if self._is_busy:
            self.worker.kill()
        self.worker.send("end")
        self._fail("cancelled", "EXECUTION_FAILED", "the server is no longer serving")

    @property
    def _has_failed(self) -> bool:
        return bool(self._ending and "error" in self._ending)

    async def _until_result(self) -> Result:
        started, said = time.monotonic(), f"it ran for over {self._config.timeout:g} ms, not counting its pauses"
        left = (self._config.timeout - self._spent_ms) / 1000
        timer = asyncio.get_running_loop().call_later(left, self._fail, "timeout", "TIMEOUT_ERROR", said)
        try:
            result = await self._result
        finally:
            timer.cancel()
            await self._tasks.cancel()
        self._spent_ms += (time.monotonic() - started) * 1000
        counts = {"llmCallsCount": self._calls.counts["llm"], "approvalCallsCount": self._calls.counts["approval"]}
        stats = {"duration": round(self._spent_ms), "memoryUsed": self._heap_bytes, **counts}
        return {"executionId": self.id, **result, "stats": stats}

    def _on_message(self, message: Message) -> None:
        match message:
            case ["idle", int(heap_bytes)]:
                self._is_busy, self._heap_bytes = False, heap_bytes
                self._advance()
            case ["call", int(number), str(name), dict(given), _] if not self._has_failed:
                self._call(number, name, given)
            case ["cancel", int(number)]:
                self._calls.cancel(number)
            case ["progress", report]:
                self.on_progress(report)
            case ["notJavaScript"]:
                self._tasks.start(self._compile())
            case ["returned", text] if not self._has_failed:
                self._ending = _success(text)
            case ["threw", "unparsable", _, said]:
                self._ending = _failure("parse_error", "SYNTAX_ERROR", said)
            case ["threw", name, code, said]:
                code = code if code == NOT_PROVIDED else _ERROR_CODES.get(name, "EXECUTION_FAILED")
                self._ending = _failure("failed", code, said)
            case ["outOfMemory", _] | ["crashed", {"reason": "heap"}]:
                self._is_busy = True  # so that its process is replaced, and the memory given back
                self._fail("memory_exceeded", "MEMORY_LIMIT_EXCEEDED", f"it needed over {self._config.heap_mb} MiB")
            case ["crashed", {"message": said}]:
                self._is_busy, self._ending = True, _failure("failed", "EXECUTION_FAILED", said)
                self._settle(self._ending)

    def _call(self, number: int, name: str, given: dict[str, Any]) -> None:
        calls = self._calls
        self._bytes_held += 0 if name.startswith("cache") else len(str(given))
        if len(calls.callbacks) + len(calls.in_flight) + len(self._replies) >= _MOST_OPEN_CALLS:
            return self._abort(f"it had over {_MOST_OPEN_CALLS} calls open at once")
        if self._bytes_held > limits.PAYLOAD:
            return self._abort(limits.too_large("what its open calls hold", limits.PAYLOAD).message)
        try:
            calls.dispatch(number, name, given)
        except LlmCallLimitExceeded:
            self._ending = _failure(
                "llm_calls_exceeded", "LLM_CALL_LIMIT_EXCEEDED", f"it may make {self._config.llm_calls:g} model calls"
            )
            self._settle(self._ending)

    def _queue_reply(self, number: int, reply: Reply) -> None:
        self._replies.append((number, reply))
        if isinstance(value := reply.get("value"), str):
            self._bytes_held += len(value)
        self._advance()

    def _advance(self) -> None:
        """Decides what comes next, once the script is idle: to finish, to deliver replies, or to pause.

        Waiting until the script is idle means that callbacks which are open together go to the client as one batch.
        """
        if self._result.done() or (self._is_busy and self.worker.is_alive) or self._tasks:
            return
        callbacks: list[_OpenCallback] = [
            {"id": name, **callback.request} for name, callback in self._calls.callbacks.items()
        ]
        # A script may end with `main();`, not awaited. The work that this starts is still finished, as in Node.
        has_more_to_do = self._replies or callbacks or (self._calls.runs and "result" not in (self._ending or {}))
        if self._ending and (self._has_failed or not has_more_to_do):
            self._settle(self._ending)
        elif self._replies:
            self._post("replies", self._replies)
            self._replies, self._bytes_held = [], self._bytes_held if callbacks else 0
        elif len(callbacks) > 1:
            self._settle({"status": "paused", "needsCallbacks": callbacks})
        elif callbacks:
            self._settle({"status": "paused", "needsCallback": callbacks[0]})
        elif not self._calls.in_flight:
            self._fail("failed", "EXECUTION_FAILED", "it awaits a promise that nothing will ever settle")

    async def _compile(self) -> None:
        """Compiles the script as TypeScript, and has the worker process execute the result."""
        try:
            async with self.client.compiling:  # one at a time, so that no client takes every compiler
                code, _, problem = await self._jobs.compile(f"async function script() {{\n{self._code}\n}}")
        except SpwnError as error:
            return self._fail("parse_error", "SYNTAX_ERROR", error.message)
        if not problem:
            return self._post("execute", f"{code}\nreturn script();", None)
        line, _, rest = problem.partition(":")
        # Code that the TypeScript compiler rejects may still be valid JavaScript, so it is tried as it is.
        return self._post("execute", self._code, f"line {int(line) - 1}, column {rest}")

    def _post(self, *message: object) -> None:
        self._is_busy = True
        self.worker.send("post", message)

    def _abort(self, why: str) -> None:
        self.worker.kill()
        self._fail("failed", "EXECUTION_FAILED", why)

    def _fail(self, status: str, code: str, message: str) -> None:
        self._settle(_failure(status, code, message))

    def _settle(self, result: _Outcome) -> None:
        if not self._result.done():
            self._result.set_result(result)


def _may_have_types(code: str) -> bool:
    """Returns whether `code` may have type arguments, and so must be compiled even if it parses as JavaScript.

    A long text gets a rougher test, since the full search would hold up the server. A wrong True costs only time: the
    compiler runs in its own process, and is always right.
    """
    if len(code) > 20_000:
        return bool(re.search(r"[\w$)\].!]<[^/=<]", code) and re.search(r"[^=]>\s{0,9}[(`]", code))
    return "<" in code and _TYPE_ARGUMENTS.search(code) is not None


def _success(json_text: str | None) -> _Outcome:
    return {"status": "completed"} if json_text is None else {"status": "completed", "result": json.loads(json_text)}


def _failure(status: str, code: str, message: object) -> _Outcome:
    return {"status": status, "error": {"message": str(message)[: limits.LOG_LINE], "code": code, "retryable": False}}
