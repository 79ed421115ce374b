"""A badge marks a process whose variables cannot be read: it is an open file that is named for the process's mark.

macOS hides the variables of its own programs, such as `/bin/sleep`, and `env -i` drops them anywhere. Children inherit
the descriptor, and with it a shared lock, which tells whether any of them is left.
"""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "badge-"


def path_of(folder: Path, mark: str) -> Path:
    return folder / (_PREFIX + mark.replace("/", "."))


def mark_on(path: str) -> str | None:
    name = Path(path).name
    return name.removeprefix(_PREFIX).replace(".", "/") if name.startswith(_PREFIX) else None


@contextlib.contextmanager
def issue(path: Path) -> Iterator[list[int]]:
    """Gives the descriptors for a child to inherit. There are none if the disk is full."""
    with contextlib.ExitStack() as stack:
        descriptors = []
        with contextlib.suppress(OSError):
            path.touch()
            fcntl.flock(badge := stack.enter_context(path.open("rb")), fcntl.LOCK_SH)
            descriptors.append(badge.fileno())
        yield descriptors


def remove_if_unworn(path: Path) -> bool:
    try:
        with path.open("rb") as badge:
            fcntl.flock(badge, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True
