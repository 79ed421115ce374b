"""A confined folder's sandbox: its own home, and a bubblewrap that starts when needed and stops when idle.

The home and the settings are on disk, so they outlast each bubblewrap.
"""

import asyncio
import contextlib
import os
import shlex
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from socket import socket
from typing import Protocol

import spwn
from spwn.agents import relay
from spwn.confinement import homes, nested
from spwn.confinement.bubblewrap import Bubblewrap, Mount
from spwn.confinement.machine import find_programs
from spwn.confinement.variables import is_inherited
from spwn.confinement.view import View, view_for
from spwn.core.environment import OWN_PROGRAMS, outside_of
from spwn.core.files import remove_tree
from spwn.core.waiting import Tasks, shielded
from spwn.processes import Launcher

GATEWAY_PORT, HOOK_PORT, RELAY_PORT = 61080, 61081, 61082  # above Linux's range of ephemeral ports
_IDLE_SECONDS, _VIEW_SECONDS = 20, 2


class Listening(Protocol):
    async def close(self) -> None: ...


class Serving:
    """Adapts an asyncio server to `Listening`."""

    def __init__(self, server: asyncio.Server) -> None:
        self._server = server

    async def close(self) -> None:
        self._server.close()


@dataclass(frozen=True)
class SandboxOptions:
    """What one use of a sandbox asks for. A running bubblewrap keeps the mounts that it started with."""

    variables: Mapping[str, str]
    """The user's environment. Only the variables that `variables.py` allows are inherited."""
    project: Path
    mounts: Callable[[], Awaitable[list[Mount]]]
    """Returns the mounts for the worktree and its git folder. It is called each time bubblewrap starts."""
    passed: Sequence[str] = ()
    """The names of more variables to inherit."""
    read: Sequence[Path] = ()
    programs: Sequence[Path] = ()
    home_files: Mapping[str, bytes | Path] = field(default_factory=dict)
    """What to put in the sandbox's home, by path: a file's content, or a symlink's target."""
    own_sandbox: bool = False
    """True if the agent runs its own commands in bubblewrap, which `nested.py` then replaces."""
    ports: Callable[[], Mapping[int, Callable[[socket], Awaitable[Listening]]]] = dict
    """Returns, for each port on the sandbox's loopback, a function that serves it from outside."""
    max_processes: int | None = None
    is_working: bool = False
    """True if this use runs more than spwn's own git commands."""

    @property
    def user_home(self) -> Path:
        return Path(self.variables.get("HOME") or Path.home())


