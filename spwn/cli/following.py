"""This module follows a run until it ends, for `run`, `resume`, `logs -f` and `packet run`."""

import signal
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

from spwn.cli.status_line import StatusLine
from spwn.cli.terminal import Output, Piece, duration, err, out, report, status
from spwn.client.transport import Transport, segment

Json = dict[str, Any]

_EXIT_CODES = {"finished": 0, "parked": 0, "stopped": 130}
_LEVEL_STYLES = {"debug": "dim", "hook": "dim", "warn": "yellow", "error": "red"}


def launch(
    server: Transport, arguments: Namespace, path: str, given: Json, until: str, show: Callable[[Any], None] = out.value
) -> int:
    """Starts a run by posting `given` to `path`, follows it unless `--detach` is given, and returns the exit code.

    `until` is `rest` or `final`, and says how far to follow the run. `show` prints its result.
    """
    if arguments.detach:
        with StatusLine(err, "starting"):
            started = server.request("POST", path, **given)
        report(arguments, started, started["ref"])
        return 0
    events = _stopping_on_signal(server, server.stream("POST", path, **given, follow=until, waits=err.is_terminal))
    ended = follow(server, events, err, lambda line: log_line(err, line, dated=False))
    if arguments.json:
        out.json(ended)
    elif ended["result"] is not None and ended["status"] in ("finished", "failed"):
        show(ended["result"])
    if err.is_terminal:
        facts = " · ".join(filter(None, [ended["ref"], took(ended), cost(ended)]))
        err.line(status(ended["status"]), " ", ("dim", facts))
    has_timed_out = "timeoutMs" in given and (ended["status"], ended["code"]) == ("stopped", "timeout")
    return 1 if has_timed_out else _EXIT_CODES.get(ended["status"], 1)


def _stopping_on_signal(server: Transport, events: Iterator[Json]) -> Iterator[Json]:
    """Passes `events` on, and has Ctrl-C or SIGTERM stop the run, even one that has yet to start.

    A second signal leaves without waiting. `timeout` sends SIGTERM twice, so a second SIGTERM counts only after the
    server has been asked to stop the run.
    """
    reference, wanted = None, False

    def stop_it(*_: object) -> None:
        nonlocal wanted
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        wanted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if reference:
            server.request("POST", f"/runs/{segment(reference)}/stop")
            signal.signal(signal.SIGTERM, signal.default_int_handler)

    signal.signal(signal.SIGINT, stop_it)
    signal.signal(signal.SIGTERM, stop_it)
    for event in events:
        if "run" in event:
            reference = event["run"]["ref"]
            if wanted:
                stop_it()
        yield event


def follow(server: Transport, events: Iterator[Json], output: Output, show: Callable[[Json], str]) -> Json:
    """Prints a run's log as `show` formats it, says what the run waits for, and returns the run as it ended."""
    with StatusLine(err, "starting") as live:
        for event in events:
            if "log" in event:
                live.write(output, show(event["log"]))
            elif "ended" in event:
                ended: Json = event["ended"]
                return ended
            elif "event" not in event:
                live.show(f"waiting for {event['waiting']}" if event.get("waiting") else "running")
    raise server.gone()


def log_line(output: Output, line: Json, *, dated: bool) -> str:
    """Formats a log line for `output`. In a pipe it has a timestamp only if it is `dated`."""
    level, moment = line["level"], time.localtime(line["at"] / 1000)
    if output.is_terminal:
        stamp = time.strftime("%b %d %H:%M:%S " if dated else "%H:%M:%S ", moment)
        head: list[Piece] = [("dim", stamp)]
    else:
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S ", moment) if dated else ""
        head = [stamp]
    text = ("" if level == "info" else f"{level}: ") + line["msg"].replace("\n", "\n" + " " * len(stamp))
    return output.paint(*head, (_LEVEL_STYLES.get(level, ""), text)) + "\n"


def took(run: Json) -> str:
    """Returns how long a run took, or has taken so far."""
    return duration(((run["endedAt"] or time.time() * 1000) - run["startedAt"]) / 1000)


def cost(run: Json) -> str:
    """Returns a run's tokens and dollars as text, without any figure that was not reported."""
    tokens, usd = run["usage"]["tokens"], run["usage"]["usd"]
    parts = (None if tokens is None else f"{tokens:,} tokens", None if usd is None else f"${usd:.2f}")
    return ", ".join(filter(None, parts))
