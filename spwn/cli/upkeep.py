"""This module handles the commands `gc`, `backup` and `restore`."""

from argparse import Namespace
from typing import Any

from spwn.cli.arguments import absolute_path
from spwn.cli.status_line import StatusLine
from spwn.cli.terminal import err, out
from spwn.client.transport import Transport
from spwn.core.errors import SpwnError


def gc(server: Transport, arguments: Namespace) -> None:
    found = _with_progress(server, "/gc", dryRun=arguments.dry_run)
    if arguments.json:
        return out.json(found)
    if rows := [[each["kind"], _size(each["bytes"]), each["name"]] for each in found["removed"]]:
        out.table(["kind", "size", "name"], rows)
    _warn(found["notes"])
    if not rows:
        return out.line("There is nothing to remove.")
    again = " A session's folder is made again when it is used." * any(row[0] == "worktree" for row in rows)
    return out.line(f"{'That would free' if arguments.dry_run else 'Freed'} {_size(found['bytes'])}.{again}")


def backup(server: Transport, arguments: Namespace) -> None:
    if not server.home.store.exists():
        raise SpwnError("not-found", f"there is nothing to back up in {server.home.path}: is SPWN_HOME right?")
    made = _with_progress(server, "/backup", file=_file(arguments.file))
    if arguments.json:
        return out.json(made)
    _warn(made["notes"])
    return out.line(f"Backed up {_counted(made)} to {made['file']} ({_size(made['bytes'])}), without secrets.")


def restore(server: Transport, arguments: Namespace) -> None:
    # Ask from outside any repository, since a request from inside one would write spwn's id into it.
    server = Transport(server.home, "/")
    found = _with_progress(server, "/restore", file=_file(arguments.file), projects=dict(map(_move, arguments.project)))
    with StatusLine(err, "restarting the server") as live:
        server.wait_until_gone(found["pid"])
        for each in found["withFiles"]:
            live.show(f"making the folder of session {each['id'][:8]}")
            try:
                Transport(server.home, each["project"]).request("PUT", f"/sessions/{each['id']}/folder")
            except SpwnError as error:
                found["notes"].append(f"{error}. Its files are kept, and its next use tries again.")
    if arguments.json:
        return out.json(found)
    out.line(f"Restored {_counted(found)} into {server.home.path}.")
    for note in found["notes"]:
        out.line("- ", note)
    return None


def _with_progress(server: Transport, path: str, **given: object) -> dict[str, Any]:
    """Shows an operation's progress, and returns its result."""
    with StatusLine(err, "starting") as live:
        for line in server.stream("POST", path, **given):
            if "progress" not in line:
                return line
            live.show(line["progress"])
    raise server.gone()


def _file(typed: str) -> str:
    if typed in ("", "-"):
        raise SpwnError("invalid", "a backup is a file, and does not go through a pipe: give its name")
    return absolute_path(typed)


def _move(typed: str) -> tuple[str, str | None]:
    """Parses `OLD=NEW`. If there are several `=`, it splits at the first that an absolute path follows."""
    at = typed.index("=/") if "=/" in typed else typed.rfind("=")
    if at < 1:
        raise SpwnError("invalid", f"--project {typed}: write it as OLD=NEW, with the project's old and new folders")
    return absolute_path(typed[:at]), absolute_path(typed[at + 1 :]) if typed[at + 1 :] else None


def _counted(found: dict[str, Any]) -> str:
    return " and ".join(
        f"{found[name]:,} {name[: -1 if found[name] == 1 else None]}" for name in ("projects", "sessions")
    )


def _warn(notes: list[str]) -> None:
    for note in notes:
        err.line(("yellow", "spwn: "), note)


def _size(count: int) -> str:
    for size, unit in ((1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "KB")):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"
