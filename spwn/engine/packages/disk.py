"""This module reads `node_modules`, and can tell later whether anything that it looked at has changed."""

import json
import os
import stat
import time
from pathlib import Path
from typing import Any

from spwn.core.errors import SpwnError
from spwn.core.files import read_text_file

SETTLED_NS = 100_000_000
"""A file can change twice within one tick of its timestamp, so its `stat` is trusted only once it is this old."""

Manifest = dict[str, Any]
"""This is the content of a `package.json`."""

_Stamp = tuple[int, ...]
"""This is the type and inode of what is at a path, and for a file its size and two timestamps. Nothing gives ()."""


class Disk:
    """Caches what was read from `node_modules`. Paths are absolute, and messages show them relative to `top`."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self._stamps: dict[str, _Stamp] = {}
        self._real: dict[Path, Path] = {}
        self._manifests: dict[Path, Manifest | None] = {}
        self._settled_before = time.time_ns() - SETTLED_NS
        self._is_settled = True

    def has_changed(self) -> bool:
        return not self._is_settled or any(_stamp(path) != stamp for path, stamp in self._stamps.items())

    def shown(self, path: Path) -> str:
        return os.path.relpath(path, self.top)

    def is_file(self, path: Path) -> bool:
        return self._look_at(path)[:1] == (stat.S_IFREG,)

    def is_folder(self, path: Path) -> bool:
        return self._look_at(path)[:1] == (stat.S_IFDIR,)

    def real(self, path: Path) -> Path:
        if path not in self._real:
            self._real[path] = Path(os.path.realpath(path))
        return self._real[path]

    def text(self, path: Path) -> str:
        self._look_at(path)
        return read_text_file(path, self.shown(path))

    def manifest(self, folder: Path) -> Manifest | None:
        """Returns the `package.json` of a folder. One that is a link to somewhere else counts as none."""
        if folder not in self._manifests:
            path = folder / "package.json"
            is_there = self.is_file(path) and self.real(path).parent == self.real(folder)
            self._manifests[folder] = self._parse(path) if is_there else None
        return self._manifests[folder]

    def _parse(self, path: Path) -> Manifest:
        try:
            manifest = json.loads(self.text(path))
        except (ValueError, RecursionError):
            raise SpwnError("invalid", f"{self.shown(path)} is not JSON; install the package again") from None
        return manifest if isinstance(manifest, dict) else {}

    def _look_at(self, path: Path) -> _Stamp:
        if (name := str(path)) not in self._stamps:
            stamp = self._stamps[name] = _stamp(name)
            if stamp[:1] == (stat.S_IFREG,) and stamp[-1] > self._settled_before:
                self._is_settled = False
        return self._stamps[name]


def _stamp(path: str) -> _Stamp:
    try:
        found = os.stat(path)  # noqa: PTH116 (every command checks each stamp, and a Path would triple that time)
    except (OSError, ValueError):
        return ()
    kind = stat.S_IFMT(found.st_mode)
    if kind != stat.S_IFREG:
        return kind, found.st_ino
    return kind, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
