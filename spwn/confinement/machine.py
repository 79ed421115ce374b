"""Checks that this machine can run a sandbox, by starting one, and tells the user how to fix it if not."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from spwn.confinement.bubblewrap import Bubblewrap, Programs
from spwn.core.errors import SpwnError
from spwn.processes import Launcher, run_command

_INSTALLERS = {"apt-get": "apt-get install", "dnf": "dnf install", "pacman": "pacman -S", "zypper": "zypper install"}
_SWITCHES = {"kernel/unprivileged_userns_clone": 1, "user/max_user_namespaces": 15000}
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/nix", "/etc/ld.so.cache")


class Machine:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._tried: set[Programs] = set()
        self._trying = asyncio.Lock()

    async def require_able(self, search_path: str) -> None:
        """Raises `confine-unavailable` if no sandbox can start.

        Only success is cached, so a fix takes effect at once.
        """
        programs = find_programs(search_path)
        async with self._trying:
            if programs not in self._tried:
                try:
                    await self._try(programs)
                except SpwnError as error:
                    raise _unavailable(f"{error.message}. {_remedy(programs.bwrap)}") from None
                self._tried.add(programs)

    async def _try(self, programs: Programs) -> None:
        bubblewrap = await Bubblewrap.start(
            self._launcher, programs, [("--ro-bind-try", each, each) for each in _SYSTEM]
        )
        try:
            argv, env = bubblewrap.command(["/bin/sh", "-c", ":"], Path("/"), {})
            joined = await run_command(self._launcher, argv, cwd=Path("/"), env=env, timeout=30)
            if joined.code != 0:
                raise _unavailable(f"the sandbox cannot be joined: {joined.stderr.decode(errors='replace').strip()}")
        finally:
            await bubblewrap.close()


def find_programs(search_path: str) -> Programs:
    if sys.platform != "linux":
        raise _unavailable("spwn has no confinement on macOS yet: it needs Linux, with bubblewrap")
    found = {
        "bubblewrap": shutil.which("bwrap", path=search_path),
        "util-linux": shutil.which("nsenter", path=search_path),
    }
    if missing := [package for package, program in found.items() if not program]:
        installer = next((how for program, how in _INSTALLERS.items() if shutil.which(program)), None)
        remedy = f"run `sudo {installer} {' '.join(missing)}`" if installer else "install it"
        raise _unavailable(f"{missing[0]} is not on the PATH: {remedy}")
    return Programs(*(os.path.realpath(str(program)) for program in found.values()))


def _remedy(bwrap: str) -> str:
    if _switch("kernel/apparmor_restrict_unprivileged_userns") == "1":
        profile = f"abi <abi/4.0>, profile bwrap {bwrap} flags=(unconfined) {{ userns, }}"
        commands = f"echo '{profile}' | sudo tee /etc/apparmor.d/bwrap && sudo systemctl reload apparmor"
        return f"AppArmor keeps bubblewrap from making user namespaces: run `{commands}`"
    for name, wanted in _SWITCHES.items():
        if _switch(name) == "0":
            setting = f"{name.replace('/', '.')}={wanted}"
            commands = f"echo {setting} | sudo tee /etc/sysctl.d/userns.conf && sudo sysctl --system"
            return f"User namespaces are off: run `{commands}`"
    if Path("/.dockerenv").exists() or Path("/run/.containerenv").exists():
        options = " ".join(f"--security-opt {each}=unconfined" for each in ("seccomp", "apparmor", "systempaths"))
        return f"This container may not make user namespaces: start it with `{options}`"
    return f"Get `{bwrap} --unshare-all --ro-bind / / --proc /proc true` to work, which needs user namespaces"


def _switch(name: str) -> str | None:
    file = Path("/proc/sys", name)
    return file.read_text().strip() if os.access(file, os.R_OK) else None


def _unavailable(why: str) -> SpwnError:
    return SpwnError("confine-unavailable", why)
