"""Steps and wakes beside DBOS on SQLite, and what parked runs cost."""

import json
import statistics
import subprocess
import sys
import time

import psutil

from benchmarks.harness import milliseconds, report, side_by_side
from spwn import Client
from tests.support.project import ScratchProject, wait_until

STEPS, PARKED = 2000, 10_000
EVENTS = {"events": {"go": {}, "wake": {}}, "starts": ["go"]}
WOKEN = "const { data } = await spwn.wait('w', { events: ['wake'] }); return Date.now() - data;"


def steps_and_wakes(spwn: ScratchProject) -> None:
    peer = json.loads(
        subprocess.check_output([sys.executable, "-m", "benchmarks.dbos_peer", spwn.scratch]).splitlines()[-1]
    )
    timed = "const at = performance.now(); %s; return performance.now() - at;"
    in_a_row = timed % f"for (let n = 0; n < {STEPS}; n++) await spwn.step(`s${{n}}`, () => n)"
    at_once = timed % f"await Promise.all(Array.from({{ length: {STEPS} }}, (_, n) => spwn.step(`s${{n}}`, () => n)))"
    row, together = side_by_side(3, lambda: spwn.result(in_a_row), lambda: spwn.result(at_once))
    beside = f"{STEPS / row * 1000:,.0f} a second; DBOS {peer['steps']:,.0f}"
    report("1,000 steps in a row", row / STEPS * 1000, "ms", 1e6 / peer["steps"] / 4, beside)
    report("1,000 steps at once", together / STEPS * 1000, "ms")

    spwn.main(WOKEN, meta=EVENTS)
    client, times = Client(spwn.dir, home=spwn.home), []
    for n in range(50):
        client.emit("w", f"r{n}", "go")
        run = client.get("w", f"r{n}")
        run.wait()
        client.emit("w", run.id, "wake", time.time() * 1000 - 0.5)  # Date.now() rounds down
        times.append(run.wait(final=True).result)
    report(
        "from Client.emit to a parked run's next line",
        statistics.median(times),
        "ms",
        10,
        f"DBOS {peer['wake']:,.0f} ms",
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
    report(f"{PARKED:,} parked runs: spwn runs --json", milliseconds(lambda: spwn("runs", "--json")), "ms")
    report(
        f"{PARKED:,} parked runs: a server's start",
        side_by_side(7, start)[0],
        "ms",
        before * 1.1,
        f"with one {before:.0f} ms",
    )


MEASURES = [steps_and_wakes, parked_runs]
