"""Moves a backup's files into place without overwriting anything, and can roll the moves back.

Everything here blocks.
"""

import contextlib
import filecmp
import os
import shutil
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.files import remove_tree


class FileMoves:
    def __init__(self) -> None:
        self._moves: list[tuple[Path, Path]] = []
        self._made: list[Path] = []

    def add(self, source: Path, target: Path) -> None:
        """Plans a move. An existing target is a conflict unless it is identical, as after a restore that was killed."""
        if not os.path.lexists(source):
            return
        if not os.path.lexists(target):
            self._moves.append((source, target))
        elif source.is_dir() and not source.is_symlink() and target.is_dir():
            # Git finds a pack by its index, so the index must arrive last.
            for inside in sorted(source.iterdir(), key=lambda each: each.suffix == ".idx"):
                self.add(inside, target / inside.name)
        elif not _is_the_same(source, target):
            why = f"{target} is there already, and the backup has another, so nothing was changed"
            raise SpwnError("conflict", f"{why}: move it aside")

    def apply(self) -> None:
        for source, target in self._moves:
            # Two projects in one repository can both bring the same file.
            if os.path.lexists(target):
                self.add(source, target)
                continue
            self._made.append(draft := target.with_name(".spwn-restoring"))
            _remove(draft)
            # Across disks this is a slow copy, so it goes to a temporary name first.
            shutil.move(source, draft)
            self._made.append(target)
            draft.rename(target)
        # The store is about to record that these files exist.
        os.sync()

    def roll_back(self) -> None:
        for path in reversed(self._made):
            with contextlib.suppress(OSError):
                _remove(path)


def _is_the_same(source: Path, target: Path) -> bool:
    if source.is_symlink():
        return target.is_symlink() and source.readlink() == target.readlink()
    return source.is_file() and target.is_file() and filecmp.cmp(source, target, shallow=False)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        remove_tree(path)
    else:
        path.unlink(missing_ok=True)
