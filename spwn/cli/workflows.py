"""`new`, `allow`, `disallow`, `list`, `state` and `autostart`."""

import json
import shlex
import time
from argparse import Namespace
from typing import Any

from spwn.cli.runs import inputs_from
from spwn.cli.status_line import StatusLine
from spwn.cli.terminal import Piece, err, out, status
from spwn.client.transport import Transport


def new(server: Transport, arguments: Namespace) -> None:
    wanted = {"js": arguments.js, "example": arguments.example, "global": getattr(arguments, "global")}
    made = server.request("POST", "/workflows", workflow=arguments.name, **wanted)
    if arguments.json:
        return out.json(made)
    for path in made["files"]:
        out.line(("green", "wrote "), path)
    if arguments.example:  # most need inputs, events or an autostart, so a bare `spwn run` would mislead
        allowing = "" if made["allowed"] else " Before it can run, the project needs `spwn allow`."
        return out.line(f"The top of {made['files'][0]} says how to use it.{allowing}")
    command = f"spwn run {shlex.quote(made['name'])}{'' if made['allowed'] else ' --allow'}"
    return out.line("Run it with: ", ("bold", command))


def allow(server: Transport, arguments: Namespace) -> None:
    answer = server.request("PUT", "/allowed", on=True)
    workflows = server.request("GET", "/workflows")
    if arguments.json:
        return out.json({**answer, "permissions": {each["name"]: each["permissions"] for each in workflows}})
    out.line(("green", "Allowed "), answer["project"]["dir"])
    grants = "They can run commands, start agents and use your GitHub token, with your permissions."
    out.line(f"Its workflows, hooks and agent definitions may now run, later edits too.\n{grants}")
    if workflows:
        out.table(["workflow", "permissions"], ([("bold", each["name"]), _permissions(each)] for each in workflows))
    return out.line(
        "A workflow is held to the permissions that it declares, but a program that it starts is not."
        " `spwn doctor` says whether its agents will be confined."
    )


def disallow(server: Transport, arguments: Namespace) -> None:
    with StatusLine(err, "stopping its runs"):
        answer = server.request("PUT", "/allowed", on=False)
    if arguments.json:
        return out.json(answer)
    for reference in answer["stopped"]:
        out.line(reference, " ", status("stopped"))
    return out.line(("yellow", "Disallowed "), answer["project"]["dir"])


def listed(server: Transport, arguments: Namespace) -> None:
    with StatusLine(err, "reading the workflows"):
        workflows = server.request("GET", "/workflows")
    if arguments.json:
        out.json(workflows)
    elif not workflows:
        err.line("No workflows yet. Write one with `spwn new NAME`.")
    else:
        out.table(["workflow", "last run", "permissions", "about"], map(_row, workflows))
        if not workflows[0]["allowed"]:
            err.line(("yellow", "This project is not allowed yet. Read its workflows, then run `spwn allow`."))


def _permissions(workflow: dict[str, Any]) -> Piece:
    if workflow["error"] or workflow["permissions"] is None:
        return "yellow", "unknown: it does not load" if workflow["error"] else "everything"
    return "; ".join(workflow["permissions"]) or "none"


def _row(workflow: dict[str, Any]) -> list[Piece]:
    if workflow["error"]:
        return [("bold", workflow["name"]), status(workflow["status"]), "-", ("red", workflow["error"])]
    meta = workflow["meta"]
    inputs = [
        name + ("*" if declared.get("required") and "default" not in declared else "")
        for name, declared in meta.get("inputs", {}).items()
    ]
    traits = [f"inputs: {', '.join(inputs)}"] if inputs else []
    traits += ["keep-alive"] * meta.get("keepAlive", False) + ["autostart"] * workflow["autostart"]
    traits += ["global"] * workflow["file"].startswith("/")
    traits += ["exposed to ATP"] * meta.get("expose", False)
    traits += [f"events: {', '.join(meta['events'])}"] if meta.get("events") else []
    traits += [f"schedule: {meta['schedule']['cron']}"] if "schedule" in meta else []
    about = meta.get("description") or meta.get("name") or ""
    return [
        ("bold", workflow["name"]),
        status(workflow["status"]),
        _permissions(workflow),
        about + (f" ({'; '.join(traits)})" if traits else ""),
    ]


def state(server: Transport, arguments: Namespace) -> None:
    values = server.request("GET", "/state", workflow=arguments.name)
    if arguments.json:
        out.json(values)
    elif not values:
        err.line(f"{arguments.name} has no state.")
    else:
        out.table(
            ["key", "value"], ([("bold", key), json.dumps(each, ensure_ascii=False)] for key, each in values.items())
        )


def autostart(server: Transport, arguments: Namespace) -> None:
    settings = {"on": not arguments.off, "inputs": inputs_from(arguments.input), "branch": arguments.branch}
    answer = server.request("PUT", "/autostart", workflow=arguments.name, **settings)
    name = answer["workflow"]
    if arguments.json:
        return out.json(answer)
    if arguments.off:
        return out.line(f"{name} no longer starts with the server. A run that is live goes on until `spwn stop`.")
    if answer["run"]:
        out.line(f"{name} starts with the server, and is running as {answer['run']['ref']}.")
    else:
        at = answer["nextRunAt"]
        first = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at / 1000)) if at else "never"
        out.line(f"{name} runs on its schedule. Next: {first}")
    if answer["branch"]:
        return out.line(
            "It is pinned to the branch ", ("bold", answer["branch"]), ", and keeps this shell's variables."
        )
    return out.line("It keeps this shell's variables. No branch is checked out, so it runs whatever is on disk.")
