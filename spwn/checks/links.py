"""Detects symlinks that lead out of a repository, so that an agent cannot meet a contract by linking to other files."""

import os
from collections.abc import Mapping
from pathlib import Path

from spwn.core.checkouts import Checkout


class Escapes:
    """Tests whether a path under `folder` escapes through a symlink. A link may lead within its checkout or `repos`."""

    def __init__(self, folder: Path, repos: Mapping[str, Path]) -> None:
        self._folder = folder.resolve()
        checkout = Checkout.around(self._folder)
        self._roots = [checkout.top if checkout else self._folder, *(each.resolve() for each in repos.values())]

    def __call__(self, path: str) -> bool:
        """Returns whether `path` escapes.

        One that is written to be outside, as with `..`, is the contract's own choice.
        """
        written = Path(os.path.normpath(self._folder / path))
        return self._is_inside(written) and not self._is_inside(Path(os.path.realpath(self._folder / path)))

    def _is_inside(self, path: Path) -> bool:
        return any(path.is_relative_to(root) for root in self._roots)
