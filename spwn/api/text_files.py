"""The text files under one folder, for `spwn.fs` and `session.fs`. All of it blocks.

A path is first resolved, and must then be inside. It is opened one name at a time, following no link. So a process that
puts a link in its way meanwhile makes the call fail, and cannot lead it elsewhere.
"""

import contextlib
import functools
import os
import shutil
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.core.files import open_within, real_path, write_atomically
from spwn.core.globs import matching

_AS_A_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_CLOEXEC


@dataclass(frozen=True)
class TextFiles:
    root: Path
    """Paths start here, and must stay inside."""
    top: Path
    """`root`, or a folder above it. Its own path has no link in it, and no agent can change it."""
    shown_as: str
    may_write_git: bool

    def read(self, path: str) -> str:
        with _explaining("read", path):
            real = self._resolved(path)
            if not stat.S_ISREG(self._mode_of(real)):  # reading a pipe would never end
                raise SpwnError("invalid", f"cannot read {path}: it is not a file")
            with open_within(self.top, str(real.relative_to(self.top))) as file:
                if os.fstat(file.fileno()).st_size > limits.PAYLOAD:
                    raise limits.too_large(path, limits.PAYLOAD)
                return file.read(limits.PAYLOAD).decode("utf-8-sig")

    def write(self, path: str, text: str) -> None:
        with _explaining("write", path):
            real = self._resolved(path)
            if not self.may_write_git and self._is_gits(real):
                raise SpwnError("denied", f"will not write {path}, which is git's own")
            if path.endswith("/") or real.is_dir():
                raise SpwnError("invalid", f"cannot write {path}: it is a folder")
            with self._opened(real.parent, create=True) as parent:
                write_atomically(Path(real.name), text.encode(), dir_fd=parent)

    def exists(self, path: str) -> bool:
        with _explaining("look for", path):
            return self._is_there(self._resolved(path))

    def remove(self, path: str) -> None:
        """Removes a file or a folder. A link is removed and not followed, so only its parent must be inside `root`."""
        above, name = os.path.split(path.rstrip("/"))
        with _explaining("remove from", above or "."):
            folder = self._resolved(above)
            if name in ("", ".", "..") or self._is_gits(folder / name):
                raise SpwnError("denied", f"will not remove {path}")
            with contextlib.suppress(FileNotFoundError), self._opened(folder) as parent:
                if stat.S_ISDIR(os.lstat(name, dir_fd=parent).st_mode):
                    shutil.rmtree(name, dir_fd=parent)
                else:
                    os.unlink(name, dir_fd=parent)

    def glob(self, pattern: str) -> dict[str, str]:
        """Gives the files that match, in order, each with the path within `root` that it really has."""
        root, written = self.root, pattern.removeprefix(f"{self.root}/")
        if written.startswith("/") or ".." in written.split("/"):
            raise SpwnError("denied", f"{pattern} is outside {self.shown_as}")

        @functools.cache
        def look_at(folder: str) -> tuple[str, dict[str, bool]]:
            """Returns a folder's real path, and whether each entry is a link.

            A folder outside `root` has no entries.
            """
            with contextlib.suppress(OSError, SpwnError):
                real = self._resolved(folder)
                with self._opened(real) as descriptor, os.scandir(descriptor) as entries:
                    return str(real), {entry.name: entry.is_symlink() for entry in entries}
            return "", {}

        def real_name(path: str) -> str | None:
            """Returns a match's real path within `root`, or None. It uses strings, since `Path` is ten times slower."""
            folder, _, name = f"{root}/{path}".rpartition("/")
            real_folder, is_link = look_at(folder)
            # On a case-insensitive disk, the file may be listed under another spelling.
            if not (name in is_link or (is_link and self._is_there(Path(real_folder, name)))):
                return None
            real = f"{real_folder}/{name}"
            real = os.path.realpath(real) if is_link.get(name, True) else real
            return real.removeprefix(f"{root}/") if real.startswith(f"{root}/") else None

        found = sorted(path.removeprefix("./") for path in matching(written, root, folders=False))
        return {path: real for path in found if (real := real_name(path))}

    def _resolved(self, path: str) -> Path:
        if not (real := real_path(self.root / path)).is_relative_to(self.root):
            raise SpwnError("denied", f"{path} leads outside {self.shown_as}")
        return real

    def _is_gits(self, real: Path) -> bool:
        return ".git" in (name.casefold() for name in real.relative_to(self.root).parts)

    def _is_there(self, real: Path) -> bool:
        try:
            # A resolved path that is still a link is part of a loop.
            return not stat.S_ISLNK(self._mode_of(real))
        except (FileNotFoundError, NotADirectoryError):
            return False

    def _mode_of(self, real: Path) -> int:
        if real == self.top:
            return real.stat().st_mode
        with self._opened(real.parent) as parent:
            return os.lstat(real.name, dir_fd=parent).st_mode

    @contextlib.contextmanager
    def _opened(self, folder: Path, *, create: bool = False) -> Iterator[int]:
        descriptor = os.open(self.top, _AS_A_FOLDER)
        try:
            for name in folder.relative_to(self.top).parts:
                if create:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(name, dir_fd=descriptor)
                above, descriptor = descriptor, os.open(name, _AS_A_FOLDER | os.O_NOFOLLOW, dir_fd=descriptor)
                os.close(above)
            yield descriptor
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def _explaining(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise SpwnError("not-found", f"cannot {verb} {path}: there is no such file") from None
    except (FileExistsError, NotADirectoryError):
        raise SpwnError("invalid", f"cannot {verb} {path}: a folder in that path is a file") from None
    except UnicodeDecodeError:
        raise SpwnError("invalid", f"cannot {verb} {path}: it is not UTF-8 text") from None
    except (OSError, ValueError) as error:
        code = "denied" if isinstance(error, PermissionError) else "invalid"
        raise SpwnError(code, f"cannot {verb} {path}: {getattr(error, 'strerror', None) or error}") from None
