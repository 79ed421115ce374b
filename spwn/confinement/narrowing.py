"""Intersects several sessions' `confine` settings, for a sandbox that runs the work of all of them."""

import posixpath
from collections.abc import Callable, Sequence
from typing import NamedTuple

from spwn.confinement.layout import is_within
from spwn.core import hosts
from spwn.core.config import Confine


class Allowed(NamedTuple):
    """One session's `confine` lists, and whether it may also reach the package registries."""

    lists: Confine
    has_registries: bool


def narrowest(allowed: Sequence[Allowed]) -> Confine:
    """Returns the paths and variables that all allow.

    Hosts come later, from `common_hosts`, once registries are known.
    """
    return Confine(
        read=_common([each.lists.read or [] for each in allowed], _holds),
        env=_common([each.lists.env or [] for each in allowed], str.__eq__),
    )


def common_hosts(allowed: Sequence[Allowed], registries: Sequence[str]) -> list[str]:
    def covers(wide: str, narrow: str) -> bool:
        """`*` covers only public hosts, and a named host may be private. A registry is assumed to be public."""
        outer, inner = hosts.parse(wide), hosts.parse(narrow)
        if wide == narrow or not (outer and inner):
            return wide == narrow
        if outer.name == "*":
            return narrow in registries and not hosts.is_loopback(inner.name)
        return outer.covers(inner.name, inner.port or 0)

    return _common([[*(lists.network or []), *(registries if has_them else ())] for lists, has_them in allowed], covers)


def _holds(folder: str, path: str) -> bool:
    return is_within(posixpath.normpath(path), posixpath.normpath(folder))


def _common(lists: Sequence[Sequence[str]], covers: Callable[[str, str], bool]) -> list[str]:
    """Returns each entry of any list that some entry of every list covers."""
    distinct = dict.fromkeys(map(tuple, lists))
    entries = dict.fromkeys(entry for each in distinct for entry in each)
    return [entry for entry in entries if all(any(covers(wide, entry) for wide in each) for each in distinct)]
