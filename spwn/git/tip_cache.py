"""Caches the tips of many branches, so that polling them starts git only when one may have moved.

Git moves a branch by renaming a file into its folder, or by replacing `packed-refs` or a reftable's list. Each of those
changes a time that `stat` gives.
"""

import posixpath
import time
from collections.abc import Collection
from pathlib import Path

from cachetools import LRUCache

from spwn.git.command import Git

_REPOSITORIES = 64
_FINE_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000


class TipCache:
    def __init__(self) -> None:
        self._listed: LRUCache[Path, tuple[object, dict[str, str]]] = LRUCache(_REPOSITORIES)

    async def commits(self, git: Git, common_dir: Path, patterns: Collection[str]) -> dict[str, str]:
        """Returns the commit of each branch that `patterns` name. A pattern that ends in a slash is a prefix."""
        folders = sorted({f"refs/heads/{posixpath.dirname(each)}" for each in patterns})
        times = [_changed_at(common_dir / each) for each in (*folders, "packed-refs", "reftable")]
        if (known := self._listed.get(common_dir)) and known[0] == (patterns, times):
            return known[1]
        is_settled = all(map(_is_past_its_tick, times))
        options = ("--format=%(refname:lstrip=2) %(objectname)", *(f"refs/heads/{each}" for each in patterns))
        found = dict(line.split(" ") for line in (await git("for-each-ref", *options)).splitlines())
        self._listed[common_dir] = (patterns, times) if is_settled else None, found
        return found


def _changed_at(path: Path) -> int:
    try:
        return path.stat().st_ctime_ns
    except OSError:
        return 0


def _is_past_its_tick(changed_at: int) -> bool:
    """Returns whether the file system's clock has ticked since `changed_at`. Until then, a change would go unseen."""
    return time.time_ns() - changed_at > (_FINE_TICK_NS if changed_at % 1_000_000 else _COARSE_TICK_NS)
