"""This module compiles TypeScript on threads of its own, and caches the results on disk by content.

A compiler takes 0.15 s to load and holds 20 MB, so threads start only as cache misses queue up, and end when idle.
"""

import contextlib
import hashlib
import json
import os
import threading
from collections import OrderedDict
from collections.abc import Iterable
from concurrent.futures import Future, wait
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.files import write_atomically
from spwn.engine import compiler, native
from spwn.engine.compiler import Compiled, Compiler
from spwn.engine.sources import TYPESCRIPT

_MOST_THREADS = min(max(os.cpu_count() or 1, 2), 8)
_WORTH_A_THREAD = 12
"""This many small files take as long to compile as another compiler takes to load."""
_PATIENCE_SECONDS = 0.3
"""A source that has waited this long is probably queued behind a huge one, so it gets another thread."""
_LAST_THREAD_IDLE_SECONDS, _OTHER_THREADS_IDLE_SECONDS = 60, 2
_WARM_UP = """
import type { Spwn } from "./spwn";
import { helper } from "./helper";
export const meta = { inputs: [1] };
export default async function main(spwn: Spwn): Promise<void> { await helper((each: string) => `${each.length}`); }
"""


class TypeScript:
    """A thread-safe, caching compiler. Its methods block, so do not call them on the event loop."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache / f"typescript-{_digest(compiler.version())[:16]}"
        self._changed = threading.Condition()
        self._results: dict[str, Future[Compiled]] = {}
        """The future result of each source that is queued or being compiled, shared by all who ask for that source."""
        self._queue: OrderedDict[str, None] = OrderedDict()
        self._not_to_keep: set[str] = set()
        self._threads = 0

    def compile(self, source: str, *, keep: bool = True, needed_next: Iterable[str] = ()) -> Compiled:
        """Returns `source` compiled, from the cache if it is there. A new result is cached only with `keep`.

        If it was not there, and nobody had asked for it yet, the sources in `needed_next` are compiled too.
        """
        if cached := self._cached(source):
            return cached
        with self._changed:
            is_new = source not in self._results
            future = self._enqueue(source)
            if is_new and not keep:
                self._not_to_keep.add(source)
            if source in self._queue:  # somebody is waiting for it, so it goes before what is only prepared
                self._queue.move_to_end(source, last=False)
        self.prepare(needed_next if is_new else ())
        if not wait([future], _PATIENCE_SECONDS).done:
            with self._changed:
                if source in self._queue and self._threads < _MOST_THREADS:
                    self._add_thread()
        return future.result()

    def prepare(self, sources: Iterable[str]) -> None:
        """Starts compiling those of `sources` that are not cached, on every core, and does not wait for them."""
        for source in sources:
            if source not in self._results and not self._entry(source).exists():
                with self._changed:
                    self._enqueue(source)

    def warm_up(self, folder: Path | None = None) -> None:
        """Starts loading a compiler if it will probably be needed soon.

        That is when the cache is empty, or when `folder` has TypeScript that is newer than the cache. The files
        themselves are not compiled, since their project may not be allowed yet.
        """
        if not self._cache.exists() or (folder and _has_typescript_newer_than(folder, self._cache)):
            with self._changed:
                self._enqueue(_WARM_UP)

    def _enqueue(self, source: str) -> Future[Compiled]:
        if source not in self._results:
            self._results[source], self._queue[source] = Future(), None
            self._changed.notify()
        if self._threads < min(1 + len(self._queue) // _WORTH_A_THREAD, _MOST_THREADS):
            self._add_thread()
        return self._results[source]

    def _add_thread(self) -> None:
        native.start_thread(self._serve, "typescript")
        self._threads += 1

    def _serve(self) -> None:
        own = None
        while (source := self._next_source()) is not None:
            try:
                own = own or Compiler()
                self._keep(source, compiled := own.compile(source))
                self._take_result(source).set_result(compiled)
            except Exception as error:
                failure = SpwnError("invalid", f"the TypeScript compiler failed: {error}")
                self._take_result(source).set_exception(failure)

    def _next_source(self) -> str | None:
        """Waits for the next source to compile. Returns None when the calling thread has been idle and should end."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._queue, _OTHER_THREADS_IDLE_SECONDS) and self._threads == 1:
                self._changed.wait_for(lambda: self._queue, _LAST_THREAD_IDLE_SECONDS)
            if self._queue:
                return self._queue.popitem(last=False)[0]
            self._threads -= 1
        return None

    def _take_result(self, source: str) -> Future[Compiled]:
        with self._changed:
            self._not_to_keep.discard(source)
            return self._results.pop(source)

    def _entry(self, source: str) -> Path:
        return self._cache / f"{_digest(source)}.json"

    def _cached(self, source: str) -> Compiled | None:
        try:
            return Compiled(*json.loads(self._entry(source).read_bytes()))
        except (OSError, ValueError):
            return None

    def _keep(self, source: str, compiled: Compiled) -> None:
        """Caches a result, ignoring failures. A missing or truncated entry only means compiling the source again."""
        if source not in self._not_to_keep:
            with contextlib.suppress(OSError):
                write_atomically(self._entry(source), json.dumps(compiled).encode(), mode=0o600, sync=False)


def _has_typescript_newer_than(folder: Path, other: Path) -> bool:
    """Tells whether `folder` has a TypeScript file newer than `other`. To stay quick, it ignores subfolders."""
    try:
        saved = (each.stat().st_mtime for each in os.scandir(folder) if each.name.lower().endswith(TYPESCRIPT))
        return max(saved, default=0) > other.stat().st_mtime
    except OSError:
        return False


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
