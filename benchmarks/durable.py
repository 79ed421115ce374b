"""Steps and wakes beside DBOS on SQLite, and what parked runs cost."""

import itertools
import json
import statistics
import subprocess
import sys
import time

import psutil

from benchmarks.harness import milliseconds, report, report_settings, side_by_side
from spwn import Client
from tests.support.project import ScratchProject, wait_until

STEPS, WAKES, PARKED = 2000, 15, 10_000
PAUSE_SECONDS = 0.02
EVENTS = {"events": {"go": {}, "wake": {}}, "starts": ["go"]}
WOKEN = "const { data } = await spwn.wait('w', { events: ['wake'] }); return Date.now() - data;"

# These are the fastest settings found for each measure. On SQLite, DBOS learns of a message only by polling, and 1 ms
# is the shortest interval that it allows. That polling slows its steps, so they are measured at the default interval.
DBOS_ENGINE = {"pool_pre_ping": False, "pool_reset_on_return": None}
DBOS_FOR_STEPS = {"db_engine_kwargs": {**DBOS_ENGINE, "pool_use_lifo": True}}
DBOS_FOR_WAKES = {
    "notification_listener_polling_interval_sec": 0.001,
    "sys_db_pool_size": 1,
    "db_engine_kwargs": DBOS_ENGINE,
}


def on_dbos(measure: str, settings: dict[str, object]) -> float:
    """Takes one measurement in a new process, so that DBOS never polls while spwn is being measured."""
    command = [sys.executable, "-m", "benchmarks.dbos_peer", measure, json.dumps(settings)]
    return float(subprocess.check_output(command).splitlines()[-1])


def steps(spwn: ScratchProject) -> None:
    timed = "const at = performance.now(); %s; return performance.now() - at;"
    in_a_row = timed % f"for (let n = 0; n < {STEPS}; n++) await spwn.step(`s${{n}}`, () => n)"
    at_once = timed % f"await Promise.all(Array.from({{ length: {STEPS} }}, (_, n) => spwn.step(`s${{n}}`, () => n)))"
    row, together, peer = side_by_side(
        3, lambda: spwn.result(in_a_row), lambda: spwn.result(at_once), lambda: on_dbos("steps", DBOS_FOR_STEPS)
    )
    report_settings("DBOS and spwn, on SQLite", {"journal_mode": "WAL", "synchronous": "FULL"})
    report_settings("DBOS, for steps", DBOS_FOR_STEPS)
    beside = f"{STEPS / row * 1000:,.0f} a second; DBOS {peer:,.0f}"
    report("1,000 steps in a row", row / STEPS * 1000, "ms", 1e6 / peer / 4, beside)
    report("1,000 steps at once", together / STEPS * 1000, "ms")


def wakes(spwn: ScratchProject) -> None:
    spwn.main(WOKEN, meta=EVENTS)
    spwn("allow")
    client, numbers = Client(spwn.dir, home=spwn.home), itertools.count()

    def wake() -> float:
        client.emit("w", run_id := f"r{next(numbers)}", "go")
        run = client.get("w", run_id)
        run.wait()
        time.sleep(PAUSE_SECONDS)  # as DBOS pauses, so that both are woken from idle
        client.emit("w", run_id, "wake", time.time() * 1000 - 0.5)  # Date.now() rounds down
        return run.wait(final=True).result

    ours, peer = side_by_side(
        3, lambda: statistics.median(wake() for _ in range(WAKES)), lambda: on_dbos("wake", DBOS_FOR_WAKES)
    )
    report_settings("DBOS, for wakes", DBOS_FOR_WAKES)
    beside = f"DBOS {peer:.2f} ms; at its default of a poll a second, {on_dbos('wake', {}):,.0f} ms"
    report("from Client.emit to a parked run's next line", ours, "ms", 10, beside)
    for waiting in (1, 100):
        tuned, default = (on_dbos(f"idle-{waiting}", settings) for settings in (DBOS_FOR_WAKES, {}))
        report(
            f"DBOS at idle, {waiting} waiting: share of a core", tuned, "%", beside=f"at its default: {default:.1f}%"
        )


def parked_runs(spwn: ScratchProject) -> None:
    def park(first: int, count: int) -> psutil.Process:
        spwn.result(
            f"for (let n = {first}; n < {first + count}; n++) await spwn.emit('w', `r${{n}}`, 'go')", name="sender"
        )
        wait_until(lambda: not spwn.json("status")["runs"])
        time.sleep(1)
        return spwn.server()

    def start() -> float:
        spwn("shutdown")
        return milliseconds(lambda: spwn("inbox"))

    spwn.main("await spwn.wait('w', { events: ['wake'], timeoutMs: 1e9 })", meta=EVENTS)
    park(0, 1)
    (before,) = side_by_side(7, start)
    server = park(1, 200)
    threads, memory = server.num_threads(), server.memory_info().rss
    server = park(201, PARKED)
    report(f"{PARKED:,} parked runs: threads added", max(server.num_threads() - threads, 0), "", 0)
    report(f"{PARKED:,} parked runs: memory added", (server.memory_info().rss - memory) / 1e6, "MB", 20)
    report(f"{PARKED:,} parked runs: share of a core, over 10 s", server.cpu_percent(10), "%", 1)
    report(
        f"{PARKED:,} parked runs: spwn runs --json, the newest 1,000",
        milliseconds(lambda: spwn("runs", "--json")),
        "ms",
    )
    report(
        f"{PARKED:,} parked runs: a server's start",
        side_by_side(7, start)[0],
        "ms",
        before * 1.1,
        f"with one {before:.0f} ms",
    )


MEASURES = [steps, wakes, parked_runs]