class Sandbox:
    """One confined folder's sandbox.

    Its own files are in `folder`. Of those, a process in it can write to `home`, read `settings`, and see nothing else.
    """

    options: SandboxOptions
    view: View

    def __init__(self, folder: Path, hidden: Sequence[Path], launcher: Launcher, tasks: Tasks) -> None:
        self.folder = folder
        self.home = folder / "home"
        self.settings = folder / "settings"
        self.users = 0
        self._hidden = hidden
        self._launcher = launcher
        self._tasks = tasks
        self._bubblewrap: Bubblewrap | None = None
        self._latest: tuple[object, View] | None = None
        """The latest view and the inputs that it came from. One turn uses the sandbox several times."""
        self._read: set[Path] = set()
        self._mounts: list[Mount] = []
        self._listening: dict[int, Listening] = {}
        self._changing = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None

    @contextlib.asynccontextmanager
    async def use(self, options: SandboxOptions) -> AsyncIterator[dict[str, str]]:
        """Yields the environment for a process in the sandbox, and keeps it from being stopped as idle meanwhile."""
        self.users += 1
        try:
            asked = (
                options.variables,
                options.project,
                options.read,
                options.programs,
                time.monotonic() // _VIEW_SECONDS,
            )
            if not (self._bubblewrap and self._latest and self._latest[0] == asked):
                # Shielded, since the thread would go on writing into a folder that the caller has removed.
                self._latest = asked, await shielded(asyncio.to_thread(self._view_for, options))
            view = self._latest[1]
            async with self._changing:
                if self._bubblewrap and (self.options.project != options.project or self._needs_restart(options, view)):
                    await self._stop()
                self.options = options
                if not self._bubblewrap:
                    self.view = view
            yield self._variables(options, view)
        finally:
            self.users -= 1
            self._end_when_idle()

    async def bubblewrap(self, *, online: bool) -> Bubblewrap:
        """Returns the running bubblewrap, starting it if need be. With `online`, its ports are served too."""
        async with self._changing:
            if self._bubblewrap and not self._bubblewrap.is_running:
                await self._stop()
            if not self._bubblewrap:
                await shielded(self._start())
            assert self._bubblewrap
            if online:
                await shielded(self._serve(self._bubblewrap))
            return self._bubblewrap

    def shows(self, path: Path) -> bool:
        real = Path(os.path.realpath(self.outside(path)))
        own = (Path(each) for mount in self._mounts if "bind" in mount[0] for each in mount[1:])
        return self.view.shows(self.outside(path)) or any(map(real.is_relative_to, own))

    def outside(self, path: Path) -> Path:
        """Maps a path in the sandbox to this machine's. The two differ only for a replica on a cluster node."""
        for _, source, target in reversed([mount for mount in self._mounts if "bind" in mount[0]]):
            if source != target and path.is_relative_to(target):
                return source / path.relative_to(target)
        return path

    @property
    def is_idle(self) -> bool:
        return not self._bubblewrap or self._bubblewrap.is_empty

    async def stop(self) -> None:
        """Kills every process in the sandbox. The next command starts it again."""
        async with self._changing:
            await shielded(self._stop())

    async def remove(self) -> None:
        await self.stop()
        await asyncio.to_thread(remove_tree, self.folder)

    def _view_for(self, options: SandboxOptions) -> View:
        for folder in (self.home, self.settings):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return view_for(
            options.variables,
            project=options.project,
            home=self.home,
            settings=self.settings,
            programs=[Path(sys.executable), *options.programs],  # for a hook's `spwn prompt`
            read=[Path(spwn.__file__).parent, *options.read],
            hidden=self._hidden,
        )

    def _needs_restart(self, options: SandboxOptions, view: View) -> bool:
        """Returns whether to restart bubblewrap so that it has the mounts of a new `view`.

        A path that was added to `read` justifies killing an idle agent or a background server. A different PATH does
        not.
        """
        if self.users > 1 or view is self.view or set(view.mounts) <= set(self.view.mounts):
            return False
        return (options.is_working and not set(options.read) <= self._read) or bool(
            self._bubblewrap and self._bubblewrap.is_empty
        )

    def _variables(self, options: SandboxOptions, view: View) -> dict[str, str]:
        given, proxy, own = options.variables, f"http://127.0.0.1:{GATEWAY_PORT}", "localhost,127.0.0.1,::1"
        proxies = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": own}
        variables = {
            **{name: value for name, value in given.items() if is_inherited(name, value)},
            **view.variables,
            **{name: given[name] for name in options.passed if name in given},
            **proxies,
            **{name.lower(): value for name, value in proxies.items()},
            "NODE_USE_ENV_PROXY": "1",
            "HOME": str(self.home),
            "TMPDIR": "/tmp",
            "GIT_CONFIG_SYSTEM": str(self.settings / "gitconfig"),
        }
        if options.own_sandbox:
            variables["PATH"] = f"{OWN_PROGRAMS}:{variables.get('PATH', os.defpath)}"
        return variables

    async def _start(self) -> None:
        options, home, settings = self.options, str(self.home), str(self.settings)
        search_path = os.pathsep.join([options.variables.get("PATH", ""), os.environ.get("PATH", os.defpath)])
        programs, self._read = find_programs(outside_of(options.project, search_path)), set(options.read)
        homes.populate(self.home, {**homes.links_to(options.user_home, options.read), **options.home_files})
        own = [("--bind", home, home), ("--ro-bind", settings, settings), *self._own_programs()]
        self._mounts = [*await options.mounts(), *own]
        self._bubblewrap = await Bubblewrap.start(self._launcher, programs, [*self.view.mounts, *self._mounts])
        self._end_when_idle()

    def _own_programs(self) -> Iterator[Mount]:
        """Yields the mounts for spwn's helper scripts, which have the same paths in every sandbox on any machine."""
        commands = {
            "bwrap": [sys.executable, "-IS", nested.__file__],
            "relay": [sys.executable, "-IS", relay.__file__],
            "spwn": [str(Path(sys.executable).with_name("spwn"))],
        }
        for name, command in commands.items():
            script = f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'
            # An unchanged script is not written again, in case the disk is full.
            if not (file := self.settings / name).exists() or file.read_text() != script:
                file.write_text(script)
                file.chmod(0o700)
            yield ("--ro-bind", str(file), f"{OWN_PROGRAMS}/{name}")

    async def _serve(self, bubblewrap: Bubblewrap) -> None:
        if new := {port: serve for port, serve in self.options.ports().items() if port not in self._listening}:
            for port, listener in zip(new, await bubblewrap.listen(list(new)), strict=True):
                self._listening[port] = await new[port](listener)

    async def _stop(self) -> None:
        bubblewrap, listening, self._bubblewrap, self._listening = self._bubblewrap, self._listening, None, {}
        if self._timer:
            self._timer.cancel()
        if bubblewrap:
            await bubblewrap.close()
        for each in listening.values():
            await each.close()

    def _end_when_idle(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._bubblewrap:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_IDLE_SECONDS, lambda: self._tasks.start(self._end_if_idle()))

    async def _end_if_idle(self) -> None:
        async with self._changing:
            if self._bubblewrap and not self.users and self._bubblewrap.is_empty:
                await shielded(self._stop())
        self._end_when_idle()
