"""Starting the server on demand."""

import os
import subprocess
import sys

from spwn.core import rendezvous
from spwn.core.environment import basic
from spwn.core.home import Home

SERVER = (sys.executable, "-P", "-X", "utf8", "-m", "spwn.server")

_LARGEST_LOG = 5 << 20


def server_variables(home: Home) -> dict[str, str]:
    python = {name: value for name, value in os.environ.items() if name in ("PYTHONPATH", "PYTHONHOME")}
    return {**basic(os.environ), **python, "SPWN_HOME": str(home.path)}


def launch(home: Home) -> bool:
    """False if another process has the lock: a server that is starting, or one that is on its way out."""
    if (lock := rendezvous.lock(home, wait=False)) is None:
        return False
    if home.log.exists() and home.log.stat().st_size > _LARGEST_LOG:
        home.log.replace(home.log.with_suffix(".log.old"))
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
    except OSError:  # it has been deleted
        return "/"
