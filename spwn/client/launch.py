"""Starts the server in the background when a command needs one and none is running."""

import os
import subprocess
import sys

from spwn.core import limits, rendezvous
from spwn.core.environment import basic
from spwn.core.home import Home

SERVER = (sys.executable, "-P", "-X", "utf8", "-m", "spwn.server")


def server_variables(home: Home) -> dict[str, str]:
    python = {name: value for name, value in os.environ.items() if name in ("PYTHONPATH", "PYTHONHOME")}
    return {**basic(os.environ), **python, "SPWN_HOME": str(home.path)}


def launch(home: Home) -> bool:
    """Starts a server and returns True, or returns False if one that is starting or exiting holds the lock."""
    if (lock := rendezvous.lock(home, wait=False)) is None:
        return False
    if home.log.exists() and home.log.stat().st_size > limits.SERVER_LOG:
        home.log.replace(home.old_log)
    log = os.open(home.log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        with rendezvous.listen(home) as listener:
            subprocess.Popen(
                [*SERVER, str(lock), str(listener.fileno()), _working_folder()],
                env=server_variables(home),
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(lock, listener.fileno()),
                start_new_session=True,
            )
    finally:
        os.close(lock)
        os.close(log)
    return True


def _working_folder() -> str:
    try:
        return os.getcwd()  # noqa: PTH109
    # The folder has been deleted.
    except OSError:
        return "/"
