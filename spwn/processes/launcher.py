"""The protocol through which a child process is started.

Code that starts a process is given a launcher, and does not know where or how the process then runs.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

Sink = Callable[[bytes], None]
"""A sink is given each chunk of one output stream, and then an empty chunk when the stream closes."""


class Process(Protocol):
    @property
    def pid(self) -> int: ...

    @property
    def running(self) -> bool: ...

    @property
    def stdin(self) -> asyncio.WriteTransport: ...

    async def wait(self) -> int | None:
        """Returns the exit code, or None after a signal, once what the process wrote has been read."""

    def ignore_output(self) -> None:
        """Stops calling the sinks. The pipes are still emptied, so a grandchild that writes to them goes on."""

    def pause_output(self, is_paused: bool) -> None:
        """Pauses or resumes reading standard output and error, to apply backpressure to a process that writes a lot."""

    def kill(self) -> None:
        """Kills the process itself at once. `Launcher.end` is what ends a whole tree."""


class TerminalCommand(NamedTuple):
    """A command for the CLI to run on a person's terminal, which the server does not have."""

    argv: list[str]
    cwd: Path
    env: dict[str, str]
    """The variables to add to the terminal's own."""
    is_confined: bool = False
    """If true, `env` is the command's whole environment, and the command must get a pseudo-terminal of its own."""


class Remote(Protocol):
    """Another machine that runs processes for this one's scopes, and can end them by their mark."""

    async def end(self, mark: str) -> bool: ...


class Launcher(Protocol):
    """A launcher starts processes, and can end all that it has started, with their descendants."""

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
    ) -> Process:
        """Starts a process with no terminal, and with only the variables in `env`. It inherits `descriptors`."""

    async def for_terminal(self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str]) -> TerminalCommand:
        """Returns the command that runs `argv` on a terminal, in the way that `start` would run it."""

    def scope(self, *, must_finish: bool = False) -> "Launcher":
        """Returns a nested launcher whose processes can be ended separately. Ending this launcher ends them too.

        If the server is killed, the next one waits a while for processes that `must_finish` before it ends them.
        """

    def extend_to(self, remote: Remote) -> str:
        """Returns the mark for a process on `remote`. Ending this scope or an outer one then ends that process too."""

    async def end(self) -> bool:
        """Ends every process that this launcher started, and all that those left running. Returns whether any ran."""
