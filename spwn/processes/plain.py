"""The launcher that runs a process on this machine, as the user, with no sandbox."""

import asyncio
import hashlib
import itertools
import subprocess
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path

from spwn.core.environment import OWNER
from spwn.core.errors import SpwnError
from spwn.core.files import is_folder
from spwn.core.waiting import shielded
from spwn.processes.child import Child
from spwn.processes.launcher import Process, Remote, Sink, TerminalCommand
from spwn.processes.reaper import Reaper


class PlainLauncher:
    """Starts each process with a mark in its environment, by which the process's whole tree can be found again.

    Marks nest as paths do (`server/attempt/command/`), so ending a scope ends the scopes inside it.
    """

    def __init__(self, reaper: Reaper, mark: str, outer: "PlainLauncher | None" = None) -> None:
        self._reaper = reaper
        self._mark = mark
        self._outer = outer
        self._numbers = itertools.count(1)
        self._used = False
        self._remotes: weakref.WeakSet[Remote] | tuple[()] = ()
        self._must_finish = False

    @classmethod
    async def open(cls, records: Path, worktrees: Path | None = None) -> "PlainLauncher":
        """Returns a server's outermost launcher, which records its live children in the folder `records`.

        That folder outlives only a server that was killed, whose leftover processes are ended here.
        """
        was_killed = records.exists()
        launcher = cls(Reaper(records, worktrees or records), f"{hashlib.sha256(bytes(records)).hexdigest()[:16]}/")
        if was_killed:
            await launcher._reaper.end_leftovers(launcher._mark)
        return launcher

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
        self._note_use()
        child = Child(stdout, stderr)
        try:
            return await shielded(self._spawn(argv, cwd, env, child, stdin, descriptors))
        except asyncio.CancelledError:
            child.ignore_output()  # the caller is given no process, so it could not stop the sinks itself
            raise

    async def for_terminal(self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str]) -> TerminalCommand:
        return TerminalCommand(list(argv), cwd, {**env, "PWD": str(cwd)})

    def scope(self, *, must_finish: bool = False) -> "PlainLauncher":
        inner = PlainLauncher(self._reaper, f"{self._mark}{next(self._numbers)}/", self)
        inner._must_finish = must_finish or self._must_finish
        return inner

    def below(self, mark: str) -> "PlainLauncher":
        """On a cluster node, returns the local scope for the coordinator's scope that has `mark`."""
        inner = PlainLauncher(self._reaper, self._mark + mark, self)
        inner._note_use()
        return inner

    def extend_to(self, remote: Remote) -> str:
        self._remotes = weakref.WeakSet([*self._remotes, remote])
        if self._outer:
            self._outer.extend_to(remote)
        return self._mark

    async def end(self) -> bool:
        had_any = self._used and await self._reaper.end(self._mark)
        return any([had_any, *await asyncio.gather(*(each.end(self._mark) for each in self._remotes))])

    async def _spawn(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        child: Child,
        stdin: bool,
        descriptors: Sequence[int],
    ) -> Child:
        try:
            with self._reaper.marker(self._mark) as marker:
                await asyncio.get_running_loop().subprocess_exec(
                    lambda: child,
                    *argv,
                    stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
                    cwd=cwd,
                    env={**env, "PWD": str(cwd), OWNER: self._mark},
                    start_new_session=True,
                    pass_fds=[*marker, *descriptors],
                )
        except (OSError, ValueError) as error:
            raise _cannot_start(argv[0], cwd, error) from None
        self._reaper.record(self._mark, child, must_finish=self._must_finish)
        return child

    def _note_use(self) -> None:
        """Marks this scope and those around it as used. Ending an unused scope needs no sweep of the machine."""
        self._used = True
        if self._outer:
            self._outer._note_use()


def _cannot_start(program: str, cwd: Path, error: OSError | ValueError) -> SpwnError:
    if not is_folder(cwd):
        return SpwnError("not-found", f"cannot run {program}: there is no folder {cwd}")
    if isinstance(error, FileNotFoundError):
        where = "it, or the interpreter on its first line, is missing" if "/" in program else "it is not on the PATH"
        hint = ". Give its arguments as a list" if " " in program and "/" not in program else ""
        return SpwnError("not-found", f"cannot run '{program}': {where}{hint}")
    return SpwnError("invalid", f"cannot run '{program}': {getattr(error, 'strerror', error)}")
