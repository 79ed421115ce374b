"""The part of a view that all of a person's sessions share, which is kept until something on disk changes."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from spwn.confinement.installations import MANAGERS
from spwn.confinement.layout import Layout, Tracer
from spwn.confinement.person import Person
from spwn.confinement.system import show_system
from spwn.confinement.toolchains import ToolChains
from spwn.core.files import real_path

_INPUTS = (
    *("HOME", "PATH", "TMPDIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "JAVA_HOME", "GOROOT"),
    *(manager.variable for manager in MANAGERS),
)

Stamp = tuple[int, int] | None


class Survey(NamedTuple):
    layout: Layout
    variables: Mapping[str, str]
    stamps: Mapping[str, Stamp]


def survey_for(person: Person, hidden: Iterable[str]) -> Survey:
    """The system and the tool chains on the PATH. The result is shared, so its layout must be copied to be changed."""
    inputs = (tuple((name, person.variables.get(name, "")) for name in _INPUTS), person.project, frozenset(hidden))
    survey = _survey(*inputs)
    if any(_stamp(path) != stamp for path, stamp in survey.stamps.items()):
        _survey.cache_clear()
        return _survey(*inputs)
    return survey


@lru_cache(maxsize=32)
def _survey(variables: tuple[tuple[str, str], ...], project: Path, hidden: frozenset[str]) -> Survey:
    person, layout, tracer = Person(dict(variables), project), Layout(), Tracer(hidden)
    # Any of these can lie in something that is shown, as /usr/src/app does.
    for private in (str(project), str(real_path(person.home)), *hidden):
        layout.cover(private)
    show_system(layout, tracer)
    tool_chains = ToolChains(layout, tracer, person)
    tool_chains.show_path()
    shown = [path for path, is_shown in layout.rules.items() if is_shown and not layout.has(str(Path(path).parent))]
    watched = {"/etc", *tool_chains.consulted, *shown, *layout.links}
    return Survey(layout, tool_chains.variables, {path: _stamp(path) for path in watched})


def _stamp(path: str) -> Stamp:
    """Changes when a folder's entries do, or when a link comes to lead elsewhere."""
    try:
        found = Path(path).stat()
    except OSError:
        return None
    return found.st_ino, found.st_ctime_ns
