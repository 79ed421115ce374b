"""The commands that start, stop and inspect runs: `run`, `resume`, `stop`, `runs` and `logs`."""

import contextlib
import json
from argparse import Namespace

from spwn.cli.following import Json, cost, follow, launch, log_line, took
from spwn.cli.status_line import StatusLine
from spwn.cli.terminal import Piece, ago, duration, err, out, status
from spwn.client.transport import Transport, segment
from spwn.core import limits
from spwn.core.errors import SpwnError

_SHOWN_ON_A_TERMINAL = 30
_STEPS_SHOWN = 4


def run(server: Transport, arguments: Namespace) -> int:
    start = {"workflow": arguments.name, "inputs": inputs_from(arguments.input), "id": arguments.id}
    terms = {"once": arguments.once, "noInput": arguments.no_input, "timeoutMs": _milliseconds(arguments.timeout)}
    try:
        if arguments.allow:
            server.request("PUT", "/allowed", on=True)
        return launch(server, arguments, "/runs", start | {key: each for key, each in terms.items() if each}, "final")
    finally:
        if arguments.once:
            _release(server)


def resume(server: Transport, arguments: Namespace) -> int:
    if arguments.all:
        return _resume_all(server, arguments)
    if arguments.stopped:
        raise SpwnError("invalid", "--stopped goes with --all: one stopped run is resumed without it")
    given = {"from": arguments.step}
    return launch(server, arguments, f"/runs/{segment(arguments.run)}/resume", given, "rest")


def stop(server: Transport, arguments: Namespace) -> None:
    with StatusLine(err, "stopping"):
        stopped = server.request(
            "POST", f"/runs/{segment(arguments.run)}/stop", **{"all": True} if arguments.all else {}
        )
    if arguments.json:
        return out.json(stopped)
    for each in stopped if arguments.all else [stopped]:
        out.line(each["ref"], " " if each["status"] == "stopped" else " had ended already: ", status(each["status"]))
    return None if stopped else err.line(f"{arguments.run} has no open run.")


def listed(server: Transport, arguments: Namespace) -> None:
    is_read_by_a_person = out.is_terminal and not arguments.json
    limit = _SHOWN_ON_A_TERMINAL if arguments.limit is None and is_read_by_a_person else arguments.limit
    runs = server.request("GET", "/runs", workflow=arguments.name, limit=limit)
    if limit is None and len(runs) == limits.RUNS_LISTED:
        err.line(f"These are the newest {len(runs):,} runs. --limit gives more.")
    if arguments.json:
        out.json(runs)
    elif not runs:
        err.line("No runs yet. Start one with `spwn run NAME`.")
    else:
        rows = [
            [("bold", each["ref"]), status(each["status"]), ago(each["startedAt"]), took(each), cost(each), _note(each)]
            for each in runs
        ]
        out.table(["run", "status", "started", "took", "usage", ""], rows)


def logs(server: Transport, arguments: Namespace) -> None:
    path = f"/runs/{segment(arguments.run)}/log"

    def show(line: Json) -> str:
        return f"{json.dumps(line)}\n" if arguments.json else log_line(out, line, dated=True)

    if arguments.follow:
        follow(server, server.stream("GET", path, follow="final", waits=err.is_terminal), out, show)
    elif arguments.json:
        out.json(server.request("GET", path))
    else:
        out.write("".join(map(show, server.request("GET", path))))


def inputs_from(pairs: list[str]) -> dict[str, str | list[str]]:
    """Reads the `-i` options. A key that is repeated gives a list."""
    inputs: dict[str, list[str]] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise SpwnError("invalid", f"an input is given as -i KEY=VALUE, and '{pair}' has no =")
        inputs.setdefault(key.strip(), []).append(value)
    return {key: values if len(values) > 1 else values[0] for key, values in inputs.items()}


def _milliseconds(seconds: str | None) -> float | None:
    if seconds is None:
        return None
    with contextlib.suppress(ValueError):
        if 0 < float(seconds) < 1e9:
            return float(seconds) * 1000
    raise SpwnError("invalid", f"--timeout takes a number of seconds above 0, such as 600, and not '{seconds}'")


def _release(server: Transport) -> None:
    """Asks the server to exit unless it has other work.

    A failure is ignored, so that it cannot hide the run's result.
    """
    with contextlib.suppress(SpwnError):
        if server.is_up() and (pid := server.request("POST", "/release")["pid"]):
            server.wait_until_gone(pid)


def _resume_all(server: Transport, arguments: Namespace) -> int:
    with StatusLine(err, "resuming"):
        given = {"all": True, "stopped": arguments.stopped, "from": arguments.step}
        resumed = server.request("POST", f"/runs/{segment(arguments.run)}/resume", **given)
    if arguments.json:
        out.json(resumed)
        return 0
    for each in resumed:
        out.line(each["ref"], " resumed")
    if not resumed:
        err.line(f"No run of {arguments.run} waits to be resumed.")
    if not arguments.stopped and server.request("GET", "/runs", workflow=arguments.run, status="stopped", limit=1):
        err.line(("dim", "Runs that were stopped one by one, or before a newer run began, need --stopped as well."))
    return 0


def _note(run: Json) -> Piece:
    steps = [f"{step['name']} {duration((step['endedAt'] - step['startedAt']) / 1000)}" for step in run["steps"]]
    notes = [
        run.get("parent") and f"called by {run['parent']}",
        run["waitingFor"] and f"waits for {run['waitingFor']}",
        (run["error"] or "").partition("\n")[0][:100],
        run["restarts"] and f"restarts: {run['restarts']}",
        steps and f"steps: {'..., ' * (len(steps) > _STEPS_SHOWN)}{', '.join(steps[-_STEPS_SHOWN:])}",
    ]
    return "dim", "; ".join(str(note) for note in notes if note)
