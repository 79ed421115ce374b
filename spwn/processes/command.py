"""Runs one command to its end on any launcher, with a deadline and a bound on its output."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from spwn.core import limits
from spwn.core.errors import SpwnError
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
) -> Finished:
    """Runs a command until its own process exits. A timeout, too much output or a cancellation ends its tree.

    With `keep_last`, there is no limit on output, and `stdout` is that many of the last bytes of both streams.
    """
    name = name or argv[0]
    scope, stdout, stderr = launcher.scope(), bytearray(), bytearray()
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

    process, code = None, None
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
    if max(len(stdout), len(stderr)) > limits.PAYLOAD:
        raise limits.too_large(f"the output of {name}", limits.PAYLOAD)
    if limit.expired():
        last = {"stdout": _ending(stdout), "stderr": _ending(stderr)}
        raise SpwnError("timeout", f"{name} did not finish within {timeout:g} s, and was ended", **last)
    return Finished(code, bytes(stdout), bytes(stderr))


def _ending(output: bytearray) -> str:
    return output[-limits.LOG_LINE :].decode(errors="replace")
