"""Starts processes with no terminal and a deadline, in scopes that can be ended as a whole."""

import asyncio
import hashlib
import itertools
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from spwn.core import limits
from spwn.core.environment import OWNER
from spwn.core.errors import SpwnError
from spwn.core.waiting import shielded
from spwn.processes.child import Child, Sink, watch_exits_without_threads
from spwn.processes.reaper import Reaper


class Finished(NamedTuple):
    code: int | None
    stdout: bytes
    stderr: bytes


class Processes:
    """A scope. Marks nest as paths do (`server/attempt/command/`), so ending a scope ends the scopes inside it."""

    def __init__(self, reaper: Reaper, mark: str, outer: "Processes | None" = None) -> None:
        self._reaper = reaper
        self._mark = mark
        self._outer = outer
        self._numbers = itertools.count(1)
        self._used = False
        self._must_finish = False

    @classmethod
    async def of_server(cls, ledger: Path) -> "Processes":
        """The outermost scope. The ledger outlives only a server that was killed, whose leftovers are ended here."""
        watch_exits_without_threads()
        was_killed = ledger.exists()
        scope = cls(Reaper(ledger), f"{hashlib.sha256(bytes(ledger)).hexdigest()[:16]}/")
        if was_killed:
            await scope._reaper.end_leftovers(scope._mark)
        return scope

    def scope(self, *, must_finish: bool = False) -> "Processes":
        """If this server is killed, the next one waits a while for what `must_finish` before it ends anything."""
        inner = Processes(self._reaper, f"{self._mark}{next(self._numbers)}/", self)
        inner._must_finish = must_finish or self._must_finish
        return inner

    async def end(self) -> None:
        """Ends everything that was started in this scope, and whatever that left running in the background."""
        if self._used:
            await self._reaper.end(self._mark)

    async def start(
        self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], stdout: Sink, stderr: Sink, stdin: bool = True
    ) -> Child:
        """Starts the scope's own process. It is the caller's to `end` the scope."""
        self._note_use()
        return await shielded(self._spawn(argv, cwd, env, Child(stdout, stderr), stdin))

    async def run(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        timeout: float,
        input: bytes | None = None,
        name: str | None = None,
        keep_last: int | None = None,
    ) -> Finished:
        """Runs a command until its own process exits. A timeout, too much output or a cancellation ends its tree.

        With `keep_last`, there is no limit on output, and `stdout` is that many of the last bytes of both streams.
        """
        name = name or argv[0]
        scope, stdout, stderr = self.scope(), bytearray(), bytearray()
        limit = asyncio.timeout(timeout)

        def keep_in(output: bytearray) -> Sink:
            def keep(chunk: bytes) -> None:
                if keep_last:
                    stdout.extend(chunk)
                    del stdout[:-keep_last]
                elif len(output) <= limits.PAYLOAD:
                    output.extend(chunk)
                elif not limit.expired():
                    limit.reschedule(0)

            return keep

        child, code = None, None
        try:
            async with limit:
                try:
                    child = await scope.start(
                        argv, cwd=cwd, env=env, stdout=keep_in(stdout), stderr=keep_in(stderr), stdin=bool(input)
                    )
                    if input:
                        child.stdin.write(input)
                        child.stdin.close()
                    code = await child.wait()
                finally:
                    if child:
                        child.ignore_output()
        except (TimeoutError, asyncio.CancelledError) as cut_short:
            await scope.end()
            if isinstance(cut_short, asyncio.CancelledError):
                raise
        if max(len(stdout), len(stderr)) > limits.PAYLOAD:
            raise limits.too_large(f"the output of {name}", limits.PAYLOAD)
        if limit.expired():
            last = {"stdout": _ending(stdout), "stderr": _ending(stderr)}
            raise SpwnError("timeout", f"{name} did not finish within {timeout:g} s, and was ended", **last)
        return Finished(code, bytes(stdout), bytes(stderr))

    async def _spawn(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], child: Child, stdin: bool) -> Child:
        try:
            await asyncio.get_running_loop().subprocess_exec(
                lambda: child,
                *argv,
                stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
                cwd=cwd,
                env={**env, "PWD": str(cwd), OWNER: self._mark},
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise _cannot_start(argv[0], cwd, error) from None
        self._reaper.record(self._mark, child, must_finish=self._must_finish)
        return child

    def _note_use(self) -> None:
        """Spares `end` a sweep of the machine for a scope that started nothing."""
        self._used = True
        if self._outer:
            self._outer._note_use()


def _ending(output: bytearray) -> str:
    return output[-limits.LOG_LINE :].decode(errors="replace")


def _cannot_start(program: str, cwd: Path, error: OSError | ValueError) -> SpwnError:
    if not cwd.is_dir():
        return SpwnError("not-found", f"cannot run {program}: there is no folder {cwd}")
    if isinstance(error, FileNotFoundError):
        where = "it, or the interpreter on its first line, is missing" if "/" in program else "it is not on the PATH"
        hint = ". Give its arguments as a list" if " " in program and "/" not in program else ""
        return SpwnError("not-found", f"cannot run '{program}': {where}{hint}")
    return SpwnError("invalid", f"cannot run '{program}': {getattr(error, 'strerror', error)}")
