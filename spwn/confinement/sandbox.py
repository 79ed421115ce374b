"""One running bubblewrap, which commands are put into.

Its own command only waits. Each other one joins its namespaces through `nsenter`, which takes a fraction of the time
that a new sandbox does, and gives a session's commands one loopback and one `/tmp`.
"""

import asyncio
import contextlib
import fcntl
import os
import re
import socket
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from spwn.confinement.system import ids_inside
from spwn.core.errors import SpwnError
from spwn.processes import Launcher, Process, run_command

Mount = tuple[str, ...]
"""The arguments of one of bubblewrap's operations on the file system."""

_START_SECONDS = 30
_NS_GET_USERNS = 0xB701
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--dev", "/dev", "--tmpfs", "/tmp"),
)
# nsenter starts outside, so these could have it load a file of the agent's there. They are set once it is inside.
_READ_BY_THE_LOADER = re.compile(r"LD_.*|GLIBC_.*|GCONV_PATH|LOCPATH|NLSPATH|MALLOC_.*|LANG.*|LC_.*")
_HAND_OUT_LISTENERS = """
import _socket as s, sys
out = s.socket(fileno=int(sys.argv[1]))
for port in sys.argv[2:]:
    (listener := s.socket()).bind(("127.0.0.1", int(port)))
    listener.listen(512)
    out.sendmsg([b"."], [(s.SOL_SOCKET, s.SCM_RIGHTS, listener.fileno().to_bytes(4, sys.byteorder))])
"""


class Programs(NamedTuple):
    bwrap: str
    nsenter: str


class Sandbox:
    def __init__(self, launcher: Launcher, programs: Programs, holder: Process, init: int) -> None:
        self._launcher = launcher
        self._nsenter = programs.nsenter
        self._holder = holder
        self._init = init
        # bubblewrap makes two user namespaces. The outer one owns the others, so they are joined by way of it.
        with Path(f"/proc/{init}/ns/net").open("rb") as network:
            self._owner = fcntl.ioctl(network, _NS_GET_USERNS)
        self._joins_user = os.fstat(self._owner).st_ino != Path(f"/proc/{init}/ns/user").stat().st_ino
        self._is_closed = False

    @classmethod
    async def start(cls, launcher: Launcher, programs: Programs, mounts: Sequence[Mount]) -> "Sandbox":
        import psutil

        scope, said, first_word = launcher.scope(), bytearray(), asyncio.get_running_loop().create_future()
        user, group = ids_inside()
        view = [word for mount in mounts for word in mount]
        argv = [programs.bwrap, *_ISOLATION, "--uid", str(user), "--gid", str(group), *view, "--remount-ro", "/"]

        def on_output(chunk: bytes) -> None:
            if not first_word.done():
                first_word.set_result(chunk)

        # With no variables, since its own can be read inside. Its input ends with the server, and then so does it.
        argv += ["/bin/sh", "-c", "echo; read nothing"]
        holder = await scope.start(argv, cwd=Path("/"), env={}, stdout=on_output, stderr=said.extend)
        try:
            async with asyncio.timeout(_START_SECONDS):
                if not await first_word:
                    await holder.wait()
                    raise OSError(said.decode(errors="replace").strip() or "bwrap ended")
            holder.ignore_output()
            sandbox = cls(scope, programs, holder, _only_child_of(holder.pid))
            await sandbox._forbid_namespaces()
            return sandbox
        except BaseException as error:
            holder.kill()
            if isinstance(error, OSError | psutil.Error):
                raise SpwnError("confine-unavailable", f"the sandbox did not start: {error}") from None
            raise

    @property
    def is_running(self) -> bool:
        return self._holder.running and not self._is_closed

    @property
    def is_empty(self) -> bool:
        """True if nothing is in it but its first process and the command that waits."""
        with contextlib.suppress(OSError):
            return sum(entry.name.isdigit() for entry in Path(f"/proc/{self._init}/root/proc").iterdir()) <= 2
        return not self.is_running

    def command(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
        """Gives the command and the variables that run `argv` inside. Its first program there has no capability."""
        late = [f"{name}={value}" for name, value in env.items() if _READ_BY_THE_LOADER.fullmatch(name)]
        early = {name: value for name, value in env.items() if not _READ_BY_THE_LOADER.fullmatch(name)}
        joining = self._joining("--mount", "--pid", "--ipc", "--uts", *["--user"] * self._joins_user)
        # `env` would take a program with "=" in its name for a variable.
        program = ["/bin/sh", "-c", 'exec "$0" "$@"', *argv] if "=" in argv[0] else argv
        return [*joining, "/usr/bin/env", "-C", str(cwd), f"PWD={cwd}", *late, *program], early

    async def listen(self, ports: Sequence[int]) -> list[socket.socket]:
        """Gives sockets that listen on its loopback. Only a process in its network namespace can make those."""
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with ours, theirs:
            said = bytearray()
            script = [sys.executable, "-I", "-S", "-c", _HAND_OUT_LISTENERS, str(theirs.fileno()), *map(str, ports)]
            maker = await self._launcher.scope().start(
                [*self._joining(), *script],
                cwd=Path("/"),
                env={},
                stdout=said.extend,
                stderr=said.extend,
                stdin=False,
                descriptors=[theirs.fileno()],
            )
            if await maker.wait() != 0:
                why = said.decode(errors="replace").strip().rpartition("\n")[2]
                raise SpwnError("confine-unavailable", f"cannot listen inside the sandbox: {why}")
            return [socket.socket(fileno=socket.recv_fds(ours, 1, 1, socket.MSG_CMSG_CLOEXEC)[1][0]) for _ in ports]

    async def close(self) -> None:
        """Kills all that is in it, whatever signals it ignores, and waits until that has gone."""
        import psutil

        if self._is_closed:
            return
        self._is_closed = True
        if self._holder.running:
            with contextlib.suppress(psutil.Error):
                psutil.Process(self._init).kill()
        self._holder.kill()
        await self._holder.wait()
        os.close(self._owner)
        with contextlib.suppress(psutil.Error):
            while psutil.Process(self._init).status() != psutil.STATUS_ZOMBIE:  # which it is once the rest have gone
                await asyncio.sleep(0.002)

    async def _forbid_namespaces(self) -> None:
        """In a mount namespace of its own, a process could rename what is mounted read-only here, such as `.git`.

        This is what `--disable-userns` does, which bubblewrap has only since 0.8.
        """
        forbid = [*self._joining(), "/bin/sh", "-c", "echo 0 > /proc/sys/user/max_user_namespaces"]
        done = await run_command(self._launcher, forbid, cwd=Path("/"), env={}, timeout=_START_SECONDS)
        if done.code != 0:
            await self.close()
            raise OSError(done.stderr.decode(errors="replace").strip())

    def _joining(self, *more: str) -> list[str]:
        nsenter = [self._nsenter, "--preserve-credentials"]
        owner = f"--user=/proc/{os.getpid()}/fd/{self._owner}"
        return [*nsenter, owner, "--", *nsenter, f"--target={self._init}", "--net", *more, "--"]


def _only_child_of(pid: int) -> int:
    import psutil

    with contextlib.suppress(OSError, ValueError):  # which is far quicker, where the kernel has it
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
    for child in psutil.Process(pid).children():
        return child.pid
    raise OSError("bwrap has no child")
