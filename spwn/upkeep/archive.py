"""Writes and unpacks a backup's file, which is a gzipped tar archive. Everything here blocks.

Gzip's checksum covers every byte, so a file that is cut short or damaged is found out before anything is done with it.
"""

import contextlib
import gzip
import io
import os
import shutil
import stat
import tarfile
import tempfile
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING

from spwn import __version__
from spwn.core.errors import SpwnError
from spwn.core.fingerprints import Fingerprints
from spwn.core.limits import MB
from spwn.core.versions import is_newer
from spwn.upkeep.manifest import FORMAT, HEADER, MAY_BE_A_FILE, MAY_BE_A_FOLDER, MAY_BE_A_LINK, Header

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_CHUNK = MB // 4
# Sync this often, since the store's next commit may have to wait for everything the disk has yet to write.
_UNSYNCED = 4 * MB
_TYPES = {stat.S_IFREG: tarfile.REGTYPE, stat.S_IFDIR: tarfile.DIRTYPE, stat.S_IFLNK: tarfile.SYMTYPE}
_LAYOUT = {tarfile.REGTYPE: MAY_BE_A_FILE, tarfile.DIRTYPE: MAY_BE_A_FOLDER, tarfile.SYMTYPE: MAY_BE_A_LINK}
_BROKEN = (EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError, ValueError, OverflowError)


def damaged(file: Path, why: object) -> SpwnError:
    said = str(why).partition("\n")[0]
    return SpwnError("invalid", f"{file} is cut short or damaged ({said}), so nothing was changed: use another backup")


def too_new(file: Path, version: str) -> SpwnError:
    why = f"{file} was written by a newer spwn ({version}) than this one ({__version__})"
    return SpwnError("invalid", f"{why}, so nothing was changed: upgrade spwn")


def is_a_backup(file: Path) -> bool:
    with contextlib.suppress(OSError, *_BROKEN), gzip.open(file) as content:
        return content.read(len(HEADER) + 1) == f"{HEADER}\0".encode()
    return False


class _Draft(io.FileIO):
    """The backup's temporary file. It syncs as it grows, and refuses writes once `cancelled` is set."""

    def __init__(self, path: Path, cancelled: threading.Event) -> None:
        super().__init__(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600))
        self._cancelled = cancelled
        self._synced = 0

    def write(self, data: "ReadableBuffer", /) -> int:
        if self._cancelled.is_set():
            raise InterruptedError
        written = super().write(data)
        if self.tell() - self._synced > _UNSYNCED:
            os.fsync(self.fileno())
            self._synced = self.tell()
        return written


