"""The node's side of the cluster: it keeps replicas of sessions' folders, and runs confined processes in them."""

import asyncio
import contextlib
import fcntl
import functools
import itertools
import os
import secrets
import shutil
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from socket import socket

import spwn
from spwn.agents import definitions
from spwn.agents.definitions import Agent
from spwn.agents.installing import Installer
from spwn.cluster.channel import Channel, Message, Stream, feeding
from spwn.cluster.protocol import Command, ReplicaLayout
from spwn.cluster.tunnel import Tunnel
from spwn.confinement.bubblewrap import Mount
from spwn.confinement.launcher import ConfinedLauncher
from spwn.confinement.machine import Machine
from spwn.confinement.sandbox import Listening, Sandbox, SandboxOptions
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError
from spwn.core.files import remove_tree, write_atomically
from spwn.core.home import Home
from spwn.core.limits import MB
from spwn.core.waiting import Tasks, now
from spwn.gateway.listening import MOST_CONNECTIONS
from spwn.processes import Launcher, PlainLauncher, Process

_LEAST_ROOM = 100 * MB
_LOOK_SECONDS = 2
_CACHE_SECONDS = 30 * 24 * 3600


class Node:
    """A node's service to one coordinator, which calls its public methods over the channel."""

    def __init__(self, home: Home, folder: Path, launcher: PlainLauncher, send: Callable[[Message], None]) -> None:
        self.id = (folder / "id").read_text()
        self.channel = Channel(send, self)
        self._home = home
        self._folder = folder
        self._launcher = launcher
        self._env = Environment({name: value for name, value in os.environ.items() if not name.startswith("RAY_")})
        self._installer = Installer(launcher)
        self._sandboxes: dict[str, Sandbox] = {}
        self._processes: dict[int, Process] = {}
        self._connections = itertools.count()
        self._tasks = Tasks()
        self._tasks.start(self._watch_the_disk())

    @classmethod
    async def open(cls, coordinator: str, send: Callable[[Message], None]) -> "Node":
        """Waits until this coordinator's previous actor has exited, ends what it left running, and returns
        a new node.
        """
        (home := Home()).create()
        for part in ("replicas", "repositories"):
            (home.node / coordinator / part).mkdir(parents=True, exist_ok=True)
        folder = home.node / coordinator
        await asyncio.to_thread(fcntl.flock, os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
        if not (folder / "id").exists():
            write_atomically(folder / "id", secrets.token_hex(8).encode())
        launcher = await PlainLauncher.open(folder / "processes")
        if not shutil.which("git"):
            raise SpwnError("machine", "git is not on its PATH")
        await Machine(launcher).require_able(os.environ.get("PATH", os.defpath))
        return cls(home, folder, launcher, send)

    async def handshake(self, replicas: list[str]) -> tuple[Path, str, Path]:
        """Removes all replicas but those named, and long-unused caches.

        Returns the node's folder, Python and spwn package.
        """
        stale = [each for each in (self._folder / "replicas").iterdir() if each.name not in replicas]
        caches = (self._folder / "repositories").iterdir()
        for folder in (*stale, *(each for each in caches if each.stat().st_mtime < now() - _CACHE_SECONDS)):
            await asyncio.to_thread(remove_tree, folder)
        return self._folder, sys.executable, Path(spwn.__file__).parent

    def has(self, replica: str) -> bool:
        return self._own(replica).is_dir()

    def create_replica(self, layout: ReplicaLayout) -> None:
        own = self._own(layout.replica)
        for part in ("tree", "git", "shown"):
            (own / part).mkdir(parents=True)
        (own / "tree/.git").write_bytes(b"gitdir: " + bytes(layout.git_dir) + b"\n")

    def tips_in(self, repository: str) -> list[str]:
        """Returns the commits that a repository's cache has, each with all of its history."""
        (cache := self._cache(repository)).mkdir(exist_ok=True)
        return (cache / "tips").read_text().split() if (cache / "tips").exists() else []

    def note_tips(self, repository: str, tips: list[str]) -> int:
        """Records the commits that a repository's cache has, and returns how many packs it has."""
        write_atomically(self._cache(repository) / "tips", " ".join(tips).encode(), sync=False)
        return len(list(self._cache(repository).glob("objects/pack/*.pack")))

    async def find_agent(self, agent: Agent, project: Path) -> list[str]:
        found = definitions.located(agent.id, agent.definition, project, self._env)
        if found.argv is None:
            raise definitions.not_installed(found)
        return (await self._installer.resolved(found, self._env, may_install=True)).argv or []

    async def run(self, number: int, command: Command) -> int | None:
        """Runs a command, and returns its exit code once all of its output has been sent."""
        out, err = (Stream(self.channel, f"{kind} {number}", lambda chunk: None) for kind in ("out", "err"))

        def sink(stream: Stream) -> Callable[[bytes], None]:
            return lambda chunk: stream.write(chunk) if chunk else stream.close()

        def hold_back(_: bool) -> None:
            process.pause_output(bool(out.get_write_buffer_size() or err.get_write_buffer_size()))

        try:
            async with self._launching(command) as (launcher, variables):
                env = {**variables, **command.env}
                process = self._processes[number] = await launcher.start(
                    command.argv, cwd=command.cwd, env=env, stdout=sink(out), stderr=sink(err), stdin=command.stdin
                )
                out.on_full = err.on_full = hold_back
                if command.stdin:
                    out.on_data = feeding(process.stdin, out.pause)
                self.channel.tell("note_start", number, process.pid)
                try:
                    code = await process.wait()
                except asyncio.CancelledError:
                    await launcher.end()
                    raise
                finally:
                    process.ignore_output()
            await asyncio.gather(out.drain(), err.drain())
            return code
        finally:
            self._processes.pop(number, None)
            out.abort()
            err.abort()

    def kill(self, number: int) -> None:
        if process := self._processes.get(number):
            process.kill()

    async def end(self, mark: str) -> bool:
        return await self._launcher.below(mark).end()

    def is_idle(self, replica: str) -> bool:
        return replica not in self._sandboxes or self._sandboxes[replica].is_idle

    async def stop(self, replica: str) -> bool:
        """Stops a replica's sandbox, and returns whether anything was running in it."""
        was_idle = self.is_idle(replica)
        if sandbox := self._sandboxes.get(replica):
            await sandbox.stop()
        return not was_idle

    async def remove(self, replica: str) -> None:
        await self.stop(replica)
        self._sandboxes.pop(replica, None)
        await asyncio.to_thread(remove_tree, self._own(replica))

    def _own(self, replica: str) -> Path:
        return self._folder / "replicas" / replica

    def _cache(self, repository: str) -> Path:
        return self._folder / "repositories" / repository

    @contextlib.asynccontextmanager
    async def _launching(self, command: Command) -> AsyncIterator[tuple[Launcher, dict[str, str]]]:
        scope = self._launcher.below(command.mark)
        if not (layout := command.layout):
            yield scope, self._env.for_child()
            return
        if missing := next((each for each in layout.read if not each.exists()), None):
            raise SpwnError("not-found", f"it has no {missing}, which confine.read names and is too large to be sent")
        if not (sandbox := self._sandboxes.get(layout.replica)):
            sandbox = Sandbox(self._own(layout.replica), [self._home.path], self._launcher, self._tasks)
            self._sandboxes[layout.replica] = sandbox
        options = SandboxOptions(
            {**self._env.for_sandbox(), **layout.variables},
            layout.project,
            functools.partial(self._mounts, layout, sandbox),
            passed=list(layout.variables),
            read=layout.read,
            programs=[each for each in layout.programs if each.exists()],
            home_files=layout.home_files,
            own_sandbox=layout.own_sandbox,
            ports=lambda: {port: functools.partial(self._forward, layout.replica, port) for port in layout.ports},
            max_processes=layout.max_processes,
            is_working=command.online,
        )
        async with sandbox.use(options) as variables:
            yield (
                ConfinedLauncher(sandbox, scope, online=command.online),
                {**variables, "GIT_CONFIG_SYSTEM": str(layout.settings / "gitconfig")},
            )

    async def _mounts(self, layout: ReplicaLayout, sandbox: Sandbox) -> list[Mount]:
        """Returns a replica's mounts.

        A copy is left out if its path is in a read-only system folder, with no mount point.
        """
        own, is_the_systems = self._own(layout.replica), sandbox.view.has_read_only
        shown = [(own / "shown" / name, path) for name, path in layout.shown.items() if not is_the_systems(path)]
        if layout.beside:
            shown.append((self._own(layout.beside[0]) / "tree", layout.beside[1]))
        return [
            *(("--ro-bind-try", str(copy), str(path)) for copy, path in sorted(shown, key=lambda each: each[1])),
            ("--bind", str(own / "tree"), str(layout.worktree)),
            ("--bind", str(own / "git"), str(layout.git_dir)),
            ("--ro-bind", str(own / "tree/.git"), str(layout.worktree / ".git")),
            ("--ro-bind", str(self._cache(layout.repository) / "objects"), str(layout.objects)),
        ]

    async def _forward(self, replica: str, port: int, listener: socket) -> Listening:
        """Takes each connection on a sandbox's port to whatever serves that port on the coordinator."""
        tunnels: set[Tunnel] = set()

        def accept() -> Tunnel:
            name = f"connection {next(self._connections)}"
            tunnels.add(tunnel := Tunnel(self.channel, name, self._tasks, tunnels.discard))
            if len(tunnels) > MOST_CONNECTIONS:
                tunnel.close()
            else:
                self.channel.tell("connect", replica, port, name)
            return tunnel

        await self.channel.call("listen", replica, port)
        server = await asyncio.get_running_loop().create_server(accept, sock=listener)
        return _Forwarding(server, tunnels, lambda: self.channel.tell("hang_up", replica, port))

    async def _watch_the_disk(self) -> None:
        was_full = False
        while True:
            if (is_full := shutil.disk_usage(self._folder).free < _LEAST_ROOM) != was_full:
                problem = f"its disk is full: make room in {self._home.path}" if is_full else None
                self.channel.tell("note_problem", problem)
            was_full = is_full
            await asyncio.sleep(_LOOK_SECONDS)


class _Forwarding:
    def __init__(self, server: asyncio.Server, tunnels: set[Tunnel], on_close: Callable[[], None]) -> None:
        self._on_close = on_close
        self._server = server
        self._tunnels = tunnels

    async def close(self) -> None:
        self._server.close()
        for tunnel in self._tunnels:
            tunnel.close()
        self._on_close()
