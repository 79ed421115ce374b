"""`sessions`."""

from argparse import Namespace

from spwn.cli.terminal import err, out, status
from spwn.client.transport import Transport


def listed(server: Transport, arguments: Namespace) -> None:
    sessions = server.request("GET", "/sessions")
    if arguments.json:
        out.json(sessions)
    elif not sessions:
        err.line("No sessions yet. A workflow makes them with spwn.sessions.create.")
    else:
        rows = [
            [
                ("bold", each["id"][:8]),
                status(each["status"]),
                each["agent"],
                each["workflow"] or "-",
                each["branch"] or "-",
                each["title"] + (f" (asks: {each['request']['title']})" if each["request"] else ""),
            ]
            for each in sessions
        ]
        out.table(["session", "status", "agent", "workflow", "branch", "title"], rows)
