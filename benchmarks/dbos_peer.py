"""This program takes one measurement of DBOS, in a process of its own, and prints the number.

    python -m benchmarks.dbos_peer MEASURE SETTINGS

MEASURE is a key of `MEASURES`, and SETTINGS is JSON to add to DBOS's configuration. The store is SQLite, made as
durable as spwn's.
"""

import json
import sqlite3
import statistics
import sys
import tempfile
import time
from functools import partial

from dbos import DBOS
from sqlalchemy import Engine, event

from benchmarks.durable import PAUSE_SECONDS, STEPS, WAKES

IDLE_SECONDS = 3


@event.listens_for(Engine, "connect")
def as_durable_as_spwn(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")


@DBOS.step()
def step(n: int) -> int:
    return n


@DBOS.workflow()
def timed_steps(count: int) -> float:
    started = time.perf_counter()
    for n in range(count):
        step(n)
    return count / (time.perf_counter() - started)


@DBOS.workflow()
def timed_wait() -> float:
    sent = DBOS.recv()
    return (time.time() - sent) * 1000


def steps_a_second(_: float) -> float:
    timed_steps(STEPS // 10)  # a warm-up
    return timed_steps(STEPS)


def wake_ms(polling_seconds: float) -> float:
    """Returns the median time from a send to the waiting workflow's next line.

    The sends are spread evenly over the polling interval, since a fixed pause would always meet the same part of it.
    """

    def wake(phase: float) -> float:
        handle = DBOS.start_workflow(timed_wait)
        time.sleep(PAUSE_SECONDS + phase * polling_seconds)
        DBOS.send(handle.workflow_id, time.time())
        return handle.get_result()

    wake(0)  # a warm-up
    return statistics.median(wake(n / WAKES) for n in range(WAKES))


def idle_percent(waiting: int, _: float) -> float:
    """Returns the percentage of a core that the process uses while `waiting` workflows wait for a message."""
    handles = [DBOS.start_workflow(timed_wait) for _ in range(waiting)]
    time.sleep(1)
    before = time.process_time()
    time.sleep(IDLE_SECONDS)
    used = time.process_time() - before
    for handle in handles:
        DBOS.send(handle.workflow_id, time.time())
    for handle in handles:
        handle.get_result()
    return used / IDLE_SECONDS * 100


MEASURES = {
    "steps": steps_a_second,
    "wake": wake_ms,
    "idle-1": partial(idle_percent, 1),
    "idle-100": partial(idle_percent, 100),
}

if __name__ == "__main__":
    measure, settings = MEASURES[sys.argv[1]], json.loads(sys.argv[2])
    with tempfile.TemporaryDirectory() as folder:
        DBOS(config={"name": "peer", "system_database_url": f"sqlite:///{folder}/db", "log_level": "ERROR", **settings})
        DBOS.launch()
        print(measure(settings.get("notification_listener_polling_interval_sec", 1)))
        DBOS.destroy()
