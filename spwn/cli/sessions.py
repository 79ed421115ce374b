"""The commands that create, follow and manage sessions, and `spwn prompt`, with which a hook asks a question."""

import os
import signal
from argparse import Namespace
from collections.abc import Iterator

from spwn.cli.following import Json
from spwn.cli.status_line import StatusLine
from spwn.cli.terminal import Piece, ago, err, out, read_input, report, status
from spwn.client.transport import Transport, segment
from spwn.core.errors import SpwnError

_STYLES = {"prompt": "bold", "reply": "", "tool": "dim"}
_WAITING = "waiting for the agent"


def listed(server: Transport, arguments: Namespace) -> None:
    if arguments.deleted:
        _list_deleted(server, arguments)
        return
    sessions = server.request("GET", "/sessions")
    if arguments.json:
        out.json(sessions)
    elif not sessions:
        err.line("No sessions yet. Workflows make them, and so does `spwn session new`.")
    else:
        rows = [
            [
                ("bold", each["id"][:8]),
                status(each["status"]),
                each["agent"],
                each["workflow"] or "-",
                each["branch"] or "-",
                each["title"]
                + " (ready)" * each["ready"]
                + (f" (asks: {each['request']['title']})" if each["request"] else ""),
            ]
            for each in sessions
        ]
        out.table(["session", "status", "agent", "workflow", "branch", "title"], rows)


def new(server: Transport, arguments: Namespace) -> int:
    options = {
        name: getattr(arguments, name)
        for name in ("title", "agent", "model", "base", "branch", "fetch", "command", "confine")
    }
    if machine := arguments.machine:
        is_labels = all("=" in each for each in machine)
        options["machine"] = dict(each.split("=", 1) for each in machine) if is_labels else " ".join(machine)
    given = {**options, "permissionMode": arguments.mode, "prompt": _text(arguments.prompt)}
    events = server.stream("POST", "/sessions", **given, follow=not arguments.detach)
    return _follow(server, events, arguments, "making a worktree and starting the agent")


def show(server: Transport, arguments: Namespace) -> None:
    _follow(server, server.stream("GET", path_of(server, arguments), follow=arguments.follow), arguments)


def send(server: Transport, arguments: Namespace) -> int:
    given = {"text": _text(arguments.prompt), "command": arguments.command, "follow": not arguments.detach}
    return _follow(server, server.stream("POST", f"{path_of(server, arguments)}/prompts", **given), arguments)


def answer(server: Transport, arguments: Namespace) -> int:
    given = {"text": arguments.answer, "follow": not arguments.detach}
    return _follow(server, server.stream("POST", f"{path_of(server, arguments)}/answer", **given), arguments)


def steer(server: Transport, arguments: Namespace) -> None:
    path = path_of(server, arguments)
    server.request("POST", f"{path}/steer", text=_text(arguments.text))
    _show_session(arguments, server.request("GET", f"{path}/status"))


def fork(server: Transport, arguments: Namespace) -> None:
    with StatusLine(err, "forking"):
        made = server.request("POST", f"{path_of(server, arguments)}/forks")
    _show_session(arguments, server.request("GET", f"/sessions/{made['id']}/status"))


def interrupt(server: Transport, arguments: Namespace) -> None:
    with StatusLine(err, "interrupting"):
        session = server.request("POST", f"{path_of(server, arguments)}/interrupt")
    _show_session(arguments, session)


def delete(server: Transport, arguments: Namespace) -> None:
    with StatusLine(err, "deleting"):
        deleted = server.request("DELETE", path_of(server, arguments))
    name, is_saved = deleted["id"][:8], any(" saved as " in note or ": moved " in note for note in deleted["notes"])
    done = f"Deleted session {name}." + f" `spwn session restore {name}` brings its work back." * is_saved
    report(arguments, deleted, "\n".join([*deleted["notes"], done]))


def restore(server: Transport, arguments: Namespace) -> None:
    name = segment(_id_of(server, "/deleted-sessions", arguments.session))
    with StatusLine(err, "restoring"):
        session = server.request("POST", f"/deleted-sessions/{name}/restore", agent=arguments.agent)
    _show_session(arguments, session)


def attach(server: Transport, arguments: Namespace) -> int:
    import contextlib
    import subprocess

    from spwn.cli.pseudo_terminal import run_on_pty
    from spwn.core.environment import Environment

    with contextlib.closing(server.stream("POST", f"{path_of(server, arguments)}/attachment")) as lease:
        given = next(lease)["attach"]
        env = Environment(os.environ).for_child(given["env"])
        before = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the agent's now
        try:
            if given["confined"]:
                code = run_on_pty(given["command"], given["env"])
            else:
                code = subprocess.call(given["command"], cwd=given["cwd"], env=env)
        except FileNotFoundError as error:
            raise SpwnError("not-found", f"cannot attach: '{error.filename}' was not found") from None
        finally:
            signal.signal(signal.SIGINT, before)
    with StatusLine(err, "taking the session back"):
        session = server.request("GET", f"{path_of(server, arguments)}/release")
    _show_session(arguments, session)
    return int(code != 0)


