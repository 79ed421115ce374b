"""Maps the paths in a backup to paths on this machine, where the home and the projects may be elsewhere."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from spwn.core.errors import SpwnError, some_of
from spwn.core.files import real_path


class PathMap:
    """`given` maps each old folder to its new one, or to None if the user is restoring without it.

    An old folder is a project's own, or one that contains several projects. `homes` are the old and new `SPWN_HOME`.
    """

    def __init__(self, given: Mapping[str, str | None], projects: Sequence[Path], homes: tuple[Path, Path]) -> None:
        self._given: dict[Path, Path | None] = {}
        self._homes = homes
        for typed, new in given.items():
            olds = (Path(typed), real_path(Path(typed)))
            if not (
                old := next((each for each in olds if any(folder.is_relative_to(each) for folder in projects)), None)
            ):
                known = some_of(sorted({*map(str, projects)}), 20) or "none"
                raise SpwnError("not-found", f"the backup has no project in {typed}. Its projects are: {known}")
            if new and not (Path(new).is_absolute() and Path(new).is_dir()):
                raise SpwnError("not-found", f"there is no folder {new}: clone the project there first")
            self._given[old] = real_path(Path(new)) if new else None

    def is_given(self, path: Path) -> bool:
        return self._old_above(path) is not None

    def is_left_out(self, path: Path) -> bool:
        return (old := self._old_above(path)) is not None and self._given[old] is None

    def of(self, path: Path) -> Path:
        old_home, new_home = self._homes
        if path.is_relative_to(old_home):
            return new_home / path.relative_to(old_home)
        old = self._old_above(path)
        return new / path.relative_to(old) if old and (new := self._given[old]) else path

    def _old_above(self, path: Path) -> Path | None:
        return next((each for each in (path, *path.parents) if each in self._given), None)
