"""Finds Unix sockets to hide from a sandbox, since a read-only mount does not stop a connection to one."""

import os
import re
from collections import deque
from collections.abc import Container, Iterator
from pathlib import Path

from spwn.confinement.layout import entries_of

_BOUND_PATH = re.compile(rb"^(?:\S+ +){7}(/.*)$", re.MULTILINE)
_MOST_ENTRIES = 2000


def bound_sockets() -> set[str]:
    """Returns the socket paths that the kernel lists. Searching every toolchain's folder would take seconds."""
    try:
        return {os.fsdecode(path) for path in _BOUND_PATH.findall(Path("/proc/net/unix").read_bytes())}
    except OSError:
        return set()


def sockets_and_pipes_near_top_of(folder: str, skipped: Container[str]) -> Iterator[str]:
    """Searches the top of `folder` for what the kernel's list lacks: pipes, and sockets bound by a container or a
    relative path.
    """
    waiting, searched = deque([folder]), 0
    while waiting and searched < _MOST_ENTRIES:
        for entry in entries_of(waiting.popleft()):
            searched += 1
            if entry.is_dir(follow_symlinks=False):
                waiting.extend([] if entry.path in skipped else [entry.path])
            elif not entry.is_symlink() and not entry.is_file():
                yield entry.path
