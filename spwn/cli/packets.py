"""This module handles the `spwn packet` commands."""

import json
import os
import time
from argparse import Namespace
from typing import Any

from spwn.cli.arguments import absolute_path
from spwn.cli.following import Json, launch
from spwn.cli.status_line import StatusLine
from spwn.cli.terminal import Piece, err, out, read_input, report
from spwn.cli.terminal import status as styled_status
from spwn.client.transport import Transport
from spwn.core.errors import SpwnError

_SELECTION = ("prompts", "phase", "all", "remaining", "continue", "from", "through", "provider", "model")
_RUN_OPTIONS = ("verify_first", "keep_going", "commit", "skip_preflight", "confine", "dry_run")
_DOING = {
    **dict.fromkeys(("doctor", "preflight", "plan"), "checking the repositories"),
    "verify": "evaluating the contracts",
    "steer": "steering",
}


def new(server: Transport, arguments: Namespace) -> None:
    fields = _given(arguments, "name", "profile", "provider", "model", "prompt_template")
    _report_written(arguments, _request(server, "new", arguments, fields=fields))
    if not arguments.json:
        err.line("Next, `spwn packet repo` names a repository, and `spwn packet add` writes a prompt.")


def add(server: Transport, arguments: Namespace) -> None:
    if not (arguments.name or arguments.title):
        raise SpwnError("invalid", "give the new prompt a name: spwn packet add FOLDER TITLE")
    targets = [name.strip() for names in arguments.targets for name in names.split(",")]
    given = _given(arguments, "id", "phase", "commit", "template")
    _report_written(
        arguments, _request(server, "add", arguments, name=arguments.name or arguments.title, targets=targets, **given)
    )


def repo(server: Transport, arguments: Namespace) -> None:
    given = {"name": arguments.name, "path": absolute_path(arguments.path), "default": arguments.default}
    _report_written(arguments, _request(server, "repo", arguments, **given))


def profile(server: Transport, arguments: Namespace) -> None:
    fields = _given(arguments, "provider", "model", "reasoning_effort", "permission_mode")
    found = server.request("POST", "/packets/profile", name=arguments.name, fields=fields)
    if arguments.json:
        return out.json(found[0] if arguments.name else found)
    rows: list[list[Piece]] = [
        [("bold", each.pop("name")), ", ".join(f"{key}: {value}" for key, value in each.items())] for each in found
    ]
    return out.table(["profile", ""], rows)


def templates(server: Transport, arguments: Namespace) -> None:
    found = _request(server, "templates", arguments)
    if arguments.json:
        return out.json(found)
    return out.table(["template", "file"], ([("bold", each["name"]), each["file"]] for each in found))


def lint(server: Transport, arguments: Namespace) -> int:
    return _report_findings(arguments, _request(server, "lint", arguments, strict=arguments.strict))


def doctor(server: Transport, arguments: Namespace) -> int:
    return _report_findings(arguments, _request(server, "doctor", arguments))


def preflight(server: Transport, arguments: Namespace) -> int:
    return _report_findings(arguments, _request(server, "preflight", arguments))


def explain(server: Transport, arguments: Namespace) -> None:
    (out.json if arguments.json else out.value)(_request(server, "explain", arguments))


def plan(server: Transport, arguments: Namespace) -> None:
    planned = _request(server, "plan", arguments, **_given(arguments, *_SELECTION, *_RUN_OPTIONS))
    if arguments.json:
        return out.json(planned)
    _say_workspace(planned["workspace"])
    for warning in planned["warnings"] + ([] if planned["prompts"] else ["There is nothing left to do."]):
        err.line(("yellow", warning))
    rows = [
        [
            ("bold", each["id"]),
            str(each["phase"]),
            each["provider"] or "default",
            ", ".join(each["targets"]),
            str(len(each["checks"])),
            each["name"],
        ]
        for each in planned["prompts"]
    ]
    return out.table(["prompt", "phase", "agent", "targets", "checks", "name"], rows) if rows else None


def run(server: Transport, arguments: Namespace) -> int:
    if arguments.dry_run:
        plan(server, arguments)
        return 0
    return _launch(server, arguments, _given(arguments, *_SELECTION, *_RUN_OPTIONS))


def repair(server: Transport, arguments: Namespace) -> int:
    if not (prompt := arguments.id or arguments.prompt):
        raise SpwnError("invalid", "say which prompt to repair: spwn packet repair FOLDER ID")
    return _launch(
        server,
        arguments,
        {"prompts": [prompt], "repair": True, **_given(arguments, "provider", "model", "commit", "confine")},
    )


def verify(server: Transport, arguments: Namespace) -> int:
    verified = _request(server, "verify", arguments, **_given(arguments, *_SELECTION))
    if arguments.json:
        out.json(verified)
    else:
        _say_workspace(verified["workspace"])
        for checked in verified["prompts"]:
            _print_verified(checked)
    return int(not verified["ok"])


