"""The commands that bring a session's work to its base: `session diff`, `sync`, `ready`, `merge` and `push`."""

from argparse import Namespace

from spwn.cli.sessions import path_of
from spwn.cli.status_line import StatusLine
from spwn.cli.terminal import err, out, report
from spwn.client.transport import Transport

_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def diff(server: Transport, arguments: Namespace) -> None:
    with StatusLine(err, "comparing"):
        answer = server.request("GET", f"{path_of(server, arguments)}/diff")
    if arguments.json:
        return out.json(answer)
    if not out.is_terminal:
        return out.write(answer["diff"])
    out.write("".join(out.paint((_STYLES.get(line[:1], ""), line)) + "\n" for line in answer["diff"].split("\n")[:-1]))
    found = answer["mergeStatus"]
    conflicts = ", ".join(found["syncConflicts"] or found["conflicts"])
    position = found["blocker"] or f"{found['ahead']} ahead of {found['baseBranch']} and {found['behind']} behind"
    return err.line(("dim", position), ("red", conflicts and f"; conflicts in {conflicts}"))


def sync(server: Transport, arguments: Namespace) -> int:
    with StatusLine(err, "syncing"):
        given = {"remote": arguments.remote, "branch": arguments.branch}
        synced = server.request("POST", f"{path_of(server, arguments)}/sync", **given)
    if arguments.json:
        out.json(synced)
    elif conflicts := synced.get("conflicts"):
        out.line(
            ("yellow", f"Conflicts in {', '.join(conflicts)}."), " Resolve them in the worktree and sync again, or:"
        )
        out.line(("bold", f"spwn session send {arguments.session} 'Resolve the conflicts.'"))
    else:
        out.line(synced.get("summary", "It is up to date with its base."))
    return int("conflicts" in synced)


def ready(server: Transport, arguments: Namespace) -> None:
    session = server.request("POST", f"{path_of(server, arguments)}/ready")
    report(arguments, session, f"Session {session['id'][:8]} is marked ready to land.")


def merge(server: Transport, arguments: Namespace) -> None:
    with StatusLine(err, "landing" if arguments.verify is False else "verifying and landing"):
        given = {name: getattr(arguments, name) for name in ("verify", "squash", "message")}
        landed = server.request("POST", f"{path_of(server, arguments)}/merge", **given)
    report(arguments, landed, "\n".join([*landed["notes"], landed["summary"]]))


def push(server: Transport, arguments: Namespace) -> None:
    given = {name: getattr(arguments, name) for name in ("remote", "branch", "verify")}
    with StatusLine(err, "pushing"):
        pushed = server.request("POST", f"{path_of(server, arguments)}/push", **given)
    if pushed.get("uncommitted"):
        err.line(("yellow", "warn: the session has work that is not committed, which a push leaves out"))
    report(arguments, pushed, f"Pushed {pushed['commit'][:8]} to {pushed['branch']} on {pushed['remote']}.")
