"""This module compiles TypeScript with the real compiler, run in QuickJS, and caches the results on disk by content.

The compiler is slow to load and holds 28 MB, so its threads start only as cache misses queue up, and end when idle.
"""

import contextlib
import hashlib
import importlib.util
import json
import queue
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

import _quickjs

from spwn.core import bundled
from spwn.core.errors import SpwnError
from spwn.core.files import write_atomically
from spwn.engine import native

_IDLE_SECONDS = 60
_MOST_THREADS = 2


class Compiled(NamedTuple):
    """This is the compiler's output for one source: its JavaScript, and the `mappings` of its source map."""

    code: str
    mappings: str
    problem: str | None
    """If the source has syntax errors, this is the first of them, as `LINE:COLUMN: message`."""


class TypeScript:
    def __init__(self, cache: Path) -> None:
        # The package is located and never imported, since importing it would load a second JavaScript engine.
        package = importlib.util.find_spec("dukpy")
        assert package and package.origin
        self._compiler = Path(package.origin).parent / "jsmodules" / "typescriptServices.js"
        self._driver = (bundled.RUNTIME / "transpile.js").read_text("utf-8")
        builds = [(found.st_size, found.st_mtime) for found in (self._compiler.stat(), Path(_quickjs.__file__).stat())]
        self._cache = cache / f"typescript-{_digest(f'{builds}{self._driver}')[:16]}"
        self._requests: queue.SimpleQueue[tuple[str, Future[Compiled]]] = queue.SimpleQueue()
        self._lock, self._parsing = threading.Lock(), threading.Lock()
        self._pending: dict[str, Future[Compiled]] = {}
        self._threads = 0

    def compile(self, source: str, *, keep: bool = True) -> Compiled:
        """Returns `source` compiled, from the cache if it is there. A new result is cached only with `keep`.

        This method blocks, so do not call it on the event loop.
        """
        if cached := self._cached(source):
            return cached
        with self._lock:
            # The file watcher and a command often ask for the same source at once, so they share one compilation.
            if (answer := self._pending.get(source)) is None:
                answer = self._pending[source] = Future()
                self._requests.put((source, answer))
                if self._threads < min(len(self._pending), _MOST_THREADS):
                    self._threads += 1
                    native.start_thread(self._serve, "typescript")
        try:
            if keep:
                _write_cache(self._entry(source), json.dumps(answer.result()).encode())
            return answer.result()
        finally:
            with self._lock:
                self._pending.pop(source, None)

    def _entry(self, source: str) -> Path:
        return self._cache / f"{_digest(source)}.json"

    def _cached(self, source: str) -> Compiled | None:
        try:
            return Compiled(*json.loads(self._entry(source).read_bytes()))
        except (OSError, ValueError):
            return None

    def _serve(self) -> None:
        context = None
        while request := self._next_request():
            source, answer = request
            try:
                context = context or self._load_compiler()
                answer.set_result(self._cached(source) or self._transpile(context, source))
            except Exception as error:
                answer.set_exception(SpwnError("invalid", f"the TypeScript compiler failed: {error}"))

    def _next_request(self) -> tuple[str, Future[Compiled]] | None:
        """Waits for the next source to compile. Returns None when the calling thread has been idle and should end."""
        with contextlib.suppress(queue.Empty):
            return self._requests.get(timeout=_IDLE_SECONDS)
        with self._lock:
            with contextlib.suppress(queue.Empty):
                return self._requests.get_nowait()
            self._threads -= 1
        return None

    def _load_compiler(self) -> Any:
        context = native.new_context()
        path = self._cache / "compiler.bytecode"
        with self._parsing:  # parsing the compiler takes 70 MB, so one thread does it and saves the bytecode
            if path.exists():
                bytecode = path.read_bytes()
            else:
                bytecode = context.compile(f"{self._compiler.read_text('utf-8')}\n{self._driver}")
                _write_cache(path, bytecode)
        context.eval_bytecode(bytecode)
        return context

    def _transpile(self, context: Any, source: str) -> Compiled:
        answer = context.get("transpile")(json.dumps(source))
        return Compiled(*json.loads(answer))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _write_cache(path: Path, data: bytes) -> None:
    with contextlib.suppress(OSError):  # a full disk costs a second compilation, no more
        write_atomically(path, data, mode=0o600)
