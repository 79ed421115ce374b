"""Finds what several sessions are all allowed, for a sandbox that runs the work of each."""

import posixpath
from collections.abc import Callable, Sequence
from typing import NamedTuple

from spwn.core import hosts
from spwn.core.config import Confine


class Wish(NamedTuple):
    """What one session is allowed."""

    lists: Confine
    has_registries: bool


def narrowest(wishes: Sequence[Wish]) -> Confine:
    """Gives the paths and the variables. The hosts depend on the registries, which are known only later."""
    return Confine(
        read=_common([each.lists.read or [] for each in wishes], _holds),
        env=_common([each.lists.env or [] for each in wishes], str.__eq__),
    )


def common_hosts(wishes: Sequence[Wish], registries: Sequence[str]) -> list[str]:
    def covers(wide: str, narrow: str) -> bool:
        """`*` is only the public hosts, and a host that is named may be private. A registry is taken to be public."""
        outer, inner = hosts.parse(wide), hosts.parse(narrow)
        if wide == narrow or not (outer and inner):
            return wide == narrow
        if outer.name == "*":
            return narrow in registries and not hosts.is_loopback(inner.name)
        return outer.covers(inner.name, inner.port or 0)

    return _common([[*(lists.network or []), *(registries if has_them else ())] for lists, has_them in wishes], covers)


def _holds(folder: str, path: str) -> bool:
    return f"{posixpath.normpath(path)}/".startswith(f"{posixpath.normpath(folder).rstrip('/')}/")


def _common(lists: Sequence[Sequence[str]], covers: Callable[[str, str], bool]) -> list[str]:
    """Gives each entry of any list that some entry of every list covers."""
    distinct = dict.fromkeys(map(tuple, lists))
    entries = dict.fromkeys(entry for each in distinct for entry in each)
    return [entry for entry in entries if all(any(covers(wide, entry) for wide in each) for each in distinct)]
