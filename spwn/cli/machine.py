"""This module handles the commands `token`, `status`, `shutdown`, `openapi` and `doctor`."""

from argparse import Namespace
from typing import Any

from spwn.cli import terminal
from spwn.cli.status_line import StatusLine
from spwn.cli.terminal import ago, err, out, read_secret, report
from spwn.client.transport import Transport


def set_token(server: Transport, arguments: Namespace) -> None:
    token = read_secret("GitHub token")
    answer = server.request("PUT", "/token", token=token)
    report(arguments, answer, f"Saved the GitHub token in {server.home.token}")


def clear_token(server: Transport, arguments: Namespace) -> None:
    answer = server.request("DELETE", "/token")
    report(arguments, answer, "No GitHub token is saved now.")


def status(server: Transport, arguments: Namespace) -> None:
    server.require_answer()
    found: dict[str, Any] = (
        server.request("GET", "/status") if server.is_up() else {"pid": None, "home": str(server.home.path)}
    )
    if arguments.json:
        out.json(found)
    elif found["pid"] is None:
        out.line("The server is not running. Any other command starts it.")
    else:
        out.line(
            ("green", "The server is up"),
            f": spwn {found['version']}, pid {found['pid']}, started {ago(found['startedAt'])}",
        )
        out.line(f"Live runs: {len(found['runs'])}. Agent turns under way: {found['turns']}. Home: {found['home']}")
        if rows := [
            [("bold", run["ref"]), terminal.status(run["status"]), run["project"], run["waitingFor"] or ""]
            for run in found["runs"]
        ]:
            out.table(["run", "status", "project", "waiting for"], rows)


def shutdown(server: Transport, arguments: Namespace) -> None:
    # Check first, because a shutdown request that we gave up on would still run whenever the server recovered.
    server.require_answer()
    if not server.is_up():
        return report(arguments, {"pid": None}, "The server is not running.")
    with StatusLine(err, "shutting down"):
        before = server.request("POST", "/shutdown")
        server.wait_until_gone(before["pid"])
    if arguments.json:
        return out.json(before)
    for run in before["runs"]:
        out.line(run["ref"], " carries on when the server next starts" if run["carriesOn"] else " was interrupted")
    return out.line("The server has been shut down.")


def openapi(server: Transport, arguments: Namespace) -> None:
    out.value(server.request("GET", "/openapi.json"))


def doctor(server: Transport, arguments: Namespace) -> int:
    with StatusLine(err, "checking git, confinement and GitHub, and starting each agent"):
        found = server.request("GET", "/doctor")
    if arguments.json:
        out.json(found)
    else:
        out.table(
            ["", "", ""],
            ([terminal.status(each["status"]), ("bold", each["name"]), each["detail"]] for each in found["checks"]),
        )
    return 0 if found["ok"] else 1
