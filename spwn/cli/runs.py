"""`run`, `resume`, `stop`, `runs` and `logs`."""

import json
import signal
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

from spwn.cli.live import LiveLine
from spwn.cli.terminal import Output, Piece, ago, err, out, span, status
from spwn.client.transport import Transport, segment
from spwn.errors import SpwnError

Json = dict[str, Any]

_EXIT_CODES = {"finished": 0, "parked": 0, "stopped": 130}
_LEVEL_STYLES = {"debug": "dim", "hook": "dim", "warn": "yellow", "error": "red"}
_SHOWN_ON_A_TERMINAL = 30
_STEPS_SHOWN = 4


def run(server: Transport, arguments: Namespace) -> int:
    start = {"workflow": arguments.name, "inputs": _inputs(arguments.input), "id": arguments.id}
    if arguments.allow:
        server.request("PUT", "/allowed", on=True)
    return launch(server, arguments, "/runs", start, "final")


def resume(server: Transport, arguments: Namespace) -> int:
    return launch(server, arguments, f"/runs/{segment(arguments.run)}/resume", {"from": arguments.step}, "rest")


def launch(
    server: Transport, arguments: Namespace, path: str, given: Json, until: str, show: Callable[[Any], None] = out.value
) -> int:
    if arguments.detach:
        started = server.request("POST", path, **given)
        out.json(started) if arguments.json else out.line(started["ref"])
        return 0
    events = _stopping_on_ctrl_c(server, server.stream("POST", path, **given, follow=until, waits=err.is_terminal))
    ended = _follow(server, events, err, lambda line: _log_line(err, line, dated=False))
    if arguments.json:
        out.json(ended)
    elif ended["result"] is not None and ended["status"] in ("finished", "failed"):
        show(ended["result"])
    if err.is_terminal:
        err.line(
            status(ended["status"]),
            ("dim", f" {ended['ref']} · {' · '.join(filter(None, [_took(ended), _cost(ended)]))}"),
        )
    return _EXIT_CODES.get(ended["status"], 1)


def stop(server: Transport, arguments: Namespace) -> None:
    with LiveLine(err, "stopping"):
        stopped = server.request("POST", f"/runs/{segment(arguments.run)}/stop")
    out.json(stopped) if arguments.json else out.line(stopped["ref"], " ", status(stopped["status"]))


def listed(server: Transport, arguments: Namespace) -> None:
    limit = (
        _SHOWN_ON_A_TERMINAL if arguments.limit is None and out.is_terminal and not arguments.json else arguments.limit
    )
    runs = server.request("GET", "/runs", workflow=arguments.name, limit=limit)
    if arguments.json:
        out.json(runs)
    elif not runs:
        err.line("No runs yet. Start one with `spwn run NAME`.")
    else:
        rows = [
            [
                ("bold", each["ref"]),
                status(each["status"]),
                ago(each["startedAt"]),
                _took(each),
                _cost(each),
                _note(each),
            ]
            for each in runs
        ]
        out.table(["run", "status", "started", "took", "usage", ""], rows)


def logs(server: Transport, arguments: Namespace) -> None:
    path = f"/runs/{segment(arguments.run)}/log"

    def show(line: Json) -> str:
        return f"{json.dumps(line)}\n" if arguments.json else _log_line(out, line, dated=True)

    if arguments.follow:
        _follow(server, server.stream("GET", path, follow="final", waits=err.is_terminal), out, show)
    elif arguments.json:
        out.json(server.request("GET", path))
    else:
        out.write("".join(map(show, server.request("GET", path))))


def _inputs(pairs: list[str]) -> dict[str, str]:
    inputs: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise SpwnError("invalid", f"an input is given as -i KEY=VALUE, and '{pair}' has no =")
        if inputs.setdefault(key.strip(), value) != value:
            raise SpwnError("invalid", f"the input '{key}' is given twice")
    return inputs


def _stopping_on_ctrl_c(server: Transport, events: Iterator[Json]) -> Iterator[Json]:
    """The first Ctrl-C stops the run, even one that has yet to start. A second one leaves without waiting."""
    reference, wanted = None, False

    def stop_it(*_: object) -> None:
        nonlocal wanted
        wanted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if reference:
            server.request("POST", f"/runs/{segment(reference)}/stop")

    signal.signal(signal.SIGINT, stop_it)
    for event in events:
        if "run" in event:
            reference = event["run"]["ref"]
            if wanted:
                stop_it()
        yield event


def _follow(server: Transport, events: Iterator[Json], output: Output, show: Callable[[Json], str]) -> Json:
    """Gives the run as it ended."""
    with LiveLine(err, "starting") as live:
        for event in events:
            if "log" in event:
                live.write(output, show(event["log"]))
            elif "ended" in event:
                ended: Json = event["ended"]
                return ended
            elif "event" not in event:
                live.show(f"waiting for {event['waiting']}" if event.get("waiting") else "running")
    raise server.gone()


def _log_line(output: Output, line: Json, *, dated: bool) -> str:
    level, moment = line["level"], time.localtime(line["at"] / 1000)
    if output.is_terminal:
        stamp = time.strftime("%b %d %H:%M:%S " if dated else "%H:%M:%S ", moment)
        head: list[Piece] = [("dim", stamp)]
    else:
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S ", moment) if dated else ""
        head = [stamp]
    text = ("" if level == "info" else f"{level}: ") + line["msg"].replace("\n", "\n" + " " * len(stamp))
    return output.paint(*head, (_LEVEL_STYLES.get(level, ""), text)) + "\n"


def _took(run: Json) -> str:
    return span(((run["endedAt"] or time.time() * 1000) - run["startedAt"]) / 1000)


def _cost(run: Json) -> str:
    tokens, usd = run["usage"]["tokens"], run["usage"]["usd"]
    parts = (None if tokens is None else f"{tokens:,} tokens", None if usd is None else f"${usd:.2f}")
    return ", ".join(filter(None, parts))


def _note(run: Json) -> Piece:
    steps = [f"{step['name']} {span((step['endedAt'] - step['startedAt']) / 1000)}" for step in run["steps"]]
    notes = [
        run["waitingFor"] and f"waits for {run['waitingFor']}",
        (run["error"] or "").partition("\n")[0][:100],
        run["restarts"] and f"restarts: {run['restarts']}",
        steps and f"steps: {'..., ' * (len(steps) > _STEPS_SHOWN)}{', '.join(steps[-_STEPS_SHOWN:])}",
    ]
    return "dim", "; ".join(str(note) for note in notes if note)
