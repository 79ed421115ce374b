"""Identifies a process whose environment cannot be read, by an inherited open file that is named for its mark.

macOS hides the environment of its own programs, such as `/bin/sleep`, and `env -i` drops it anywhere. Children inherit
the marker file's descriptor, and with it a shared lock, which tells whether any of them is still running.
"""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "badge-"  # a server must also recognize the files of the one before it


def path_of(folder: Path, mark: str) -> Path:
    return folder / (_PREFIX + mark.replace("/", "."))


def mark_on(path: str) -> str | None:
    name = Path(path).name
    return name.removeprefix(_PREFIX).replace(".", "/") if name.startswith(_PREFIX) else None


@contextlib.contextmanager
def open_locked(path: Path) -> Iterator[list[int]]:
    """Opens and locks a marker file, and yields the descriptors for a child to inherit: none if the disk is full."""
    with contextlib.ExitStack() as stack:
        descriptors = []
        with contextlib.suppress(OSError):
            path.touch()
            fcntl.flock(marker := stack.enter_context(path.open("rb")), fcntl.LOCK_SH)
            descriptors.append(marker.fileno())
        yield descriptors


def remove_if_unused(path: Path) -> bool:
    try:
        with path.open("rb") as marker:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True
