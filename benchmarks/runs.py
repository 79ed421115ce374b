"""What live runs cost, how fast they stop, and the calls that workflows make most."""

import time

import psutil

from benchmarks.harness import milliseconds, report
from tests.support.project import ScratchProject

SLEEPERS = 500

CALLS = {
    "100,000 log lines": "for (let n = 0; n < 1e5; n++) spwn.log('line', n);",
    "10,000 state.set, each on disk": "for (let n = 0; n < 1e4; n++) spwn.state.set(`key ${n}`, { n });",
    "10,000 state.get": "for (let n = 0; n < 1e4; n++) spwn.state.get(`key ${n}`);",
    "1,000 commands at once": "await Promise.all(Array.from({ length: 1000 }, () => spwn.exec('true')));",
    "30 MB of a command's output": "await spwn.sh('yes | head -c 30000000');",
}


def sleeping_runs(spwn: ScratchProject) -> None:
    spwn.start("await spwn.sleep(1e9)", name="first")
    server = psutil.Process(spwn.json("status")["pid"])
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


def calls(spwn: ScratchProject) -> None:
    for name, body in CALLS.items():
        spwn.main(body)
        spwn("allow")
        report(f"spwn run: {name}", milliseconds(lambda: spwn("run", "w")), "ms")


MEASURES = [sleeping_runs, stopping, calls]
