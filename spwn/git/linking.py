"""Copies files by hard link, which costs nothing even for a huge file.

Both paths are usually in `SPWN_HOME`, and so on one file system. No symlink in the source is followed, even if an agent
swaps one in during the copy.
"""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_CLOEXEC
_NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


def link_tree(
    top: Path, path: str, destination: Path, unwanted: Collection[Path] = (), denied: list[Path] | None = None
) -> None:
    """Copies the file or folder `top / path` to `destination`, skipping the destinations in `unwanted`. Blocks.

    A missing file is skipped. An unreadable one is added to `denied` if that is given, and otherwise raises.
    """

    def link(folder: int, name: str, target: Path) -> None:
        try:
            mode = os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode
            target.parent.mkdir(parents=True, exist_ok=True)
            if not stat.S_ISDIR(mode):
                return _link_file(folder, name, target, mode)
            if target.is_symlink():
                target.unlink()
            target.mkdir(stat.S_IMODE(mode) | stat.S_IRWXU, exist_ok=True)
            with _opened(name, folder) as inner:
                for each in os.listdir(inner):  # noqa: PTH208 (it is a descriptor)
                    if target / each not in unwanted:
                        link(inner, each, target / each)
        except FileNotFoundError:  # the change was a deletion, or the file has just gone
            pass
        except PermissionError:
            if denied is None:
                raise
            denied.append(target)
        return None

    *above, name = Path(path).parts
    with contextlib.ExitStack() as opened:
        opened.callback(os.close, folder := os.open(top, _FOLDER))
        try:
            for each in above:
                folder = opened.enter_context(_opened(each, folder))
        except OSError as error:
            if error.errno in _NOT_THERE:
                return
            raise
        link(folder, name, destination)


@contextlib.contextmanager
def _opened(name: str, folder: int) -> Iterator[int]:
    inner = os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=folder)
    try:
        yield inner
    finally:
        os.close(inner)


def _link_file(folder: int, name: str, destination: Path, mode: int) -> None:
    destination.unlink(missing_ok=True)
    try:
        os.link(name, destination, src_dir_fd=folder, follow_symlinks=False)
    except OSError:  # the two paths are on different file systems after all
        _copy(folder, name, destination, mode)


def _copy(folder: int, name: str, destination: Path, mode: int) -> None:
    """Copies a file or a symlink. Pipes and sockets are skipped."""
    if stat.S_ISLNK(mode):
        destination.symlink_to(os.readlink(name, dir_fd=folder))
    elif stat.S_ISREG(mode):
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_CLOEXEC
        with os.fdopen(os.open(name, flags, dir_fd=folder), "rb") as source, destination.open("xb") as copy:
            shutil.copyfileobj(source, copy)
            found = os.fstat(source.fileno())
        destination.chmod(stat.S_IMODE(mode))
        os.utime(destination, ns=(found.st_atime_ns, found.st_mtime_ns))
