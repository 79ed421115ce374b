"""This module handles `spwn serve`, which keeps the server's port open for as long as the command runs."""

import json
import os
import sys
import threading
import webbrowser
from argparse import Namespace

from spwn.cli.following import Json
from spwn.cli.terminal import err, out
from spwn.client.transport import Transport


def serve(server: Transport, arguments: Namespace) -> int:
    try:
        for found in server.stream("POST", "/listener", port=arguments.port):
            ticket = found.pop("ticket")
            if arguments.json:
                out.write(f"{json.dumps(found)}\n")
                continue
            _print_addresses(found)
            if not arguments.no_open and _has_a_browser():
                threading.Thread(target=webbrowser.open, args=[f"{found['url']}/?token={ticket}"], daemon=True).start()
    except KeyboardInterrupt:
        return 0
    raise server.gone()


def _print_addresses(listener: Json) -> None:
    out.line("Panel:          ", ("bold", f"{listener['url']}/?token={listener['token']}"))
    out.line("API:            ", f"{listener['url']}/api", ("dim", ", with that token as a Bearer"))
    out.line("ATP:            ", listener["atp"]["url"])
    out.line("ATP key:        ", listener["atp"]["key"])
    out.line("GitHub webhook: ", f"{listener['webhook']['url']}WORKFLOW")
    out.line("Webhook secret: ", listener["webhook"]["secret"])
    err.line(("dim", "Ctrl-C closes the port. Runs go on."))


def _has_a_browser() -> bool:
    """Returns whether a browser can be opened. With no screen, `webbrowser` would start one in this terminal."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
