"""Checks a contract's `commands` clause, by running each command and judging its exit code and output."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import regex

from spwn.checks import patterns
from spwn.checks.contract import Command, Contract
from spwn.checks.files import as_text
from spwn.checks.links import Escapes
from spwn.checks.report import Fault, Unmet, both_ends
from spwn.checks.workspace import Workspace
from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.core.files import is_folder
from spwn.core.threads import in_thread
from spwn.processes import Launcher, run_command

_PROGRAM_SECONDS, _SCRIPT_SECONDS = 30, 24 * 3600
_SHELL_FAULTS = (124, 126, 127)  # a shell's exit codes for timed out, not executable and not found
_BACKUP = ".prompt-runner-verifier-backup"


async def passes(workspace: Workspace, entry: Command) -> str:
    """Runs one command and returns an excerpt of its output.

    Raises `Unmet` if the command shows that the work is wrong, and `Fault` if the command itself could not do its job.
    """
    folder, launcher = workspace.folder(entry.repo), workspace.git.launcher.scope()
    outputs = [folder / path for path in entry.regenerates]
    for name in (each for each in entry.regenerates if Escapes(folder, workspace.repos or {})(os.path.dirname(each))):  # noqa: PTH120
        raise Unmet(f"{name} is behind a link that leads out of the work")
    with _set_aside(outputs):
        try:
            output = await _run(workspace, launcher, folder / entry.cwd, entry)
        finally:
            await launcher.end()
        if entry.stdout_contains is not None:
            if entry.stdout_contains not in output:
                raise Unmet(f"its output does not contain: {entry.stdout_contains}\n{_excerpt(output)}")
        elif entry.stdout_matches is not None:
            wanted = patterns.compiled(entry.stdout_matches, regex.IGNORECASE)
            if not await in_thread(workspace.git.launcher, patterns.is_found, wanted, output):
                raise Unmet(f"its output does not match /{entry.stdout_matches}/\n{_excerpt(output)}")
        for name, path in zip(entry.regenerates, outputs, strict=True):
            if not (path.is_file() and path.stat().st_size):
                raise Unmet(f"it did not write {name}\n{_excerpt(output)}")
    return _excerpt(output)


def put_back(contract: Contract, workspace: Workspace) -> None:
    """Restores the `regenerates` files that a check had set aside when the server was killed."""
    for entry in contract.commands:
        for name in entry.regenerates:
            with contextlib.suppress(Fault, OSError):
                (workspace.folder(entry.repo) / f"{name}{_BACKUP}").replace(workspace.folder(entry.repo) / name)


async def _run(workspace: Workspace, launcher: Launcher, cwd: Path, entry: Command) -> str:
    if entry.program:
        argv, seconds = [_expanded(workspace, word) for word in (entry.program, *entry.args)], _PROGRAM_SECONDS
    else:
        argv, seconds = ["bash", "-c", entry.subject], _SCRIPT_SECONDS
    faults = [*entry.fault_exit_codes, *(() if entry.program else _SHELL_FAULTS)]
    try:
        finished = await run_command(
            launcher,
            argv,
            cwd=cwd,
            env=workspace.env.for_child(entry.env),
            timeout=entry.timeout_ms / 1000 if entry.timeout_ms else seconds,
            name="it",
            keep_last=limits.PAYLOAD,
        )
    except SpwnError as error:
        agent_could_fix_it = not is_folder(cwd) or ("/" in argv[0] and not argv[0].startswith("/"))
        problem = Unmet if error.code != "timeout" and agent_could_fix_it else Fault
        raise problem(f"{error}\n{_excerpt(str(error.details.get('stdout', '')))}".strip()) from None
    output = workspace.env.mask(as_text(finished.stdout))
    if finished.code != 0:
        ending = "it was killed" if finished.code is None else f"exit code {finished.code}"
        problem = Fault if finished.code in faults else Unmet
        raise problem(f"{ending}\n{_excerpt(output)}".strip())
    return output


def _expanded(workspace: Workspace, word: str) -> str:
    """Replaces an argument of the form `@repo:NAME/path` with that path in the named repository."""
    if not word.startswith("@repo:"):
        return word
    name, _, inside = word.removeprefix("@repo:").partition("/")
    return str(workspace.folder(name) / inside)


@contextlib.contextmanager
def _set_aside(outputs: list[Path]) -> Iterator[None]:
    """Moves `outputs` to backups while the block runs, so that only newly written files can pass the check.

    The backups are restored if the block raises, and deleted otherwise.
    """
    backups = {path: path.with_name(path.name + _BACKUP) for path in outputs}
    if folders := [path for path in outputs if path.is_dir()]:
        raise Fault(f"regenerates takes files, and {folders[0]} is a folder")
    try:
        for path, backup in backups.items():
            if path.exists():
                path.replace(backup)
        yield
    except BaseException:
        for path, backup in backups.items():
            if backup.exists():
                backup.replace(path)
        raise
    for backup in backups.values():
        backup.unlink(missing_ok=True)


def _excerpt(output: str) -> str:
    return both_ends(output, limits.LOG_LINE // 4)
