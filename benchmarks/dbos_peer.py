"""The same work on DBOS, in a process of its own: `python -m benchmarks.dbos_peer FOLDER`. Prints JSON."""

import json
import sqlite3
import statistics
import sys
import time

from dbos import DBOS
from sqlalchemy import Engine, event

STEPS, WAKES = 2000, 15


@event.listens_for(Engine, "connect")
def as_durable_as_spwn(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")


@DBOS.step()
def step(n: int) -> int:
    return n


@DBOS.workflow()
def steps_a_second() -> float:
    started = time.perf_counter()
    for n in range(STEPS):
        step(n)
    return STEPS / (time.perf_counter() - started)


@DBOS.workflow()
def wake_ms() -> float:
    sent = DBOS.recv()
    return (time.time() - sent) * 1000


def wake() -> float:
    handle = DBOS.start_workflow(wake_ms)
    time.sleep(0.3)
    DBOS.send(handle.workflow_id, time.time())
    return handle.get_result()


if __name__ == "__main__":
    DBOS(config={"name": "peer", "system_database_url": f"sqlite:///{sys.argv[1]}/dbos.db", "log_level": "ERROR"})
    DBOS.launch()
    steps = statistics.median(steps_a_second() for _ in range(3))
    print(json.dumps({"steps": steps, "wake": statistics.median(wake() for _ in range(WAKES))}))
    DBOS.destroy()