class Writer:
    """Writes a backup, which appears complete at `finish` or not at all.

    `scratch` must have room for the largest file.
    """

    def __init__(self, file: Path, scratch: Path) -> None:
        self.masked: list[str] = []
        """The names of the files that had a secret in them."""
        self.left_out: list[str] = []
        """The names of files that are unreadable, or that a restore would refuse, such as a link among the workspaces.
        """
        self.cancelled = threading.Event()
        self._file = file
        self._scratch = scratch
        self._draft = file.with_name(f".{file.name[:200]}.partial")
        self._draft.unlink(missing_ok=True)
        self._raw = io.BufferedWriter(_Draft(self._draft, self.cancelled), _CHUNK)
        self._zipped = gzip.GzipFile("", "wb", 1, self._raw)
        self._tar = tarfile.TarFile(fileobj=self._zipped, mode="w", copybufsize=_CHUNK)
        self.add_text(HEADER, Header(format=FORMAT, version=__version__).model_dump_json())

    def add_text(self, name: str, text: str) -> None:
        entry = tarfile.TarInfo(name)
        entry.size, entry.mode = len(content := text.encode()), 0o600
        self._tar.addfile(entry, io.BytesIO(content))

    def add(self, top: Path, name: str, secrets: Fingerprints | None = None) -> None:
        """Adds what is at `name` under `top`, if anything is. A pipe or a socket holds nothing to keep."""
        if not os.path.lexists(path := top / name):
            return
        found, entry = path.lstat(), tarfile.TarInfo(name)
        entry.mode, entry.mtime = stat.S_IMODE(found.st_mode), max(int(found.st_mtime), 0)
        entry.type = _TYPES.get(stat.S_IFMT(found.st_mode), tarfile.FIFOTYPE)
        if not _is_in_the_layout(entry) or (entry.isfile() and not os.access(path, os.R_OK)):
            self.left_out += [name] * (not entry.isfifo())
        elif entry.issym():
            entry.linkname = os.readlink(path)  # noqa: PTH115 (pathlib would normalise the target)
            self._tar.addfile(entry)
        elif entry.isdir():
            self._tar.addfile(entry)
            for inside in sorted(path.iterdir()):
                self.add(top, f"{name}/{inside.name}", secrets)
        else:
            with self._content(path, name, secrets) as content:
                entry.size = content.seek(0, os.SEEK_END)
                content.seek(0)
                self._tar.addfile(entry, content)

    def finish(self) -> None:
        self._tar.close()
        self._zipped.close()
        self._raw.flush()
        os.fsync(self._raw.fileno())
        self._draft.replace(self._file)
        # Not every file system can sync a folder.
        with contextlib.suppress(OSError), contextlib.ExitStack() as opened:
            opened.callback(os.close, folder := os.open(self._file.parent, os.O_RDONLY))
            os.fsync(folder)

    def close(self) -> None:
        for layer in (self._zipped, self._raw):
            with contextlib.suppress(OSError, ValueError):
                layer.close()
        self._draft.unlink(missing_ok=True)

    @contextlib.contextmanager
    def _content(self, path: Path, name: str, secrets: Fingerprints | None) -> Iterator[IO[bytes]]:
        """Yields a file's content.

        With `secrets`, it yields a masked copy, whose size cannot change as it is archived.
        """
        with path.open("rb") as file:
            if not secrets:
                yield file
                return
            with tempfile.SpooledTemporaryFile(4 * MB, dir=str(self._scratch)) as copy:
                left = os.fstat(file.fileno()).st_size
                # End each chunk at the end of a line, since a fingerprint covers one line.
                while left > 0 and (chunk := file.read(_CHUNK) + file.readline(16 * MB)):
                    left -= len(chunk)
                    copy.write(self._without_secrets(chunk, name, secrets))
                yield copy

    def _without_secrets(self, content: bytes, name: str, secrets: Fingerprints) -> bytes:
        found = secrets.found_in(content)
        for secret in sorted(found, key=len, reverse=True):
            content = content.replace(secret, found[secret].encode())
        self.masked += [name] * bool(found and name not in self.masked[-1:])
        return content


def unpack(file: Path, folder: Path, cancelled: threading.Event) -> None:
    """Fills an empty folder. It writes only what a backup can hold, and only into folders that it has made itself."""
    if not is_a_backup(file):
        raise SpwnError("invalid", f"{file} is not a backup of spwn's, or is damaged, so nothing was changed")
    folders = {""}
    try:
        with gzip.open(file) as content, tarfile.open(fileobj=content, mode="r|", bufsize=_CHUNK) as tar:
            for entry in tar:
                if cancelled.is_set():
                    raise InterruptedError
                _unpack_entry(tar, entry, folder, folders)
                if entry.name == HEADER:
                    _require_not_newer(file, Header.model_validate_json((folder / HEADER).read_bytes()))
            # Read to the end, so that gzip verifies its checksum.
            while content.read(_CHUNK):
                pass
    except (FileExistsError, *_BROKEN) as error:
        raise damaged(file, error) from None


def _unpack_entry(tar: tarfile.TarFile, entry: tarfile.TarInfo, top: Path, folders: set[str]) -> None:
    above, _, name = entry.name.rpartition("/")
    if above not in folders or name in ("", ".", "..") or not _is_in_the_layout(entry):
        raise ValueError(f"no backup has {entry.name[:200]!r} in it")
    path = top / entry.name
    if entry.isdir():
        path.mkdir(entry.mode & 0o777 | stat.S_IRWXU)
        folders.add(entry.name)
    elif entry.issym():
        path.symlink_to(entry.linkname)
    elif content := tar.extractfile(entry):
        with path.open("xb") as copy:
            shutil.copyfileobj(content, copy, _CHUNK)
        path.chmod(entry.mode & 0o777 | stat.S_IRUSR)
        os.utime(path, (entry.mtime, entry.mtime))


def _is_in_the_layout(entry: tarfile.TarInfo) -> bool:
    return entry.type in _LAYOUT and bool(_LAYOUT[entry.type].fullmatch(entry.name))


def _require_not_newer(file: Path, header: Header) -> None:
    if header.format > FORMAT or is_newer(header.version):
        raise too_new(file, header.version[:40])
