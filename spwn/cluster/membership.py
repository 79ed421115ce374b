"""Stores this machine's role in a cluster, and starts and stops the process that supervises its Ray (`keeper.py`)."""

import contextlib
import fcntl
import hashlib
import importlib.util
import os
import signal
import subprocess
import sys
from pathlib import Path

from spwn.core.environment import CLUSTER_TOKEN, OWNER
from spwn.core.errors import SpwnError
from spwn.core.files import remove_tree, write_atomically
from spwn.core.home import Home
from spwn.core.models import Model

READY = "ready"


class Role(Model):
    address: str
    is_head: bool = False
    name: str | None = None
    slots: int = 0
    labels: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)


class Membership:
    """This machine's membership. Every method blocks."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.lock = home.cluster / "keeper.lock"
        self.log = home.cluster / "keeper.log"
        self._role = home.cluster / "role.json"
        self._token = home.cluster / "token"

    @property
    def role(self) -> Role | None:
        return Role.model_validate_json(self._role.read_bytes()) if self._role.exists() else None

    @property
    def token(self) -> str | None:
        return self._token.read_text() if self._token.exists() else None

    @property
    def ray_folder(self) -> Path:
        """Ray's temporary folder. The path must be short, since Ray makes Unix sockets deep inside it."""
        return self.home.short_folder / hashlib.sha256(bytes(self.home.path)).hexdigest()[:12]

    @property
    def ray_variables(self) -> dict[str, str]:
        return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(self._token), "RAY_USAGE_STATS_ENABLED": "0"}

    @property
    def is_kept(self) -> bool:
        with contextlib.suppress(FileNotFoundError), self.lock.open("rb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def take(self, role: Role, token: str) -> None:
        """Stops this machine's Ray, if it is running, and stores the role and token for its next start."""
        require_ray()
        self._stop()
        self.home.create()
        write_atomically(self._token, token.strip().encode(), mode=0o600)
        write_atomically(self._role, role.model_dump_json().encode())

    def start(self) -> None:
        """Starts the keeper, which outlives this process, and returns once Ray is up."""
        require_ray()
        with self.log.open("wb") as log:
            keeper = subprocess.Popen(
                [*_KEEPER, "--detach"],
                env=self._keepers_variables(),
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
                text=True,
            )
        if (output := keeper.communicate()[0].strip()) != READY:
            raise SpwnError("machine", output or f"Ray did not start: see {self.log}")

    def become_the_keeper(self) -> None:
        os.execve(sys.executable, _KEEPER, self._keepers_variables())

    def leave(self) -> None:
        self._stop()
        for file in (self._role, self._token):
            file.unlink(missing_ok=True)

    def _stop(self) -> None:
        if self.is_kept:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(self.lock.read_text()), signal.SIGTERM)
            with self.lock.open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH)
        remove_tree(self.ray_folder)

    def _keepers_variables(self) -> dict[str, str]:
        own = {name: value for name, value in os.environ.items() if name not in (CLUSTER_TOKEN, OWNER)}
        return {**own, "SPWN_HOME": str(self.home.path)}


_KEEPER = (sys.executable, "-P", "-m", "spwn.cluster.keeper")


def require_ray() -> None:
    if sys.platform != "linux":
        raise SpwnError("machine", "only confined sessions go to a cluster, so each of its machines needs Linux")
    if not importlib.util.find_spec("ray"):
        raise SpwnError(
            "machine", "a cluster needs Ray: install spwn with the extra `cluster`, as docs/cluster.md shows"
        )
