"""This is the program of a worker process, which runs the engine for the server.

It reads these messages from standard input, as one line of JSON each:

    ["start", MB, ENV, MESSAGE] gives a new sandbox its first message, a heap of MB megabytes, and the region in ENV
    ["post", MESSAGE]           gives the sandbox a later message
    ["end"]                     throws the sandbox away, and makes the next
    ["compile", CACHE, TEXT]    compiles TypeScript
    ["sources", SOURCES]        sets the files that later evaluations import from
    ["evaluate", CACHE, ...]    runs `spwn.engine.evaluation.evaluate`

A compilation or an evaluation is answered on standard output with ["done", RESULT] or ["crashed", ERROR]. A sandbox's
messages are passed on there too, followed by ["idle", HEAP_BYTES] once it has nothing more to do.
"""

import functools
import json
import os
import queue
import resource
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.engine import native
from spwn.engine.modules import Modules
from spwn.engine.sources import Source
from spwn.engine.typescript import TypeScript
from spwn.engine.worker import Message, Worker

# This limit is only a backstop: the engine's own limit on its heap is the one that is meant to apply.
_MOST_DATA = 2048 * limits.MB


def _send(message: Message, *, now: bool = True) -> None:
    """Writes one message to the server. Unless `now` is set, it stays in the buffer until a later one is flushed."""
    sys.stdout.buffer.write(
        json.dumps(message, default=SpwnError.to_json, ensure_ascii=False).encode(errors="replace") + b"\n"
    )
    if now:
        sys.stdout.buffer.flush()


def _new_sandbox(heap_mb: int, thread: ThreadPoolExecutor) -> Worker:
    def deliver(message: Message) -> None:
        if message[0] == "catchUp":  # no need to wait here, since a full pipe holds back a flood of messages
            worker.answer(None)
        elif message[0] != "idle":  # only this process may send "idle", so a script cannot forge it
            _send(message, now=message[0] not in ("call", "returned", "threw"))

    worker = Worker(Modules({}, None), heap_mb, deliver, "atp/main.js", thread.submit)
    worker.on_pause = lambda: _send(["idle", worker.heap_bytes])
    return worker


@functools.cache
def _compiler(cache: str) -> TypeScript:
    return TypeScript(Path(cache))


def _evaluate(sources: dict[str, Source], cache: str, *arguments: Any) -> Message:
    import asyncio

    from spwn.engine.evaluation import evaluate

    modules = Modules(sources, _compiler(cache))
    return [asyncio.run(evaluate(modules, *arguments)), modules.loaded]


def _do_jobs(jobs: "queue.SimpleQueue[Message]") -> None:
    sources: dict[str, Source] = {}
    while True:
        kind, *arguments = jobs.get()
        try:
            if kind == "sources":
                sources = {name: Source(*fields) for name, fields in arguments[0].items()}
            elif kind == "evaluate":
                _send(["done", _evaluate(sources, *arguments)])
            else:
                _send(["done", _compiler(arguments[0]).compile(arguments[1], keep=False)])
        except Exception as error:
            _send(["crashed", SpwnError.of(error)])


def main() -> None:
    """Reads the server's messages and hands them to other threads, until standard input closes.

    The main thread runs no JavaScript, so the process ends with the server whatever the other threads are stuck in.
    """
    os.nice(5)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_DATA, _MOST_DATA))
    jobs: queue.SimpleQueue[Message] = queue.SimpleQueue()
    threading.Thread(target=_do_jobs, args=[jobs], daemon=True).start()
    threading.stack_size(native.THREAD_STACK)
    # The thread is reused, since starting one for each sandbox would take as long as making the sandbox.
    thread = ThreadPoolExecutor(1)
    sandbox = _new_sandbox(limits.SCRIPT_HEAP_MB, thread)
    for line in sys.stdin.buffer:
        kind, *arguments = message = json.loads(line)
        if kind == "end" or (kind == "start" and arguments[0] != limits.SCRIPT_HEAP_MB):
            sandbox.kill()
            sandbox = _new_sandbox(arguments[0] if arguments else limits.SCRIPT_HEAP_MB, thread)
        if kind == "start":
            sandbox.use_region(arguments[1])
        if kind in ("start", "post"):
            sandbox.post(arguments[-1])
        elif kind != "end":
            jobs.put(message)
    os._exit(0)


main()
