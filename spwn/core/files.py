"""File operations that need more care than pathlib takes: atomic writes, size limits and untrusted links."""

import contextlib
import errno
import os
import secrets
import shutil
import stat
from io import BufferedReader
from pathlib import Path

from spwn.core import limits
from spwn.core.errors import SpwnError


def is_folder(path: Path) -> bool:
    """Tells whether `path` is a folder. Unlike `Path.is_dir`, it raises nothing for a name that is too long."""
    return os.path.isdir(path)  # noqa: PTH112


def real_path(path: Path) -> Path:
    if "\0" in str(path):
        raise SpwnError("invalid", "a path cannot hold a NUL")
    return Path(os.path.realpath(path))


def resolve_within(root: Path, path: str) -> Path:
    """Returns the real path of `path` under `root`. Raises `denied` if `..` or a link leads outside `root`."""
    if not (real := real_path(root / path)).is_relative_to(root):
        raise SpwnError("denied", f"{path} leads outside the project")
    return real


def read_text_file(path: Path, shown_as: str | None = None) -> str:
    """Reads a file that a user wrote, such as a module, settings or a prompt. Drops a BOM and converts CRLF to LF."""
    name = shown_as or str(path)
    try:
        if path.stat().st_size > limits.MODULE:
            raise limits.too_large(name, limits.MODULE)
        if not path.is_file():  # reading a pipe would never end
            raise SpwnError("invalid", f"{name} is not a file")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise SpwnError("invalid", f"{name} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise SpwnError("invalid", f"cannot read {name}: {error.strerror}") from None


def write_atomically(
    path: Path, data: bytes, *, mode: int = 0o666, dir_fd: int | None = None, sync: bool = True
) -> None:
    """Replaces the file at `path`, so that a reader or a crash sees either the old content or the new.

    Missing parent folders are created, unless `path` is a name in the open folder `dir_fd`. An existing file keeps its
    mode. Without `sync`, a power cut may leave the file truncated, which is acceptable only for a cache.
    """
    if dir_fd is None:
        path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".spwn-{secrets.token_hex(6)}")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=dir_fd), "wb") as file:
            with contextlib.suppress(FileNotFoundError):
                os.fchmod(file.fileno(), os.stat(path, dir_fd=dir_fd, follow_symlinks=dir_fd is None).st_mode & 0o7777)
            file.write(data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, path, src_dir_fd=dir_fd, dst_dir_fd=dir_fd)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=dir_fd)


def stamp(path: Path) -> str:
    """Returns a fingerprint of a file, from its size, time and mode, which tells whether it has changed."""
    try:
        found = path.lstat()
    except OSError:
        return "absent"
    return "folder" if stat.S_ISDIR(found.st_mode) else f"{found.st_size} {found.st_mtime_ns} {found.st_mode}"


def is_behind_a_link(top: Path, path: str) -> bool:
    """Tells whether a folder on the way from `top` to `path` is a link, and so may lead anywhere."""
    return any((top / above).is_symlink() for above in Path(path).parents[:-1])


def open_within(top: Path, path: str) -> BufferedReader:
    """Opens a regular file under `top`, following no link, whatever a process that can write there does meanwhile."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_CLOEXEC
    descriptor = os.open(top, os.O_RDONLY | os.O_CLOEXEC)
    for name in Path(path).parts:
        try:
            inner = os.open(name, flags, dir_fd=descriptor)
        finally:
            os.close(descriptor)
        descriptor = inner
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "not a regular file", path)
    return os.fdopen(descriptor, "rb")


def expand_home(path: str, home: str | None = None) -> Path:
    """Expands a leading `~`. As in a shell, `~name` for an unknown user is left as it is."""
    if home and (path == "~" or path.startswith("~/")):
        return Path(home + path[1:])
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises)


def remove_tree(folder: Path) -> None:
    """Removes a folder even if it holds some that cannot be written to, as Go's cache does. It blocks."""
    shutil.rmtree(folder, ignore_errors=True)
    for above, names, _ in os.walk(folder):
        for inside in (Path(above, name) for name in names):
            with contextlib.suppress(OSError):
                if not inside.is_symlink():
                    inside.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
