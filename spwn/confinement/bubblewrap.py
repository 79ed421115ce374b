"""One running bubblewrap, which a session's commands join.

Bubblewrap's own command only waits. Every other command joins its namespaces through `nsenter`, which takes a fraction
of the time of a new bubblewrap, and gives a session's commands one loopback and one `/tmp`.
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
"""Bubblewrap's arguments for one mount, such as `("--ro-bind", source, target)`."""

_START_SECONDS = 30
_NS_GET_USERNS = 0xB701
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    *("--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--dev", "/dev", "--tmpfs", "/tmp"),
)
# nsenter starts outside the sandbox, where these could make it load an agent's file. So they are set only once inside.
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


class Bubblewrap:
    def __init__(self, launcher: Launcher, programs: Programs, holder: Process, init: int) -> None:
        self._launcher = launcher
        self._nsenter = programs.nsenter
        self._holder = holder
        self._init = init
        # bubblewrap makes two user namespaces. The outer one owns the other namespaces, so it is joined first.
        with Path(f"/proc/{init}/ns/net").open("rb") as network:
            self._owner = fcntl.ioctl(network, _NS_GET_USERNS)
        self._joins_user = os.fstat(self._owner).st_ino != Path(f"/proc/{init}/ns/user").stat().st_ino
        self._is_closed = False

    @classmethod
    async def start(cls, launcher: Launcher, programs: Programs, mounts: Sequence[Mount]) -> "Bubblewrap":
        import psutil

        scope, output, first_output = launcher.scope(), bytearray(), asyncio.get_running_loop().create_future()
        user, group = ids_inside()
        view = [word for mount in mounts for word in mount]
        argv = [programs.bwrap, *_ISOLATION, "--uid", str(user), "--gid", str(group), *view, "--remount-ro", "/"]

        def on_output(chunk: bytes) -> None:
            if not first_output.done():
                first_output.set_result(chunk)

        # The waiting command gets no variables, since the sandbox can read them. It exits when the server closes its
        # input.
        argv += ["/bin/sh", "-c", "echo; read nothing"]
        holder = await scope.start(argv, cwd=Path("/"), env={}, stdout=on_output, stderr=output.extend)
        try:
            async with asyncio.timeout(_START_SECONDS):
                if not await first_output:
                    await holder.wait()
                    raise OSError(output.decode(errors="replace").strip() or "bwrap ended")
            holder.ignore_output()
            bubblewrap = cls(scope, programs, holder, _only_child_of(holder.pid))
            await bubblewrap._forbid_namespaces()
            return bubblewrap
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
        """True if only bubblewrap's init process and the waiting command are left."""
        with contextlib.suppress(OSError):
            return sum(entry.name.isdigit() for entry in Path(f"/proc/{self._init}/root/proc").iterdir()) <= 2
        return not self.is_running

    def command(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
        """Returns the command line and environment that run `argv` in the sandbox, with no capabilities."""
        late = [f"{name}={value}" for name, value in env.items() if _READ_BY_THE_LOADER.fullmatch(name)]
        early = {name: value for name, value in env.items() if not _READ_BY_THE_LOADER.fullmatch(name)}
        joining = self._joining("--mount", "--pid", "--ipc", "--uts", *["--user"] * self._joins_user)
        # `env` would take a program with "=" in its name for a variable.
        program = ["/bin/sh", "-c", 'exec "$0" "$@"', *argv] if "=" in argv[0] else argv
        return [*joining, "/usr/bin/env", "-C", str(cwd), f"PWD={cwd}", *late, *program], early

    async def listen(self, ports: Sequence[int]) -> list[socket.socket]:
        """Returns sockets that listen on the sandbox's loopback.

        A helper in its network namespace has to create them.
        """
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with ours, theirs:
            output = bytearray()
            script = [sys.executable, "-I", "-S", "-c", _HAND_OUT_LISTENERS, str(theirs.fileno()), *map(str, ports)]
            maker = await self._launcher.scope().start(
                [*self._joining(), *script],
                cwd=Path("/"),
                env={},
                stdout=output.extend,
                stderr=output.extend,
                stdin=False,
                descriptors=[theirs.fileno()],
            )
            if await maker.wait() != 0:
                why = output.decode(errors="replace").strip().rpartition("\n")[2]
                raise SpwnError("confine-unavailable", f"cannot listen inside the sandbox: {why}")
            return [socket.socket(fileno=socket.recv_fds(ours, 1, 1, socket.MSG_CMSG_CLOEXEC)[1][0]) for _ in ports]

    async def close(self) -> None:
        """Kills every process in the sandbox, even one that ignores signals, and waits until all have gone."""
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
            while psutil.Process(self._init).status() != psutil.STATUS_ZOMBIE:  # init exits last
                await asyncio.sleep(0.002)

    async def _forbid_namespaces(self) -> None:
        """Stops the sandbox's processes from making namespaces, as `--disable-userns` does in bubblewrap 0.8 and later.

        In a mount namespace of its own, a process could rename what is mounted read-only here, such as `.git`.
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

    with contextlib.suppress(OSError, ValueError):  # far quicker than psutil, where the kernel has this file
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
    for child in psutil.Process(pid).children():
        return child.pid
    raise OSError("bwrap has no child")
