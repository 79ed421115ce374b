"""This module notices when a workflow is saved, so that it is compiled and checked before anyone asks for it."""

import asyncio
import contextlib
import importlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from spwn.core.waiting import Tasks

if TYPE_CHECKING:
    from watchdog.observers.api import BaseObserver

_QUIET_SECONDS = 0.05  # an editor's save, or a `git pull`, is a burst of events
# Wait until the command that started the server has been served.
_START_AFTER_SECONDS = 0.3


class Watcher:
    def __init__(self) -> None:
        self._observer: BaseObserver | None = None
        self._watched: set[Path] = set()
        self._tasks = Tasks()
        self._is_closed = False

    def watch(self, folder: Path, on_change: Callable[[], Awaitable[object]]) -> None:
        """Calls `on_change` soon, and after each burst of changes in `folder`.

        The folder need not exist yet, and may be deleted and made again, as by a checkout.
        """
        if not self._is_closed and folder not in self._watched:
            self._watched.add(folder)
            self._tasks.start(self._follow(folder, on_change))

    async def close(self) -> None:
        self._is_closed = True
        await self._tasks.cancel()
        if self._observer:
            self._observer.stop()

    async def _follow(self, folder: Path, on_change: Callable[[], Awaitable[object]]) -> None:
        await asyncio.sleep(_START_AFTER_SECONDS)
        await asyncio.to_thread(importlib.import_module, "watchdog.observers")
        # An error means that the folder has just gone, or the system has no watches left. Scans find changes anyway.
        with contextlib.suppress(OSError):
            while target := _nearest_existing(folder):
                changed, lost = asyncio.Event(), asyncio.Event()
                stop_watching = self._schedule(target, changed, lost, recursive=target == folder)
                try:
                    while _nearest_existing(folder) == target and not lost.is_set():
                        changed.clear()
                        await on_change()
                        await changed.wait()
                        await asyncio.sleep(_QUIET_SECONDS)
                finally:
                    stop_watching()
        self._watched.discard(folder)

    def _schedule(
        self, folder: Path, changed: asyncio.Event, lost: asyncio.Event, *, recursive: bool
    ) -> Callable[[], None]:
        """Has watchdog set `changed` at a change in `folder`, and `lost` at an event on the folder itself.

        It returns a function that ends the watch.
        """
        from watchdog import events
        from watchdog.observers import Observer

        loop = asyncio.get_running_loop()

        class Handler(events.FileSystemEventHandler):
            def on_any_event(self, event: events.FileSystemEvent) -> None:
                if event.src_path == str(folder):
                    loop.call_soon_threadsafe(lost.set)
                if recursive or event.is_directory:
                    loop.call_soon_threadsafe(changed.set)

        if self._observer is None:
            self._observer = Observer()
            self._observer.start()
        kinds = [
            *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileMovedEvent, events.FileDeletedEvent),
            *(events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent),
        ]
        observer = self._observer
        watch = observer.schedule(Handler(), str(folder), recursive=recursive, event_filter=kinds)
        return lambda: observer.unschedule(watch)


def _nearest_existing(folder: Path) -> Path | None:
    """Returns the folder to watch: `folder` if it exists, or else `.spwn/` or the project, where it would appear."""
    return next((each for each in (folder, *folder.parents[:2]) if each.is_dir()), None)
