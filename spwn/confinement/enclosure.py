"""A folder's confinement: its own home, and a sandbox that is started when it is needed and ends when it is idle."""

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
from spwn.confinement.machine import find_programs
from spwn.confinement.sandbox import Mount, Sandbox
from spwn.confinement.variables import is_carried_over
from spwn.confinement.view import View, view_for
from spwn.core.environment import OWN_PROGRAMS, outside_of
from spwn.core.files import remove_tree
from spwn.core.waiting import Tasks, shielded
from spwn.processes import Launcher

GATEWAY_PORT, HOOK_PORT, RELAY_PORT = 61080, 61081, 61082  # above those that the kernel hands out
_IDLE_SECONDS, _VIEW_SECONDS = 20, 2


class Listening(Protocol):
    async def close(self) -> None: ...


class Serving:
    """An asyncio server, as something that is `Listening`."""

    def __init__(self, server: asyncio.Server) -> None:
        self._server = server

    async def close(self) -> None:
        self._server.close()


@dataclass(frozen=True)
class Terms:
    """What one visit may see. A sandbox keeps the view that it started with for as long as anything runs in it."""

    variables: Mapping[str, str]
    """The person's, of which few go in."""
    project: Path
    mounts: Callable[[], Awaitable[list[Mount]]]
    """Gives those of the work itself. It is called at each start."""
    passed: Sequence[str] = ()
    """The names of more variables to pass in."""
    read: Sequence[Path] = ()
    programs: Sequence[Path] = ()
    home_files: Mapping[str, bytes | Path] = field(default_factory=dict)
    """What to put in its home: each a file's content, or where a link leads."""
    own_sandbox: bool = False
    """The agent runs its commands in bubblewrap, for which `nested.py` stands in."""
    ports: Callable[[], Mapping[int, Callable[[socket], Awaitable[Listening]]]] = dict
    """Gives what serves each port of its loopback from outside."""
    max_processes: int | None = None
    is_working: bool = False
    """The visit runs more than git."""

    @property
    def persons_home(self) -> Path:
        return Path(self.variables.get("HOME") or Path.home())


