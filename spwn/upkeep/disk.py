"""Measures folders and finds the processes that are using them. Everything here blocks."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from spwn.core.waiting import now

_CLOCKS_DIFFER_SECONDS = 60


class Contents(NamedTuple):
    bytes: int
    changed_at: float
    """When anything in it was last written. A time in the future, as from an archive, is passed over."""
    fingerprint: int
    """A hash that changes whenever any file is written, added or removed."""


def contents_of(path: Path) -> Contents:
    size, changed_at, fingerprint, latest = 0, 0.0, 0, now() + _CLOCKS_DIFFER_SECONDS
    for found in _everything_in(path):
        size += 0 if stat.S_ISDIR(found.st_mode) else found.st_size
        changed_at = max(changed_at, found.st_mtime * (found.st_mtime < latest))
        fingerprint += hash((found.st_ino, found.st_mode, found.st_size, found.st_mtime_ns))
    return Contents(size, changed_at, fingerprint)


def size_of(*paths: Path) -> int:
    return sum(contents_of(path).bytes for path in paths)


def program_in(folder: Path) -> str | None:
    """Names a process whose current folder is within `folder`, such as a person's shell or a development server."""
    import psutil

    real = folder.resolve()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if (cwd := process.cwd()) and Path(cwd).is_relative_to(real):
                return f"{process.name()} (pid {process.pid})"
    return None


def _everything_in(path: Path) -> Iterator[os.stat_result]:
    left = [str(path)]
    while left:
        with contextlib.suppress(OSError):
            yield (found := os.lstat(each := left.pop()))
            if stat.S_ISDIR(found.st_mode):
                with os.scandir(each) as entries:
                    left += (entry.path for entry in entries)
