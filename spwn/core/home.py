"""The paths of everything that spwn keeps in `SPWN_HOME`, so that no other module spells one out."""

import os
from pathlib import Path

from spwn.core.errors import SpwnError

_LONGEST_SOCKET_PATH = 100  # sun_path holds 104 bytes on macOS and 108 on Linux


class Home:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = Path(path or os.environ.get("SPWN_HOME") or "~/.spwn").expanduser().resolve()
        self.agents = self.path / "agents"
        self.cache = self.path / "cache"
        self.cluster = self.path / "cluster"
        self.config = self.path / "config.toml"
        self.confined = self.path / "confined"
        self.crash_report = self.path / "crash-report"
        self.crashed_workflows = self.path / "crashed-workflows"
        self.hooks = self.path / "hooks"
        self.last_gc = self.path / "last-gc"
        self.lock = self.path / "server.lock"
        self.log = self.path / "server.log"
        self.node = self.path / "node"
        self.old_log = self.path / "server.log.old"
        self.processes = self.path / "processes"
        self.recovered = self.path / "recovered"
        self.scratch = self.path / "scratch"
        self.secrets = self.path / "secrets.json"
        self.shelves = self.path / "shelves"
        self.store = self.path / "spwn.db"
        self.token = self.path / "github-token"
        self.webhook_key = self.path / "webhook-key"
        self.webhook_secret = self.path / "webhook-secret"
        self.workflows = self.path / "workflows"
        self.workspaces = self.path / "workspaces"
        self.worktrees = self.path / "worktrees"

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.chmod(0o700)

    @property
    def socket(self) -> Path:
        inside = self.path / "server.sock"
        if len(bytes(inside)) <= _LONGEST_SOCKET_PATH:
            return inside
        import hashlib

        return self.short_folder / f"{hashlib.sha256(bytes(self.path)).hexdigest()[:16]}.sock"

    @property
    def short_folder(self) -> Path:
        """A private folder with a short path, for sockets whose usual path is too long.

        All the user's homes share it.
        """
        folder = Path(f"/tmp/spwn-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise SpwnError("denied", f"{folder} is open to other users, and spwn needs it for a socket: remove it")
        return folder
