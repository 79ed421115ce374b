"""This module handles the commands `notify test` and `webhook`."""

from argparse import Namespace

from spwn.cli.status_line import StatusLine
from spwn.cli.terminal import err, out, status
from spwn.client.transport import Transport


def test(server: Transport, arguments: Namespace) -> int:
    with StatusLine(err, "sending"):
        answer = server.request("POST", "/notifications/test")
    if arguments.json:
        out.json(answer)
    else:
        rows = [
            [status("fail" if each["error"] else "ok"), each["name"], each["error"] or "sent"]
            for each in answer["tried"]
        ]
        out.table(["", "", ""], rows)
    return int(not answer["ok"])


def webhook(server: Transport, arguments: Namespace) -> None:
    found = server.request("GET", "/webhook", workflow=arguments.name)
    if found["warning"]:
        err.line(("yellow", "spwn: "), found["warning"])
    if arguments.json:
        return out.json({"path": found["path"], "secret": found["secret"]})
    out.line("Path:   ", found["path"])
    out.line("Secret: ", found["secret"])
    if found["port"]:
        return out.line("URL:    ", f"http://127.0.0.1:{found['port']}{found['path']}")
    return err.line(("dim", "It is open during `spwn serve`, or always with [webhooks] port in config.toml."))
