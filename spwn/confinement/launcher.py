"""The launcher that runs a process in a confined session's sandbox."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from spwn.confinement.sandbox import Sandbox
from spwn.core.errors import SpwnError
from spwn.core.files import is_folder
from spwn.processes import Launcher, Process, TerminalCommand
from spwn.processes.launcher import Remote, Sink


class ConfinedLauncher:
    """Wraps each command in the `nsenter` call that joins the sandbox, and has `outer` start and end it."""

    def __init__(self, sandbox: Sandbox, outer: Launcher, *, online: bool = True) -> None:
        self._sandbox = sandbox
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
    ) -> Process:
        command, variables = await self._command(argv, cwd, env)
        return await self._outer.start(
            command, cwd=Path("/"), env=variables, stdout=stdout, stderr=stderr, stdin=stdin, descriptors=descriptors
        )

    async def for_terminal(self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str]) -> TerminalCommand:
        command, variables = await self._command(argv, cwd, env)
        return TerminalCommand(command, Path("/"), variables, is_confined=True)

    def scope(self, *, must_finish: bool = False) -> "ConfinedLauncher":
        return ConfinedLauncher(self._sandbox, self._outer.scope(must_finish=must_finish), online=self._online)

    def extend_to(self, remote: Remote) -> str:
        return self._outer.extend_to(remote)

    async def end(self) -> bool:
        return await self._outer.end()

    async def _command(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        bubblewrap = await self._sandbox.bubblewrap(online=self._online)
        self._require_visible(argv[0], cwd, env.get("PATH", os.defpath))
        limit = self._sandbox.options.max_processes
        return bubblewrap.command(["prlimit", f"--nproc={limit}", "--", *argv] if limit else argv, cwd, env)

    def _require_visible(self, program: str, cwd: Path, search_path: str) -> None:
        """Raises a helpful error if the sandbox cannot see `program` or `cwd`.

        Once `nsenter` is running, a program that cannot be started looks like one that has failed.
        """
        shows, outside, advice = self._sandbox.shows, self._sandbox.outside, "`confine.read` shows more"
        if not is_folder(outside(cwd)):
            raise SpwnError("not-found", f"cannot run {program}: there is no folder {cwd}")
        if not (shows(cwd) or cwd == Path("/tmp")):
            raise SpwnError("not-found", f"cannot run {program}: a confined session does not see {cwd}; {advice}")
        folders = [""] if "/" in program else search_path.split(os.pathsep)
        candidates = [cwd / folder / program for folder in folders]
        if any(os.path.lexists(outside(each)) and shows(each) for each in candidates):
            return
        if any(os.path.lexists(outside(each)) for each in candidates):
            raise SpwnError("not-found", f"cannot run '{program}': a confined session does not see it; {advice}")
        if not program.startswith("/tmp/"):  # the sandbox has its own /tmp, which the server cannot check
            where = "it is missing" if "/" in program else "it is not on the PATH"
            raise SpwnError("not-found", f"cannot run '{program}': {where}")