class Enclosure:
    """`folder` is its own. Of that, the sandbox can write to `home`, can read `settings`, and sees nothing else."""

    terms: Terms
    view: View

    def __init__(self, folder: Path, hidden: Sequence[Path], launcher: Launcher, tasks: Tasks) -> None:
        self.folder = folder
        self.home = folder / "home"
        self.settings = folder / "settings"
        self.visitors = 0
        self._hidden = hidden
        self._launcher = launcher
        self._tasks = tasks
        self._sandbox: Sandbox | None = None
        self._latest: tuple[object, View] | None = None
        """What the latest view was worked out from, and that view. One turn makes several visits."""
        self._read: set[Path] = set()
        self._mounts: list[Mount] = []
        self._listening: dict[int, Listening] = {}
        self._changing = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None

    @contextlib.asynccontextmanager
    async def visit(self, terms: Terms) -> AsyncIterator[dict[str, str]]:
        """Gives the variables for a process inside. The sandbox is not ended for being idle meanwhile."""
        self.visitors += 1
        try:
            asked = (terms.variables, terms.project, terms.read, terms.programs, time.monotonic() // _VIEW_SECONDS)
            if not (self._sandbox and self._latest and self._latest[0] == asked):
                self._latest = asked, await asyncio.to_thread(self._view_for, terms)
            view = self._latest[1]
            async with self._changing:
                if self._sandbox and (self.terms.project != terms.project or self._is_better_restarted(terms, view)):
                    await self._stop()
                self.terms = terms
                if not self._sandbox:
                    self.view = view
            yield self._variables(terms, view)
        finally:
            self.visitors -= 1
            self._end_when_idle()

    async def sandbox(self, *, online: bool) -> Sandbox:
        """Gives the running sandbox. With `online`, its ports are served, which spwn's own git can do without."""
        async with self._changing:
            if self._sandbox and not self._sandbox.is_running:
                await self._stop()
            if not self._sandbox:
                await shielded(self._start())
            assert self._sandbox
            if online:
                await shielded(self._serve(self._sandbox))
            return self._sandbox

    def shows(self, path: Path) -> bool:
        real = Path(os.path.realpath(self.outside(path)))
        own = (Path(each) for mount in self._mounts if "bind" in mount[0] for each in mount[1:])
        return self.view.shows(self.outside(path)) or any(map(real.is_relative_to, own))

    def outside(self, path: Path) -> Path:
        """Gives where a path inside is on this machine. The two differ for a replica of another machine's folder."""
        for _, source, target in reversed([mount for mount in self._mounts if "bind" in mount[0]]):
            if source != target and path.is_relative_to(target):
                return source / path.relative_to(target)
        return path

    @property
    def is_idle(self) -> bool:
        return not self._sandbox or self._sandbox.is_empty

    async def stop(self) -> None:
        """Kills whatever runs in it. The next process starts it again."""
        async with self._changing:
            await shielded(self._stop())

    async def remove(self) -> None:
        await self.stop()
        await asyncio.to_thread(remove_tree, self.folder)

    def _view_for(self, terms: Terms) -> View:
        for folder in (self.home, self.settings):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return view_for(
            terms.variables,
            project=terms.project,
            home=self.home,
            settings=self.settings,
            programs=[Path(sys.executable), *terms.programs],  # for a hook's `spwn prompt`
            read=[Path(spwn.__file__).parent, *terms.read],
            hidden=self._hidden,
        )

    def _is_better_restarted(self, terms: Terms, view: View) -> bool:
        """A path that has been added to `read` is worth an idle agent and a server. Another person's PATH is not."""
        if self.visitors > 1 or view is self.view or set(view.mounts) <= set(self.view.mounts):
            return False
        return (terms.is_working and not set(terms.read) <= self._read) or bool(
            self._sandbox and self._sandbox.is_empty
        )

    def _variables(self, terms: Terms, view: View) -> dict[str, str]:
        given, proxy, own = terms.variables, f"http://127.0.0.1:{GATEWAY_PORT}", "localhost,127.0.0.1,::1"
        proxies = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": own}
        variables = {
            **{name: value for name, value in given.items() if is_carried_over(name, value)},
            **view.variables,
            **{name: given[name] for name in terms.passed if name in given},
            **proxies,
            **{name.lower(): value for name, value in proxies.items()},
            "NODE_USE_ENV_PROXY": "1",
            "HOME": str(self.home),
            "TMPDIR": "/tmp",
            "GIT_CONFIG_SYSTEM": str(self.settings / "gitconfig"),
        }
        if terms.own_sandbox:
            variables["PATH"] = f"{OWN_PROGRAMS}:{variables.get('PATH', os.defpath)}"
        return variables

    async def _start(self) -> None:
        terms, home, settings = self.terms, str(self.home), str(self.settings)
        search_path = os.pathsep.join([terms.variables.get("PATH", ""), os.environ.get("PATH", os.defpath)])
        programs, self._read = find_programs(outside_of(terms.project, search_path)), set(terms.read)
        homes.furnish(self.home, {**homes.links_to(terms.persons_home, terms.read), **terms.home_files})
        own = [("--bind", home, home), ("--ro-bind", settings, settings), *self._own_programs()]
        self._mounts = [*await terms.mounts(), *own]
        self._sandbox = await Sandbox.start(self._launcher, programs, [*self.view.mounts, *self._mounts])
        self._end_when_idle()

    def _own_programs(self) -> Iterator[Mount]:
        """They have the same paths in every sandbox, wherever its machine has spwn."""
        commands = {
            "bwrap": [sys.executable, "-IS", nested.__file__],
            "relay": [sys.executable, "-IS", relay.__file__],
            "spwn": [str(Path(sys.executable).with_name("spwn"))],
        }
        for name, command in commands.items():
            script = f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'
            if not (file := self.settings / name).exists() or file.read_text() != script:  # the disk may be full
                file.write_text(script)
                file.chmod(0o700)
            yield ("--ro-bind", str(file), f"{OWN_PROGRAMS}/{name}")

    async def _serve(self, sandbox: Sandbox) -> None:
        if new := {port: serve for port, serve in self.terms.ports().items() if port not in self._listening}:
            for port, listener in zip(new, await sandbox.listen(list(new)), strict=True):
                self._listening[port] = await new[port](listener)

    async def _stop(self) -> None:
        sandbox, listening, self._sandbox, self._listening = self._sandbox, self._listening, None, {}
        if self._timer:
            self._timer.cancel()
        if sandbox:
            await sandbox.close()
        for each in listening.values():
            await each.close()

    def _end_when_idle(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._sandbox:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_IDLE_SECONDS, lambda: self._tasks.start(self._end_if_idle()))

    async def _end_if_idle(self) -> None:
        async with self._changing:
            if self._sandbox and not self.visitors and self._sandbox.is_empty:
                await shielded(self._stop())
        self._end_when_idle()
