"""This module keeps code that has crashed one server from crashing the next.

`spwn.engine.crashes` names the suspect: a run, or a workflow's file as it was when its module was being evaluated.
"""

import contextlib
import hashlib
import logging
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.core.files import write_atomically
from spwn.core.home import Home
from spwn.core.waiting import now_ms
from spwn.engine import crashes
from spwn.store import Store
from spwn.store.inbox import Item
from spwn.store.runs import LogLine, RunRow, RunTable

_ERROR = "its code crashed the server, so it was not started again (the details are in server.log in SPWN_HOME)"

barred_workflows: set[str] = set()
"""The workflow files that have crashed a server. This is global, as the fault handler that names them is."""


def suspect_of_run(row: RunRow) -> str:
    """Returns the name that a crash blames an attempt by. The start time tells apart runs from different stores."""
    return f"run {row.key} {row.started_at} {row.attempt}"


def suspect_of_workflow(file: Path, text: str) -> str:
    return f"workflow {hashlib.sha256(ascii((str(file), text)).encode()).hexdigest()}"


def code_that_crashed(runs: RunTable, project: str, workflow: str) -> str | None:
    """Gives the code of the workflow's latest run, if that run crashed the server."""
    return next((row.code for row in runs.newest(project, workflow, 1) if row.error == _ERROR), None)


async def take_over(home: Home, store: Store) -> None:
    """Blames the last server's crash, if there was one, and enables crash reports. Call it before any run starts."""
    with contextlib.suppress(OSError):
        barred_workflows.update(home.crashed_workflows.read_text().splitlines())
    with contextlib.suppress(OSError, SpwnError):  # on a full disk, the report is kept for the next server
        if report := home.crash_report.read_text(errors="replace"):
            for suspect in crashes.suspects_in(report):
                await _blame(suspect, home, store)
            logging.getLogger("spwn").error("the last server crashed: %s", report)
            home.crash_report.unlink()
    with contextlib.suppress(OSError):
        crashes.report_to(home.crash_report)


async def _blame(suspect: str, home: Home, store: Store) -> None:
    kind, identity, *_ = suspect.split()
    if kind == "workflow":
        barred_workflows.add(suspect)
        write_atomically(home.crashed_workflows, "\n".join(sorted(barred_workflows)).encode())
    elif (row := store.runs.get(int(identity))) and suspect_of_run(row) == suspect and row.ended_at is None:
        row.status, row.error, row.error_code = "failed", _ERROR, "internal"
        row.ended_at, row.wake_at = now_ms(), None
        await store.runs.save(row)
        await store.inbox.add(Item(project=row.project, kind="post", run=row.key, text=f"{row.ref} failed: {_ERROR}"))
        await store.runs.append_log(row.key, [LogLine(store.runs.last_line(row.key) + 1, now_ms(), "error", _ERROR)])
