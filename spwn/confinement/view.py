"""Works out what a confined process sees of this machine: the system, the toolchains on its PATH, and little else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from spwn.confinement import sockets, system
from spwn.confinement.adjustments import adjust_tools
from spwn.confinement.base_layout import base_layout_for
from spwn.confinement.generated_files import GeneratedFiles
from spwn.confinement.layout import Layout, PathResolver, ResolvedPath, is_within
from spwn.confinement.registries.managers import MANAGERS
from spwn.confinement.registries.tool_config import ToolConfig
from spwn.confinement.toolchains import Toolchains
from spwn.confinement.user_env import UserEnv
from spwn.confinement.variables import CERTIFICATE_VARIABLES
from spwn.core.errors import SpwnError
from spwn.core.files import real_path


@dataclass(frozen=True)
class View:
    mounts: tuple[tuple[str, ...], ...]
    """Arguments for bubblewrap, one tuple for each operation, in order."""
    variables: Mapping[str, str]
    """Variables to set in the sandbox, over the inherited ones."""
    hosts: tuple[str, ...]
    """The package registries, in the form of `permissions.fetch`."""
    _layout: Layout = field(default_factory=Layout, repr=False, compare=False)

    def shows(self, path: Path) -> bool:
        """Returns whether a path of this machine can be opened inside, following its links."""
        resolved = PathResolver().follow(str(path))
        return resolved is not None and self._layout.reaches(resolved)

    def has_read_only(self, path: Path) -> bool:
        """Returns whether a path is inside a folder that is shown, whether or not there is anything at it."""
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
    """Works out the view for the user who has these `variables`, and writes the files that it needs in `settings`.

    `project` and `hidden` are covered even if a folder that is shown contains them. What `programs` and `read` name
    inside them is still shown. `home` is the session's own, and nothing in it is looked at.
    """
    user = UserEnv(variables, project)
    private_home = str(real_path(home))
    closed = {str(real_path(path)) for path in hidden}
    if not any(is_within(private_home, folder) for folder in closed):
        closed.add(private_home)
    base = base_layout_for(user, closed)
    layout, resolver = base.layout.copy(), PathResolver([private_home])

    toolchains = Toolchains(layout, resolver, user)
    for program in programs:
        toolchains.show_program(str(program))
    for resolved in filter(None, (resolver.follow(str(path)) for path in read)):
        _show_for_reading(resolved, layout, user, closed)

    tool_config = ToolConfig(variables={**base.variables}, files=system.name_files(home))
    for configure in MANAGERS:
        configure(user, tool_config)
    adjust_tools(user, tool_config, home)
    _add_tool_config(tool_config, layout, PathResolver(closed), user, settings)
    _cover_sockets(layout, resolver)
    return View(tuple(layout.mounts()), tool_config.variables, tuple(dict.fromkeys(tool_config.hosts)), layout)


def _show_for_reading(resolved: ResolvedPath, layout: Layout, user: UserEnv, closed: set[str]) -> None:
    if resolved.real in ("/", "/tmp", "/dev") or is_within(resolved.real, "/proc"):
        raise SpwnError(
            "invalid", f"a confined session has a {resolved.real} of its own; name a narrower path in `read`"
        )
    own_home = str(real_path(user.home))
    if is_within(own_home, resolved.real) and own_home not in (str(user.project), *closed):
        layout.rules[own_home] = True
    layout.show(resolved)
    for special in sockets.sockets_and_pipes_near_top_of(resolved.real, skipped=closed):
        layout.cover(special)
    if not Path(resolved.real).is_dir() and not Path(resolved.real).is_file():
        layout.cover(resolved.real)


def _add_tool_config(
    tool_config: ToolConfig, layout: Layout, resolver: PathResolver, user: UserEnv, settings: Path
) -> None:
    for resolved in filter(None, map(resolver.follow, tool_config.local_registries)):
        # A folder among the user's own files, such as ~/Downloads, holds more than packages.
        is_personal = any(is_within(resolved.real, str(each)) for each in (real_path(user.home), user.project))
        if not is_personal and not user.is_shared(resolved.real):
            layout.show(resolved)
    for resolved in filter(None, (resolver.follow(str(path)) for path in tool_config.files_with_logins)):
        if resolved.real not in layout.rules:  # a file that `read` names stays visible
            layout.cover(resolved.real)
    generated = GeneratedFiles(layout, resolver, settings / "view")
    for path, text in tool_config.files.items():
        generated.put(path, text)
    for path in tool_config.certificates:
        generated.put_certificates(path)
    for name in CERTIFICATE_VARIABLES:
        if paths := user.variables.get(name):
            tool_config.variables[name] = ":".join(map(generated.put_certificates, paths.split(":")))


def _cover_sockets(layout: Layout, resolver: PathResolver) -> None:
    for resolved in filter(None, map(resolver.follow, sockets.bound_sockets())):
        if layout.has(resolved.real) and Path(resolved.real).is_socket():
            layout.cover(resolved.real)
