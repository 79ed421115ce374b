"""The launcher that runs a process on a cluster node."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path

from spwn.cluster.channel import Stream
from spwn.cluster.link import Link
from spwn.cluster.protocol import Command, ReplicaLayout
from spwn.core.errors import SpwnError
from spwn.processes import Launcher, Process, TerminalCommand
from spwn.processes.launcher import Remote, Sink

Afterwards = Callable[[], Awaitable[None]]
"""Runs after a process has exited, and before `wait` returns."""


class NodeLauncher:
    """Starts processes on a node, confined to the replica that `layout` describes, if any. Ending `outer` ends them.

    A process's `env` is added to the variables that the node gives it, since only the node knows where its tools are.
    """

    def __init__(
        self,
        link: Link,
        layout: ReplicaLayout | None,
        outer: Launcher,
        *,
        online: bool = False,
        afterwards: Afterwards | None = None,
    ) -> None:
        self._afterwards = afterwards
        self._link = link
        self._layout = layout
        self._outer = outer
        self._online = online

    async def start(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stdout: Sink,
        stderr: Sink,
        stdin: bool = True,
        descriptors: Sequence[int] = (),
    ) -> "NodeProcess":
        assert not descriptors
        command = Command(argv, cwd, env, stdin, self._outer.extend_to(self._link), self._layout, self._online)
        process = NodeProcess(self._link, stdout, stderr, self._afterwards)
        await process.start(command)
        return process

    async def for_terminal(self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str]) -> TerminalCommand:
        raise SpwnError("invalid", f"a terminal cannot be opened on {self._link.name}")

    def scope(self, *, must_finish: bool = False) -> "NodeLauncher":
        return NodeLauncher(
            self._link, self._layout, self._outer.scope(), online=self._online, afterwards=self._afterwards
        )

    def extend_to(self, remote: Remote) -> str:
        return self._outer.extend_to(remote)

    async def end(self) -> bool:
        return await self._outer.end()


class NodeProcess(Process):
    """A process on a node. If the node is lost, `wait` raises."""

    def __init__(self, link: Link, stdout: Sink, stderr: Sink, afterwards: Afterwards | None) -> None:
        self._link = link
        self._afterwards = afterwards
        self._number = number = next(link.numbers)
        self._out = Stream(link.channel, f"out {number}", stdout)
        self._err = Stream(link.channel, f"err {number}", stderr)
        self._pid = 0
        self._run: asyncio.Task[int | None]

    async def start(self, command: Command) -> None:
        link = self._link
        started = link.starting[self._number] = asyncio.get_running_loop().create_future()
        self._run = asyncio.create_task(link.call("run", self._number, command))
        self._run.add_done_callback(self._tidy)
        try:
            await asyncio.wait([started, self._run], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self.ignore_output()
            self._run.cancel()
            raise
        finally:
            del link.starting[self._number]
        if not started.done():
            await self._run
        self._pid = started.result()

    @property
    def pid(self) -> int:
        return self._pid

    @property
    def running(self) -> bool:
        return not (self._run.done() or self._link.is_lost)

    @property
    def stdin(self) -> asyncio.WriteTransport:
        return self._out

    async def wait(self) -> int | None:
        code = await asyncio.shield(self._run)
        if afterwards := self._afterwards:
            self._afterwards = None
            await afterwards()
        return code

    def ignore_output(self) -> None:
        self._out.on_data = self._err.on_data = lambda chunk: None
        self.pause_output(False)

    def pause_output(self, is_paused: bool) -> None:
        self._out.pause(is_paused)

    def kill(self) -> None:
        self._link.channel.tell("kill", self._number)

    def _tidy(self, run: asyncio.Task[int | None]) -> None:
        self._out.abort()
        self._err.abort()
        if not run.cancelled():
            run.exception()  # marks the error as retrieved, in case nobody waits