def prompt(server: Transport, arguments: Namespace) -> int:
    question = {"question": arguments.question, "header": arguments.header, "options": arguments.option}
    try:
        if not (ticket := os.environ.get("SPWN_HOOK")):
            raise SpwnError("invalid", "`spwn prompt` works only inside a hook")
        asked, port = {**question, "ticket": ticket, "multiSelect": arguments.multi}, os.environ.get("SPWN_HOOK_PORT")
        answered = _ask_from_inside(int(port), asked) if port else server.request("POST", "/hook-prompts", **asked)
    except SpwnError as error:
        err.line(("red", "spwn: "), error.message)
        return 3
    if arguments.json or answered["answer"] is not None:
        out.value(answered if arguments.json else answered["answer"])
    return 2 if answered["answer"] is None else 0


def path_of(server: Transport, arguments: Namespace) -> str:
    return f"/sessions/{segment(_id_of(server, '/sessions', arguments.session))}"


def _id_of(server: Transport, listing: str, name: str) -> str:
    """Resolves what the user typed to a session's id, or to a prefix of it.

    They may give the id, a prefix, the session's branch, or the ref that saved a deleted session's work.
    """
    bare = name.removeprefix("spwn/").removeprefix("refs/spwn/deleted/")
    if bare.strip("0123456789abcdef-"):
        bare = {each["branch"]: each["id"] for each in server.request("GET", listing)}.get(name, bare)
    # A slash would be read as part of the route.
    if "/" in bare:
        raise SpwnError("not-found", f"there is no session '{name}': `spwn sessions` lists them")
    return bare or "?"


def _ask_from_inside(port: int, asked: Json) -> Json:
    """Sends a confined hook's question. The hook cannot reach the server's socket, so it has a port just for this."""
    import json
    import socket

    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(json.dumps(asked).encode() + b"\n")
        answered: Json = json.loads(connection.makefile("rb").readline() or b'{"answer": null}')
    if "error" in answered:
        raise SpwnError.from_json(answered["error"])
    return answered


def _list_deleted(server: Transport, arguments: Namespace) -> None:
    sessions = server.request("GET", "/deleted-sessions")
    if arguments.json:
        out.json(sessions)
    elif not sessions:
        err.line("No session has been deleted with work that had not landed.")
    else:
        rows: list[list[Piece]] = [
            [("bold", each["id"][:8]), ago(each["deletedAt"]), each["workflow"] or "-", each["title"] or "-"]
            for each in sessions
        ]
        out.table(["session", "deleted", "workflow", "title"], rows)


def _text(given: str | None) -> str | None:
    return read_input() if given == "-" else given


def _follow(server: Transport, events: Iterator[Json], arguments: Namespace, first: str = _WAITING) -> int:
    transcript, session = [], None
    with StatusLine(err, first) as live:
        for event in events:
            live.show(_WAITING)
            session = event.get("session")
            if "note" in event:
                live.write(err, err.paint(("dim", event["note"])) + "\n")
            elif "message" in event and arguments.json:
                transcript.append(event["message"])
            elif "message" in event:
                live.write(out, "".join(out.paint((_STYLES[kind], text)) + "\n" for kind, text in event["shown"]))
    if session is None:
        raise server.gone()
    _show_session(arguments, {**session, "transcript": transcript})
    return int(session["status"] == "error")


def _show_session(arguments: Namespace, session: Json) -> None:
    if arguments.json:
        out.json(session)
        return
    name, turn, request = session["id"][:8], session.get("turn") or {}, session["request"]
    commit = f" · committed {turn['commit'][:8]}" if turn.get("commit") else ""
    where = "" if session["machine"] in (None, "local") else f" · on {session['machine']}"
    about = f" · {session['title']} · {session['cwd']}{' · confined' * session['confined']}{where}{commit}"
    out.line(("bold", name), " ", status(session["status"]), ("dim", about))
    if session.get("queued"):
        out.line(("dim", f"Prompts queued behind this turn: {session['queued']}"))
    if session["cutOff"]:
        out.line(("yellow", "Its turn was cut off: a prompt carries it on, and `spwn session interrupt` ends it."))
    if turn.get("error"):
        out.line(("red", f"{turn['error']['code']}: {turn['error']['message']}"))
    if request:
        out.line(("yellow", f"Allow this? {request['title']}" if request["kind"] == "permission" else request["title"]))
        for more in filter(None, (request.get("command"), request.get("plan"), request.get("diff"))):
            if more not in request["title"]:
                out.line(more)
        for number, option in enumerate(request["options"], start=1):
            out.line(f"  {number}. {option['label']}")
        out.line(
            "Answer with: ",
            ("bold", f"spwn session answer {name} {'allow|deny' if request['kind'] == 'permission' else 'ANSWER'}"),
        )
