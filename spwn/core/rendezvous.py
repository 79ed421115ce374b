"""How there comes to be one server for a `SPWN_HOME`: whoever holds the lock owns the socket.

A client that gets the lock listens on the socket itself and hands both to the server that it starts. So its request,
and any other client's, can wait in the socket's backlog, and nobody polls for the server to be ready.
"""

import fcntl
import os
import socket

from spwn.core.home import Home


def lock(home: Home, *, wait: bool) -> int | None:
    """The descriptor that holds the lock, or None if a server has it."""
    home.create()
    descriptor = os.open(home.lock, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def listen(home: Home) -> socket.socket:
    home.socket.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(home.socket))
    home.socket.chmod(0o600)
    listener.listen(1024)
    return listener
