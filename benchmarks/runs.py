"""What live runs cost, and how fast they stop."""

import time

from benchmarks.harness import milliseconds, report
from tests.support.project import ScratchProject

SLEEPERS = 500


def sleeping_runs(spwn: ScratchProject) -> None:
    spwn.start("await spwn.sleep(1e9)", name="first")
    server = spwn.server()
    time.sleep(1)
    before = server.memory_info().rss
    for n in range(SLEEPERS):
        spwn.main("while (!spwn.stopping) await spwn.sleep(60_000);", name=f"w{n}")
    for n in range(SLEEPERS):
        spwn("run", f"w{n}", "--detach")
    time.sleep(1)
    report(f"{SLEEPERS} sleeping runs: memory of each", (server.memory_info().rss - before) / SLEEPERS / 1e6, "MB", 0.5)
    report(f"{SLEEPERS} sleeping runs: share of a core, over 60 s", server.cpu_percent(60), "%", 1)


def stopping(spwn: ScratchProject) -> None:
    loops = {
        "for (;;) {}": "a busy loop",
        "for (;;) try { new Promise(() => { for (;;) {} }); } catch {}": "a loop that resists",
    }
    for loop, name in loops.items():
        times = []
        for _ in range(10):
            spwn.start(f"spwn.log('up'); {loop}", until="up")
            times.append(milliseconds(lambda: spwn("stop", "w")))
        report(f"spwn stop of {name}, the worst of 10", max(times), "ms", 100)


MEASURES = [sleeping_runs, stopping]
