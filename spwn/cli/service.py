"""This module handles `service install` and `service remove`, for a user unit that keeps the server up.

The unit's server waits for the lock, so it takes over from one that was started on demand when that one ends.
"""

import hashlib
import os
import plistlib
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

from spwn.cli.terminal import err, report
from spwn.client.launch import SERVER, server_variables
from spwn.client.transport import Transport
from spwn.core.errors import SpwnError
from spwn.core.files import write_atomically
from spwn.core.home import Home

_LOGIN_VARIABLES = ("SSH_AUTH_SOCK", "TMPDIR", "XDG_SESSION", "XDG_SEAT", "XDG_VTNR")


class Systemd:
    """This describes, starts and stops the server's user unit on Linux."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._name = f"spwn-{_digest(home)}.service"
        self.path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user", self._name)

    def unit(self) -> bytes:
        lines = [
            "[Unit]",
            "Description=spwn workflow server",
            "StartLimitIntervalSec=0",
            "[Service]",
            f"ExecStart={' '.join(_quoted(word).replace('$', '$$') for word in SERVER)}",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in _variables(self._home).items()),
            f"StandardError=append:{str(self._home.log).replace('%', '%%')}",
            "Restart=always",
            "RestartSec=2",
            "KillMode=mixed",
            "OOMPolicy=continue",  # by default, one agent that runs out of memory stops the whole service
            "[Install]",
            "WantedBy=default.target",
        ]
        return os.fsencode("\n".join(lines) + "\n")

    def start(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", "--now", self._name)
        try:
            _run("loginctl", "--no-ask-password", "enable-linger")
        except SpwnError:
            err.line(
                ("yellow", "It runs only while you are logged in, until you run: sudo loginctl enable-linger $USER")
            )

    def stop(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self._name)


class Launchd:
    """This describes, starts and stops the server's launch agent on macOS."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._label = f"spwn.server.{_digest(home)}"
        self.path = Path.home() / "Library" / "LaunchAgents" / f"{self._label}.plist"

    def unit(self) -> bytes:
        return plistlib.dumps(
            {
                "Label": self._label,
                "ProgramArguments": list(SERVER),
                "EnvironmentVariables": _variables(self._home),
                "StandardErrorPath": str(self._home.log),
                "RunAtLoad": True,
                "KeepAlive": True,
            }
        )

    def start(self) -> None:
        _run("launchctl", "load", "-w", str(self.path))

    def stop(self) -> None:
        _run("launchctl", "unload", str(self.path))


def install(server: Transport, arguments: Namespace) -> None:
    manager = _manager(server.home)
    was_there = manager.path.exists()
    server.home.create()
    server.home.log.touch(mode=0o600)
    write_atomically(manager.path, manager.unit(), mode=0o600)
    try:
        manager.start()
    except SpwnError:
        if not was_there:
            manager.path.unlink()
        raise
    report(arguments, {"installed": True, "path": str(manager.path)}, f"Installed {manager.path}")


def remove(server: Transport, arguments: Namespace) -> None:
    manager = _manager(server.home)
    if was_there := manager.path.exists():
        manager.stop()
        manager.path.unlink()
    said = f"Removed {manager.path}" if was_there else "No service is installed."
    report(arguments, {"installed": False, "path": str(manager.path)}, said)


def _manager(home: Home) -> Systemd | Launchd:
    return Launchd(home) if sys.platform == "darwin" else Systemd(home)


def _digest(home: Home) -> str:
    """Returns a short hash of the home's path, so that each `SPWN_HOME` has a unit of its own."""
    return hashlib.sha256(bytes(home.path)).hexdigest()[:8]


def _variables(home: Home) -> dict[str, str]:
    """Returns the server's environment, without the variables that end with this login."""
    return {name: value for name, value in server_variables(home).items() if not name.startswith(_LOGIN_VARIABLES)}


def _quoted(word: str) -> str:
    """Returns `word` quoted for a systemd unit file."""
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%")
    return f'"{escaped}"'


def _run(*command: str) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except (FileNotFoundError, subprocess.TimeoutExpired):
        advice = f"have your own supervisor run `{' '.join(SERVER)}`"
        raise SpwnError("not-found", f"{command[0]} is missing or does not answer: {advice}") from None
    if done.returncode != 0:
        raise SpwnError("invalid", f"`{' '.join(command)}` failed: {done.stderr.strip()}")
