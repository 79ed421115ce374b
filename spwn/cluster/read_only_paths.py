"""Decides which of the paths that a confined session may read are copied to its node, and notices when they change."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from spwn.cluster.file_sync.job import Stamps, scan, stamp_of
from spwn.core.limits import MB

LARGEST, MOST_FILES = 64 * MB, 5_000
"""The limits for one path. The node must have its own copy of anything larger."""


class ReadOnlyPaths:
    """The read-only paths to copy, with their stamps. Creating one blocks. `skipped` is relative to the first path."""

    def __init__(self, paths: Sequence[Path], skipped: Sequence[str], known_too_large: Sequence[Path]) -> None:
        self.copied: dict[str, Path] = {}
        self.too_large: list[Path] = []
        self.skipped = [f"{_name_of(paths[0])}/{each}" for each in skipped]
        self.stamps = Stamps()
        for path in filter(os.path.exists, paths):
            if path not in known_too_large and (stamps := self._look_at(path, is_bounded=path != paths[0])) is not None:
                self.copied[_name_of(path)] = path
                self.stamps |= stamps
            else:
                self.too_large.append(path)

    def _look_at(self, path: Path, *, is_bounded: bool) -> Stamps | None:
        stamps = {_name_of(path): stamp_of(path.stat())}

        def is_passed_over(key: str, names: set[str]) -> bool:
            return key in self.skipped or (is_bounded and len(stamps) > MOST_FILES)

        list(scan(_name_of(path), str(path), stamps, is_passed_over))
        is_small = len(stamps) <= MOST_FILES and sum(each[1] for each in stamps.values()) <= LARGEST
        return stamps if is_small or not is_bounded else None


def _name_of(path: Path) -> str:
    return hashlib.sha256(bytes(path)).hexdigest()[:16]
