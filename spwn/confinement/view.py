"""What a confined process sees of this machine: the system, the tool chains on its PATH, and nothing beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from spwn.confinement import sockets, system
from spwn.confinement.adjustments import adjust_tools
from spwn.confinement.layout import Layout, Tracer, Trail, is_within
from spwn.confinement.person import Person
from spwn.confinement.registries import go, node, python, rust
from spwn.confinement.registries.carried import Carried
from spwn.confinement.stand_ins import StandIns
from spwn.confinement.survey import survey_for
from spwn.confinement.toolchains import ToolChains
from spwn.confinement.variables import CERTIFICATE_VARIABLES
from spwn.core.errors import SpwnError
from spwn.core.files import real_path

_REGISTRIES = (node.carry_npm, node.carry_yarn, python.carry_pip, python.carry_uv, rust.carry_cargo, go.carry_go)


@dataclass(frozen=True)
class View:
    mounts: tuple[tuple[str, ...], ...]
    """Arguments for bubblewrap, one tuple for each operation, in order."""
    variables: Mapping[str, str]
    """To be set inside, over the inherited ones."""
    hosts: tuple[str, ...]
    """The package registries, in the form of `permissions.fetch`."""
    _layout: Layout = field(default_factory=Layout, repr=False, compare=False)

    def shows(self, path: Path) -> bool:
        """Tells whether a path of this machine can be opened inside, following its links."""
        trail = Tracer().follow(str(path))
        return trail is not None and self._layout.reaches(trail)

    def has_read_only(self, path: Path) -> bool:
        """Tells whether a path is inside a folder that is shown, whether or not there is anything at it."""
        return self._layout.has(str(real_path(path)))


def view_for(
    variables: Mapping[str, str],
    *,
    project: Path,
    home: Path,
    settings: Path,
    programs: Sequence[Path],
    read: Sequence[Path],
    hidden: Sequence[Path],
) -> View:
    """Works out the view for the person who has these `variables`, and writes the files that it needs in `settings`.

    `project` and `hidden` are covered wherever something that is shown contains them. What `programs` and `read` name
    inside them is still shown. `home` is the session's own, and nothing in it is looked at.
    """
    person = Person(variables, project)
    private_home = str(real_path(home))
    closed = {str(real_path(path)) for path in hidden}
    if not any(is_within(private_home, folder) for folder in closed):
        closed.add(private_home)
    survey = survey_for(person, closed)
    layout, tracer = survey.layout.copy(), Tracer([private_home])

    tool_chains = ToolChains(layout, tracer, person)
    for program in programs:
        tool_chains.show_program(str(program))
    for trail in filter(None, (tracer.follow(str(path)) for path in read)):
        _show_for_reading(trail, layout, person, closed)

    carried = Carried(variables={**survey.variables}, files=system.name_files(home))
    for carry in _REGISTRIES:
        carry(person, carried)
    adjust_tools(person, carried, home)
    _add_carried(carried, layout, Tracer(closed), person, settings)
    _cover_sockets(layout, tracer)
    return View(tuple(layout.mounts()), carried.variables, tuple(dict.fromkeys(carried.hosts)), layout)


def _show_for_reading(trail: Trail, layout: Layout, person: Person, closed: set[str]) -> None:
    if trail.real in ("/", "/tmp", "/dev") or is_within(trail.real, "/proc"):
        raise SpwnError("invalid", f"a confined session has a {trail.real} of its own; name a narrower path in `read`")
    own_home = str(real_path(person.home))
    if is_within(own_home, trail.real) and own_home not in (str(person.project), *closed):
        layout.rules[own_home] = True
    layout.show(trail)
    for special in sockets.sockets_and_pipes_near_top_of(trail.real, skipped=closed):
        layout.cover(special)
    if not Path(trail.real).is_dir() and not Path(trail.real).is_file():
        layout.cover(trail.real)


def _add_carried(carried: Carried, layout: Layout, tracer: Tracer, person: Person, settings: Path) -> None:
    for trail in filter(None, map(tracer.follow, carried.local_registries)):
        # One among the person's own files, such as ~/Downloads, holds more than packages.
        is_personal = any(is_within(trail.real, str(each)) for each in (real_path(person.home), person.project))
        if not is_personal and not person.is_shared(trail.real):
            layout.show(trail)
    for trail in filter(None, (tracer.follow(str(path)) for path in carried.files_with_logins)):
        if trail.real not in layout.rules:  # one that `read` names is meant to be seen
            layout.cover(trail.real)
    stand_ins = StandIns(layout, tracer, settings / "view")
    for path, text in carried.files.items():
        stand_ins.put(path, text)
    for path in carried.certificates:
        stand_ins.put_certificates(path)
    for name in CERTIFICATE_VARIABLES:
        if paths := person.variables.get(name):
            carried.variables[name] = ":".join(map(stand_ins.put_certificates, paths.split(":")))


def _cover_sockets(layout: Layout, tracer: Tracer) -> None:
    for trail in filter(None, map(tracer.follow, sockets.bound_sockets())):
        if layout.has(trail.real) and Path(trail.real).is_socket():
            layout.cover(trail.real)
