"""Runs one command to completion on any launcher, with a timeout and a limit on its output."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from spwn.core import limits
from spwn.core.backlog import Backlog, Spool
from spwn.core.errors import SpwnError
from spwn.core.waiting import again_if_its_machine_is_lost
from spwn.processes.launcher import Launcher, Sink


class Finished(NamedTuple):
    code: int | None
    """None if a signal ended the process."""
    stdout: bytes
    stderr: bytes


async def run_command(
    launcher: Launcher,
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    input: bytes | None = None,
    name: str | None = None,
    keep_last: int | None = None,
    backlog: Backlog | None = None,
) -> Finished:
    """Runs a command until its own process exits. A timeout, too much output or a cancellation ends its whole tree.

    With `keep_last`, output is unlimited, and `stdout` is the last `keep_last` bytes of both streams together. With
    `backlog`, the output counts against a run's memory limit. If the cluster node that runs the command is lost, the
    command is run again.
    """
    return await again_if_its_machine_is_lost(
        lambda: _run(launcher, argv, cwd, env, timeout, input, name or argv[0], keep_last, backlog)
    )


async def _run(
    launcher: Launcher,
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    input: bytes | None,
    name: str,
    keep_last: int | None,
    backlog: Backlog | None,
) -> Finished:
    scope, limit, tail = launcher.scope(), asyncio.timeout(timeout), bytearray()
    refusal: SpwnError | None = None

    def keep_in(output: Spool) -> Sink:
        def keep(chunk: bytes) -> None:
            nonlocal refusal
            if keep_last:
                tail.extend(chunk)
                del tail[:-keep_last]
            elif chunk and not refusal:
                try:
                    if output.size + len(chunk) > limits.PAYLOAD:
                        raise limits.too_large(f"the output of {name}", limits.PAYLOAD)
                    output.write(chunk)
                except SpwnError as error:
                    refusal = error
                    if not limit.expired():
                        limit.reschedule(0)

        return keep

    process, code = None, None
    with Spool(backlog) as stdout, Spool(backlog) as stderr:
        try:
            async with limit:
                try:
                    process = await scope.start(
                        argv, cwd=cwd, env=env, stdout=keep_in(stdout), stderr=keep_in(stderr), stdin=bool(input)
                    )
                    if input:
                        process.stdin.write(input)
                        process.stdin.close()
                    code = await process.wait()
                finally:
                    if process:
                        process.ignore_output()
        except (TimeoutError, asyncio.CancelledError) as cut_short:
            await scope.end()
            if isinstance(cut_short, asyncio.CancelledError):
                raise
        if refusal:
            raise refusal
        if limit.expired():
            endings = {
                "stdout": tail[-limits.LOG_LINE :] or stdout.read(limits.LOG_LINE),
                "stderr": stderr.read(limits.LOG_LINE),
            }
            last = {stream: ending.decode(errors="replace") for stream, ending in endings.items()}
            raise SpwnError("timeout", f"{name} did not finish within {timeout:g} s, and was ended", **last)
        if backlog:
            await backlog.make_room(stdout.size + stderr.size)
        return Finished(code, bytes(tail) if keep_last else stdout.read(), stderr.read())
