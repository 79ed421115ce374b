"""This module ensures that a `SPWN_HOME` has one server: whoever holds the lock owns the socket.

A client that gets the lock listens on the socket itself and hands both to the server that it starts. So its request,
and any other client's, can wait in the socket's backlog, and nobody polls for the server to be ready.
"""

import fcntl
import os
import socket

from spwn.core.home import Home


def lock(home: Home, *, wait: bool) -> int | None:
    """Takes the home's lock and returns the descriptor that holds it. Unless `wait`, it returns None if it is taken."""
    home.create()
    descriptor = os.open(home.lock, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def listen(home: Home) -> socket.socket:
    """Replaces the home's socket with a new one, and listens on it. The caller must hold the lock."""
    home.socket.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(home.socket))
    home.socket.chmod(0o600)
    listener.listen(1024)
    return listener
