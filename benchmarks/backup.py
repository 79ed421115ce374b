"""The longest that a stepping run is held up while a large home is backed up, and how long that takes."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import milliseconds, report, scratch_project
from tests.support.project import ScratchProject

SESSIONS, FILES, RUNS = 20, 500, 10
FILL_THE_STORE = """
    for (let n = 0; n < 2000; n++) {
      await spwn.step(`s${n}`, () => Array.from({ length: 600 }, () => Math.random().toString(36)).join());
    }
"""
STEP_UNTIL_TOLD = """
    let longest = 0, steps = 0, done = false;
    spwn.wait("done").then(() => (done = true));
    spwn.log("stepping");
    for (let last = performance.now(); !done; last = performance.now()) {
      await spwn.step(`s${steps++}`, () => steps);
      await spwn.fs.exists("README.md"); // which goes through the server's loop, as a step does not
      longest = Math.max(longest, performance.now() - last);
    }
    return longest;
"""


def backup(spwn: ScratchProject) -> None:
    spwn.main(FILL_THE_STORE, name="filler")
    for _ in range(RUNS):
        spwn("run", "filler", "--allow")
    made = spwn.result(f"return Promise.all(Array.from({{ length: {SESSIONS} }}, () => spwn.sessions.create()));")
    for folder in (Path(session["cwd"]) for session in made):
        (folder / "large").write_bytes(os.urandom(10 << 20))
        for number in range(FILES):
            (folder / f"file-{number}").write_text(os.urandom(1000).hex())
    os.sync()
    file, taken = spwn.scratch / "backup", list[float]()
    stall = _longest_step(spwn, lambda: taken.append(milliseconds(lambda: spwn("backup", str(file)))))
    usual = _longest_step(spwn, lambda: time.sleep(taken[0] / 1000))
    home = f"a store of {(spwn.home / 'spwn.db').stat().st_size >> 20} MB, {SESSIONS * FILES:,} uncommitted files"
    report("a backup", taken[0] / 1000, "s", beside=f"{file.stat().st_size >> 20} MB, from {home}")
    report("the longest step and call meanwhile", stall, "ms", 100, f"{usual:.0f} ms with no backup")


def _longest_step(spwn: ScratchProject, meanwhile: Callable[[], object]) -> float:
    run = spwn.start(STEP_UNTIL_TOLD, name="stepper", until="stepping")
    meanwhile()
    spwn("emit", "stepper", run["id"], "done")
    return float(spwn.wait_for_end("stepper")["result"])


MEASURES = [backup]

if __name__ == "__main__":
    with scratch_project() as project:
        backup(project)
