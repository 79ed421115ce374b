"""Runs the soak, and exits with 1 if anything was lost, paid for twice or not notified, or has piled up.

The time is cut into nine parts. After each, the work settles and is audited, `spwn gc` runs, and the gauges are read.
The server is killed only in the first three, so that a leak has time to show: the gauges after the last part are
compared with those after the fourth.
"""

import argparse
import contextlib
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.support.project import PATH_WITH_SPWN, ScratchProject, wait_until
from tests.support.soak.audit import Audit
from tests.support.soak.faults import Faults
from tests.support.soak.gauges import growth, lasting_processes, read_gauges
from tests.support.soak.outside import Outside
from tests.support.soak.person import Person

PARTS, PARTS_WITH_KILLS = 9, 3
PATIENCE_SECONDS = 600
IDLE_WORKERS_SECONDS = 120


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.support.soak", description=__doc__)
    parser.add_argument("minutes", type=float, nargs="?", default=21, help="of work; the rests add about six")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--disk", help="a small file system to work in and to fill, in place of a limit on file sizes")
    parser.add_argument("--one-server", action="store_true", help="never kill the server")
    given = parser.parse_args()
    if not shutil.which("bwrap"):
        parser.error("its sessions are confined, so install bubblewrap first")
    return given


def work_until(end, person, faults, chance, *, with_kills):
    weights = {faults.fill_the_disk: 10, faults.kill_an_agent: 4, faults.collect_garbage: 1}
    weights[faults.kill_the_server] = 6 if with_kills else 0
    person.start_jobs(4)
    while time.monotonic() < end:
        person.work()
        if chance.random() < 0.01:
            person.start_jobs(chance.randint(1, 6))
        if chance.random() < 0.06:
            chance.choices(list(weights), list(weights.values()))[0]()


def soak(spwn, outside, given):
    """Gives what is wrong at the end. A failed audit raises at once, while the store still has the evidence."""
    person, chance = Person(spwn, outside, patience=PATIENCE_SECONDS, pause=0.25), random.Random(given.seed)
    faults = Faults(person, chance, given.disk)
    audit, readings, started = Audit(person, faults), [], time.monotonic()
    person.install()
    for part in range(1, PARTS + 1):
        with_kills = part <= PARTS_WITH_KILLS and not given.one_server
        work_until(time.monotonic() + given.minutes * 60 / PARTS, person, faults, chance, with_kills=with_kills)
        person.settle()
        audit.check()
        with contextlib.suppress(AssertionError):  # the gauges count what is left
            wait_until(lambda: time.sleep(1) or not lasting_processes(spwn), IDLE_WORKERS_SECONDS)
        person.free_the_disk()
        readings.append(read_gauges(spwn))
        minutes = (time.monotonic() - started) / 60
        print(f"{minutes:4.1f} min: {person.events} events, {person.jobs} jobs, {readings[-1]}", flush=True)
    print(f"Work: {dict(person.chores) | dict(audit.figures)}\nFaults: {dict(faults.counts + outside.failures)}")
    wrong = growth(readings[PARTS_WITH_KILLS], readings[-1])
    wrong += [f"a process is left: {command}" for command in lasting_processes(spwn)]
    if audit.figures["moves of the base"] >= person.jobs:
        wrong.append("the merge queue never landed a batch")
    return wrong


def main():
    given = parse_arguments()
    scratch = Path(tempfile.mkdtemp(dir=given.disk))
    print(f"In {scratch}, which is kept if this fails.", flush=True)
    spwn = ScratchProject(scratch, PATH_WITH_SPWN, scratch / "cache")
    with Outside(given.seed) as outside, contextlib.closing(spwn):  # which fails on a traceback in the server's log
        if wrong := soak(spwn, outside, given):
            sys.exit("\n".join(wrong))
    print("Nothing was lost or paid for twice, each inbox item was notified, and nothing has piled up.")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
