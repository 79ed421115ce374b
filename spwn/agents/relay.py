"""Pipes its standard input and output to the server. An agent starts it as an MCP server, or as a hook.

Its arguments are an address, which is a socket's path or a loopback port, and a purpose: `tools` or `check`. It runs as
a script, and imports little, as it is started for every command that a policy checks.
"""

import _socket
import _thread
import os
import sys


def main(address: str, purpose: str) -> None:
    is_port = address.isdigit()
    server = _socket.socket(_socket.AF_INET if is_port else _socket.AF_UNIX)
    server.connect(("127.0.0.1", int(address)) if is_port else address)
    if is_port:
        server.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
    server.sendall(f"{purpose}\n".encode())
    _thread.start_new_thread(_send_input, (server,))
    if not (chunk := server.recv(1 << 16)):
        raise ConnectionError("it gave no answer")
    while chunk:
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
        chunk = server.recv(1 << 16)


def _send_input(server: _socket.socket) -> None:
    while chunk := os.read(0, 1 << 16):
        server.sendall(chunk)
    server.shutdown(_socket.SHUT_WR)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        print(f"spwn cannot be reached: {error}", file=sys.stderr)
        sys.exit(2)  # a hook's exit code for refusing the command
