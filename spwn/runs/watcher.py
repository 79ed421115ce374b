"""Notices a saved workflow, so that it is compiled and checked before anyone asks for it."""

import asyncio
import contextlib
import importlib
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from spwn.waiting import Tasks

if TYPE_CHECKING:
    from watchdog.observers.api import BaseObserver

_QUIET_SECONDS = 0.1  # an editor's save, or a `git pull`, is a burst of events
_START_AFTER_SECONDS = 0.3  # out of the way of the command that started the server


class Watcher:
    def __init__(self) -> None:
        self._observer: BaseObserver | None = None
        self._watched: dict[Path, int] = {}
        self._tasks = Tasks()
        self._is_closed = False

    def watch(self, folder: Path, on_change: Callable[[], Awaitable[object]]) -> None:
        """Does nothing if `folder` is being watched, unless it has been made anew since, as a checkout can do."""
        with contextlib.suppress(OSError):
            if not self._is_closed and self._watched.get(folder) != (inode := folder.stat().st_ino):
                self._watched[folder] = inode
                self._tasks.start(self._follow(folder, inode, on_change))

    async def close(self) -> None:
        self._is_closed = True
        await self._tasks.cancel()
        if self._observer:
            self._observer.stop()

    async def _follow(self, folder: Path, inode: int, on_change: Callable[[], Awaitable[object]]) -> None:
        await asyncio.sleep(_START_AFTER_SECONDS)
        await asyncio.to_thread(importlib.import_module, "watchdog.observers")
        changed = asyncio.Event()
        changed.set()
        try:
            stop_watching = self._schedule(folder, changed)
        except OSError:  # the folder has gone, or the system has no watches left; scans find changes all the same
            return
        while self._watched[folder] == inode and folder.exists():
            changed.clear()
            await on_change()
            await changed.wait()
            await asyncio.sleep(_QUIET_SECONDS)
        stop_watching()
        if self._watched[folder] == inode:
            del self._watched[folder]

    def _schedule(self, folder: Path, changed: asyncio.Event) -> Callable[[], None]:
        from watchdog import events
        from watchdog.observers import Observer

        loop = asyncio.get_running_loop()

        class Handler(events.FileSystemEventHandler):
            def on_any_event(self, event: events.FileSystemEvent) -> None:
                loop.call_soon_threadsafe(changed.set)

        if self._observer is None:
            self._observer = Observer()
            self._observer.start()
        kinds = [
            *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileMovedEvent, events.FileDeletedEvent),
            *(events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent),
        ]
        observer = self._observer
        watch = observer.schedule(Handler(), str(folder), recursive=True, event_filter=kinds)
        return lambda: observer.unschedule(watch)