def status(server: Transport, arguments: Namespace) -> None:
    found = _request(server, "status", arguments)
    if arguments.json:
        return out.json(found)
    if workspace := found["workspace"]:
        _say_workspace(workspace["name"])
        for each in workspace["sessions"]:
            err.line(("dim", f"Session {each['id'][:8]} has {each['checkout']} on {each['branch']}."))
    rows = [
        [
            ("bold", key),
            styled_status(each["status"]),
            str(each.get("last_attempt") or "-"),
            each["name"],
            ("dim", _status_note(each)),
        ]
        for key, each in found["prompts"].items()
    ]
    return out.table(["prompt", "status", "attempts", "name", ""], rows)


def watch(server: Transport, arguments: Namespace) -> None:
    if not 0 < arguments.interval < 1e9:
        raise SpwnError("invalid", "--interval is a number of seconds above 0")
    while True:
        found = _request(server, "sample", arguments)
        out.line(json.dumps(found) if arguments.json else _watch_line(found))
        if arguments.once:
            return
        time.sleep(arguments.interval)


def steer(server: Transport, arguments: Namespace) -> None:
    text = read_input() if arguments.text == "-" else arguments.text
    steered = _request(server, "steer", arguments, text=text)
    report(arguments, steered, f"The agent of prompt {steered['prompt']} has it. Messages left: {steered['left']}.")


def agent_control(server: Transport, arguments: Namespace) -> None:
    """Writes an agent's directive or progress to its iteration's channel, with no request to the server."""
    from spwn.packets.control import Channel

    channel = Channel.of_this_agent()
    if arguments.action != "progress":
        channel.write_directive(arguments.action, arguments.reason)
    elif arguments.cursor and arguments.summary:
        at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        channel.write_progress({**_given(arguments, "cursor", "unit", "summary"), "updated_at": at})
    else:
        raise SpwnError("invalid", "progress needs --cursor and --summary")
    report(arguments, {"ok": True}, f"Recorded: {arguments.action}")


def _launch(server: Transport, arguments: Namespace, options: Json) -> int:
    def summary(result: Json) -> None:
        rows = [[("bold", each["id"]), styled_status(each["status"]), each["name"]] for each in result["prompts"]]
        if rows:
            out.table(["prompt", "status", "name"], rows)

    return launch(server, arguments, "/packets/run", {**_where(arguments), **options}, "final", summary)


def _request(server: Transport, operation: str, arguments: Namespace, **given: object) -> Any:
    """Calls a packet operation on the folder that the command names, and returns its answer."""
    with StatusLine(err, _DOING.get(operation, "reading the packet")):
        return server.request("POST", f"/packets/{operation}", **_where(arguments), **given)


def _where(arguments: Namespace) -> Json:
    folder = {} if arguments.folder is None else {"folder": absolute_path(arguments.folder)}
    return {**folder, **_given(arguments, "workspace")}


def _say_workspace(name: str | None) -> None:
    """Prints which workspace is in use, since it may have been inferred from the current folder."""
    if name:
        err.line(("dim", f"In the workspace {name}."))


def _given(arguments: Namespace, *names: str) -> Json:
    """Returns the arguments among `names` that have a value."""
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def _report_written(arguments: Namespace, answer: Json) -> None:
    report(arguments, answer, ("green", "wrote "), os.path.relpath(answer["file"]))


def _report_findings(arguments: Namespace, found: Json) -> int:
    """Prints the findings of `lint`, `doctor` or `preflight`, and returns the exit code."""
    if arguments.json:
        out.json(found)
    else:
        for each in found["findings"]:
            severity = ("red" if each["severity"] == "error" else "yellow", each["severity"])
            out.line(severity, f" {each['file']} ", ("bold", each["kind"]), f": {each['message']}")
        out.line(f"Errors: {found['errors']}. Warnings: {found['warnings']}.")
    return int(not found["ok"])


def _print_verified(checked: Json) -> None:
    """Prints whether one prompt's contract passes, with each check that failed or could not run."""
    out.line(styled_status("ok" if checked["ok"] else "fail"), f" {checked['id']} {checked['name']}")
    for item in checked["failures"] + checked["faults"]:
        subject = item["path"] or item["command"] or item["repo"]
        out.line(f"  {item['kind']} {subject}", " (could not run)" if item["fault"] else "")
        out.line(("dim", "    " + item["details"].replace("\n", "\n    ")))


def _watch_line(sample: Json) -> str:
    quiet = "?" if sample["quiet_minutes"] is None else sample["quiet_minutes"]
    return (
        f"WATCH {time.strftime('%H:%MZ', time.gmtime(sample['at'] / 1000))} runner={sample['runner'].upper()} "
        f"prompt={sample['prompt'] or 'none'} quiet={quiet}min "
        f"repos={sample['repos']} dirty={sample['dirty']} commits={sample['commits']}"
    )


def _status_note(entry: Json) -> str:
    """Returns the last column of `status`: why a prompt failed, what it left uncommitted, and its progress."""
    progress = (entry.get("agent_control") or {}).get("progress") or {}
    left_out = entry.get("left_out") and f"not committed: {', '.join(entry['left_out'])}"
    notes = (entry.get("reason"), left_out, progress and f"at {progress.get('cursor')}: {progress.get('summary')}")
    return "; ".join(str(note) for note in notes if note)
