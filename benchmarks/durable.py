"""Steps and wakes beside DBOS on SQLite, wakes after a long history, and what parked runs cost."""

import itertools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import psutil

from benchmarks.harness import milliseconds, report, report_settings, scratch_project, side_by_side
from spwn import Client
from tests.support.project import ScratchProject, wait_until

STEPS, WAKES, HISTORY, PARKED = 2000, 15, 3000, 100_000
PAUSE_SECONDS = 0.02
EVENTS = {"events": {"go": {}, "wake": {}}, "starts": ["go"]}
WOKEN = "const { data } = await spwn.wait('w', { events: ['wake'] }); return Date.now() - data;"
TALLY = """let sum = 0;
for (let n = 0; ; n++) {
  const { data } = await spwn.wait(`event ${n}`);
  sum += await spwn.step(`step ${n}`, () => data.n);
  if (data.reads) spwn.state.get("anything");
}"""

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
    with scratch_project() as other:
        other("secret", "set", "KEY", input="a-secret-of-a-usual-length-0123456789")
        row, with_secret, together, peer = side_by_side(
            5,
            lambda: spwn.result(in_a_row),
            lambda: other.result(in_a_row, meta={"secrets": ["KEY"]}),
            lambda: spwn.result(at_once),
            lambda: on_dbos("steps", DBOS_FOR_STEPS),
        )
    report_settings("DBOS and spwn, on SQLite", {"journal_mode": "WAL", "synchronous": "FULL"})
    report_settings("DBOS, for steps", DBOS_FOR_STEPS)
    for what, ms in (("1,000 steps in a row", row), ("the same, with a secret set", with_secret)):
        rate = STEPS / ms * 1000
        report(
            what, 1e6 / rate, "ms", 1e6 / peer / 4, f"{rate:,.0f} a second, {rate / peer:.1f} times DBOS's {peer:,.0f}"
        )
    report("1,000 steps, 2,000 at once", together / STEPS * 1000, "ms")


def wakes(spwn: ScratchProject) -> None:
    spwn.main(WOKEN, meta=EVENTS)
    spwn.main(f"spwn.state.get('anything'); {WOKEN}", name="reader", meta=EVENTS)
    spwn("allow")
    client, numbers = Client(spwn.dir, home=spwn.home), itertools.count()

    def wake(workflow: str) -> float:
        client.emit(workflow, run_id := f"r{next(numbers)}", "go")
        run = client.get(workflow, run_id)
        run.wait()
        time.sleep(PAUSE_SECONDS)  # as DBOS pauses, so that both are woken from idle
        client.emit(workflow, run_id, "wake", time.time() * 1000 - 0.5)  # Date.now() rounds down
        return run.wait(final=True).result

    warm, cold, peer = side_by_side(
        5,
        lambda: statistics.median(wake("w") for _ in range(WAKES)),
        lambda: statistics.median(wake("reader") for _ in range(WAKES)),
        lambda: on_dbos("wake", DBOS_FOR_WAKES),
    )
    report_settings("DBOS, for wakes", DBOS_FOR_WAKES)
    beside = f"{peer / warm:.1f} times as quick as DBOS's {peer:.2f} ms; at its default, {on_dbos('wake', {}):,.0f} ms"
    report("from Client.emit to a parked run's next line", warm, "ms", peer / 3, beside)
    report("the same, when the wake is a replay", cold, "ms", 10)
    for waiting in (1, 100):
        tuned, default = (on_dbos(f"idle-{waiting}", settings) for settings in (DBOS_FOR_WAKES, {}))
        report(
            f"DBOS at idle, {waiting} waiting: share of a core", tuned, "%", beside=f"at its default: {default:.1f}%"
        )


def long_histories(spwn: ScratchProject) -> None:
    """Times a wake from the emit until the run has made a step and parked again."""

    def wake(run_id: str, *, reads: bool = False) -> None:
        client.emit("w", run_id, "go", {"n": 1, "reads": reads})
        assert client.get("w", run_id).wait().status == "parked"

    def wakes_of(run_id: str) -> Callable[[], float]:
        return lambda: milliseconds(lambda: wake(run_id))

    spwn.main(TALLY, meta=EVENTS)
    spwn("allow")
    client = Client(spwn.dir, home=spwn.home)
    for run_id, events in (("long", HISTORY), ("tenth", HISTORY // 10), ("new", 1)):
        for _ in range(events):
            wake(run_id)
    long, new = side_by_side(WAKES, wakes_of("long"), wakes_of("new"))
    report(
        f"a wake after {HISTORY:,} events", long, "ms", 2 * new, f"{long / new:.1f} times a run's first, {new:.1f} ms"
    )
    wake("long", reads=True), wake("tenth", reads=True)
    long, tenth = side_by_side(WAKES, wakes_of("long"), wakes_of("tenth"))
    report("the same, as a replay", long, "ms", 11 * tenth, f"{long / tenth:.1f} times that after a tenth as many")


def parked_runs(spwn: ScratchProject) -> None:
    def park(first: int, count: int) -> psutil.Process:
        for start in range(first, first + count, 1000):
            until = min(start + 1000, first + count)
            spwn.result(f"for (let n = {start}; n < {until}; n++) await spwn.emit('w', `r${{n}}`, 'go')", name="sender")
        wait_until(lambda: not spwn.json("status")["runs"])
        time.sleep(1)
        return spwn.server()

    def start() -> float:
        spwn("shutdown")
        return milliseconds(lambda: spwn("inbox"))

    spwn.main("await spwn.wait('w', { events: ['wake'], timeoutMs: 1e9 })", meta=EVENTS)
    park(0, 1)
    (before,) = side_by_side(7, start)
    server = park(1, 1)
    threads, memory = server.num_threads(), server.memory_info().rss
    server = park(2, PARKED)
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


MEASURES = [steps, wakes, long_histories, parked_runs]
