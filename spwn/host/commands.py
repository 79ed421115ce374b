"""`spwn.exec` and `spwn.sh`."""

from pathlib import Path

from pydantic import Field

from spwn.host.calls import host_call
from spwn.host.context import Context
from spwn.models import Written


class Options(Written):
    cwd: str = "."
    env: dict[str, str] = Field(default_factory=dict)
    input: str = ""
    timeout_ms: float = Field(600_000, gt=0)


class Command(Options):
    cmd: str = Field(min_length=1)
    args: list[str] = Field(default_factory=list)


class Script(Options):
    script: str


@host_call("spwn.exec", waiting=lambda given: " ".join([given.cmd, *given.args]))
async def execute(context: Context, given: Command) -> object:
    return await _run(context, context.folder, [given.cmd, *given.args], given)


@host_call("spwn.sh", waiting=lambda given: given.script)
async def sh(context: Context, given: Script) -> object:
    return await _run(context, context.folder, ["/bin/sh", "-c", given.script], given)


async def _run(context: Context, folder: Path, argv: list[str], options: Options) -> object:
    finished = await context.processes.run(
        argv,
        cwd=folder / options.cwd,
        env=context.sponsor.env.for_child(options.env),
        input=options.input.encode(),
        timeout=options.timeout_ms / 1000,
        name=f"`{' '.join(argv).removeprefix('/bin/sh -c ')[:80]}`",
    )
    return {
        "code": finished.code,
        "ok": finished.code == 0,
        "stdout": finished.stdout.decode(errors="replace"),
        "stderr": finished.stderr.decode(errors="replace"),
    }
