"""Works out the layout that all of a user's sandboxes share: the system, and the toolchains on their PATH.

That takes thousands of system calls, so the result is cached until one of the folders changes.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from spwn.confinement.installations import MANAGERS
from spwn.confinement.layout import Layout, PathResolver
from spwn.confinement.system import show_system
from spwn.confinement.toolchains import Toolchains
from spwn.confinement.user_env import UserEnv
from spwn.core.files import real_path

_INPUTS = (
    *("HOME", "PATH", "TMPDIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "JAVA_HOME", "GOROOT"),
    *(manager.variable for manager in MANAGERS),
)

Stamp = tuple[int, int] | None


class BaseLayout(NamedTuple):
    layout: Layout
    variables: Mapping[str, str]
    stamps: Mapping[str, Stamp]


def base_layout_for(user: UserEnv, hidden: Iterable[str]) -> BaseLayout:
    """Returns the cached base layout. It is shared, so copy it before changing it."""
    inputs = (tuple((name, user.variables.get(name, "")) for name in _INPUTS), user.project, frozenset(hidden))
    base = _base_layout(*inputs)
    if any(_stamp(path) != stamp for path, stamp in base.stamps.items()):
        _base_layout.cache_clear()
        return _base_layout(*inputs)
    return base


@lru_cache(maxsize=32)
def _base_layout(variables: tuple[tuple[str, str], ...], project: Path, hidden: frozenset[str]) -> BaseLayout:
    user, layout, resolver = UserEnv(dict(variables), project), Layout(), PathResolver(hidden)
    # Any of these can lie inside a folder that is shown, as a project in /usr/src/app does.
    for private in (str(project), str(real_path(user.home)), *hidden):
        layout.cover(private)
    show_system(layout, resolver)
    toolchains = Toolchains(layout, resolver, user)
    toolchains.show_path()
    shown = [path for path, is_shown in layout.rules.items() if is_shown and not layout.has(str(Path(path).parent))]
    watched = {"/etc", *toolchains.consulted, *shown, *layout.links}
    return BaseLayout(layout, toolchains.variables, {path: _stamp(path) for path in watched})


def _stamp(path: str) -> Stamp:
    """Returns a value that changes when a folder's entries change, or a symlink gets a new target."""
    try:
        found = Path(path).stat()
    except OSError:
        return None
    return found.st_ino, found.st_ctime_ns
