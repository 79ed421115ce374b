"""`spwn.exec` and `spwn.sh`."""

from pathlib import Path

from pydantic import Field

from spwn.core.models import InputModel
from spwn.host.calls import host_call
from spwn.host.context import Context
from spwn.host.permit import Permit
from spwn.processes import run_command


class Options(InputModel):
    cwd: str = "."
    env: dict[str, str] = Field(default_factory=dict)
    input: str = ""
    timeout_ms: float = Field(600_000, gt=0)


class Command(Options):
    cmd: str = Field(min_length=1)
    args: list[str] = Field(default_factory=list)

    @property
    def argv(self) -> list[str]:
        return [self.cmd, *self.args]

    @property
    def shown(self) -> str:
        return " ".join(self.argv)


class Script(Options):
    script: str

    @property
    def argv(self) -> list[str]:
        return ["/bin/sh", "-c", self.script]

    @property
    def shown(self) -> str:
        return self.script


def may_run(permit: Permit, given: Command | Script) -> None:
    permit.program(given.argv[0], given.cwd, given.env)


@host_call("spwn.exec", needs=may_run, effects=True, waiting=lambda given: given.shown)
async def execute(context: Context, given: Command) -> object:
    return await run(context, context.folder, given)


@host_call("spwn.sh", needs=may_run, effects=True, waiting=lambda given: given.shown)
async def sh(context: Context, given: Script) -> object:
    return await run(context, context.folder, given)


async def run(context: Context, folder: Path, options: Command | Script) -> object:
    finished = await run_command(
        context.launcher,
        options.argv,
        cwd=folder / options.cwd,
        env=context.principal.env.for_child(options.env),
        input=options.input.encode(),
        timeout=options.timeout_ms / 1000,
        name=f"`{options.shown[:80]}`",
    )
    return {
        "code": finished.code,
        "ok": finished.code == 0,
        "stdout": finished.stdout.decode(errors="replace"),
        "stderr": finished.stderr.decode(errors="replace"),
    }
