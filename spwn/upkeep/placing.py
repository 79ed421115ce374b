"""Moves a backup's files to where they belong, over nothing that is there, and can take that back. It blocks."""

import contextlib
import filecmp
import os
import shutil
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.files import remove_tree


class Placing:
    def __init__(self) -> None:
        self._moves: list[tuple[Path, Path]] = []
        self._made: list[Path] = []

    def add(self, source: Path, target: Path) -> None:
        """What is there already is no obstacle if it is the same, as after a restore that was killed."""
        if not os.path.lexists(source):
            return
        if not os.path.lexists(target):
            self._moves.append((source, target))
        elif source.is_dir() and not source.is_symlink() and target.is_dir():
            for inside in sorted(source.iterdir(), key=lambda each: each.suffix == ".idx"):  # git finds a pack by that
                self.add(inside, target / inside.name)
        elif not _is_the_same(source, target):
            why = f"{target} is there already, and the backup has another, so nothing was changed"
            raise SpwnError("conflict", f"{why}: move it aside")

    def carry_out(self) -> None:
        for source, target in self._moves:
            if os.path.lexists(target):  # two projects in one repository can both have it
                self.add(source, target)
                continue
            self._made.append(draft := target.with_name(".spwn-restoring"))
            _remove(draft)
            shutil.move(source, draft)  # which is a slow copy, to another disk
            self._made.append(target)
            draft.rename(target)
        os.sync()  # the store is about to say that they are there

    def take_back(self) -> None:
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
