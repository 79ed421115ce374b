"""`spwn.exec` and `spwn.sh`, which run in the project, and their twins that run in a session's worktree."""

import contextlib
from pathlib import Path

from pydantic import Field
from typing_extensions import TypedDict

from spwn.api.allowance import allowance_of
from spwn.api.caller import Caller
from spwn.api.operation import SessionRef, operation
from spwn.api.permit import Permit
from spwn.api.session_folders import SessionFolders
from spwn.core.environment import Environment
from spwn.core.home import Home
from spwn.core.models import InputModel
from spwn.processes import Launcher, run_command
from spwn.runs.attempt import Attempt
from spwn.sessions.session import Session


class ExecOptions(InputModel):
    cwd: str = "."
    """Relative to the project, or for a session's command, to the project's folder in its worktree."""
    env: dict[str, str] = Field(default_factory=dict)
    """Added to the variables of the command that started the run."""
    input: str = ""
    timeout_ms: float = Field(600_000, gt=0)
    """Ten minutes by default."""


class Program(ExecOptions):
    cmd: str = Field(min_length=1)
    args: list[str] = Field(default_factory=list)

    @property
    def argv(self) -> list[str]:
        return [self.cmd, *self.args]

    @property
    def shown(self) -> str:
        return " ".join(self.argv)


class Script(ExecOptions):
    script: str

    @property
    def argv(self) -> list[str]:
        return ["/bin/sh", "-c", self.script]

    @property
    def shown(self) -> str:
        return self.script


class SessionProgram(Program, SessionRef):
    pass


class SessionScript(Script, SessionRef):
    pass


class ExecResult(TypedDict):
    code: int | None
    """Null after a signal."""
    ok: bool
    stdout: str
    stderr: str


def _may_run(permit: Permit, params: Program | Script) -> None:
    if isinstance(params, SessionRef):
        permit.sessions()
    permit.program(params.argv[0], params.cwd, params.env)


@operation(workflow="spwn.exec", needs=_may_run, effects=True, waiting=lambda params: params.shown)
async def execute(params: Program, caller: Caller, attempt: Attempt, home: Home, folders: SessionFolders) -> ExecResult:
    return await _run_in_the_project(params, caller, attempt, home, folders)


@operation(workflow="spwn.sh", needs=_may_run, effects=True, waiting=lambda params: params.shown)
async def sh(params: Script, caller: Caller, attempt: Attempt, home: Home, folders: SessionFolders) -> ExecResult:
    return await _run_in_the_project(params, caller, attempt, home, folders)


@operation(
    workflow="session.exec",
    http="POST /sessions/{session}/exec",
    needs=_may_run,
    effects=True,
    waiting=lambda params: params.shown,
    ends_on_hang_up=True,
)
async def execute_in_session(params: SessionProgram, session: Session, caller: Caller, home: Home) -> ExecResult:
    """Runs a program in the session's worktree, with no shell."""
    return await _run_in(session, params, caller, home)


@operation(
    workflow="session.sh",
    http="POST /sessions/{session}/sh",
    needs=_may_run,
    effects=True,
    waiting=lambda params: params.shown,
    ends_on_hang_up=True,
)
async def sh_in_session(params: SessionScript, session: Session, caller: Caller, home: Home) -> ExecResult:
    """Runs a script in the session's worktree, with `/bin/sh`."""
    return await _run_in(session, params, caller, home)


async def _run_in_the_project(
    params: Program | Script, caller: Caller, attempt: Attempt, home: Home, folders: SessionFolders
) -> ExecResult:
    async with folders.in_use(caller.principal, params.cwd, *params.argv, *params.env.values()):
        return await _run(params, attempt.launcher, caller.project.dir, caller.env, caller, home)


async def _run_in(session: Session, params: Program | Script, caller: Caller, home: Home) -> ExecResult:
    """Runs a command in a session's worktree.

    Background processes that a run's command leaves end with the attempt. A person's last as long as the session.
    """
    worktree = session.worktree
    if worktree.screening.note_secrets(caller.principal):
        await session.save()
    scope = caller.attempt.scope_of(worktree.launcher) if caller.attempt else worktree.background
    async with (
        session.shelving.in_use(caller.principal),
        worktree.site.visit(caller.principal, scope, with_git=worktree.exists) as visit,
        visit.slot(),
    ):
        return await _run(params, visit.launcher, worktree.folder, visit.env, caller, home)


async def _run(
    params: Program | Script, launcher: Launcher, folder: Path, env: Environment, caller: Caller, home: Home
) -> ExecResult:
    allowance = allowance_of(caller.attempt, home) if caller.attempt else None
    async with allowance.command() if allowance else contextlib.nullcontext():
        finished = await run_command(
            launcher,
            params.argv,
            cwd=folder / params.cwd,
            env=env.for_child(params.env),
            input=params.input.encode(),
            timeout=params.timeout_ms / 1000,
            name=f"`{params.shown[:80]}`",
            backlog=allowance.backlog if allowance else None,
        )
    return {
        "code": finished.code,
        "ok": finished.code == 0,
        "stdout": finished.stdout.decode(errors="replace"),
        "stderr": finished.stderr.decode(errors="replace"),
    }
