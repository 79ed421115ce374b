"""`serve`."""

import json
import os
import sys
import threading
import webbrowser
from argparse import Namespace

from spwn.cli.terminal import err, out
from spwn.client.transport import Transport


def serve(server: Transport, arguments: Namespace) -> int:
    try:
        for found in server.stream("POST", "/listener", port=arguments.port):
            ticket = found.pop("ticket")
            if arguments.json:
                out.write(f"{json.dumps(found)}\n")
                continue
            out.line("Panel:          ", ("bold", f"{found['url']}/?token={found['token']}"))
            out.line("API:            ", f"{found['url']}/api", ("dim", ", with that token as a Bearer"))
            out.line("ATP:            ", found["atp"]["url"])
            out.line("ATP key:        ", found["atp"]["key"])
            out.line("GitHub webhook: ", f"{found['webhook']['url']}WORKFLOW")
            out.line("Webhook secret: ", found["webhook"]["secret"])
            err.line(("dim", "Ctrl-C closes the port. Runs go on."))
            if not arguments.no_open and _has_a_browser():
                threading.Thread(target=webbrowser.open, args=[f"{found['url']}/?token={ticket}"], daemon=True).start()
    except KeyboardInterrupt:
        return 0
    raise server.gone()


def _has_a_browser() -> bool:
    """With no screen, `webbrowser` would start one in this terminal."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
