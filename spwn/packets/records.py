"""Keeps a packet's progress in its `.prompt_runner/` folder.

`progress.log` decides what is left to do, `state.json` has each prompt's details, and `run.pid` names the runner.
"""

import json
import os
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import TypedDict, cast

import psutil

from spwn.checks.loop import Attempt
from spwn.checks.report import Report
from spwn.checks.workspace import STATE_FOLDER
from spwn.core.errors import SpwnError
from spwn.core.files import read_text_file, write_atomically
from spwn.core.models import Json
from spwn.core.waiting import now_ms
from spwn.packets.prompts import normal_id

_LINE = re.compile(r"([0-9]+):(completed|failed):\d.*", re.IGNORECASE)

Stamps = dict[str, dict[str, str]]
"""The `stamp` of some files, by the top folder of their checkout and then by path."""


class PromptState(TypedDict, total=False):
    """One prompt's entry in `state.json`."""

    status: str
    run_id: str | None
    reason: str | None
    """Why the prompt failed or was blocked."""
    session_ran: bool
    source: str
    commit_info: str
    """The prompt's commits, or else why it has none."""
    last_attempt: int
    attempts: list[dict[str, Json]]
    last_verifier: dict[str, Json] | None
    agent_control: dict[str, Json]
    left_out: list[str]
    """Paths that the prompt changed, but that were kept out of its commit."""
    steers: list[str]
    """The messages that a person has steered the prompt with."""
    uncommitted: Stamps
    """The files that the prompt's agents have changed and that are not committed yet."""
    dirty_before: Stamps
    """While the prompt runs, these are the files that were already uncommitted when it began."""


class Records:
    """A packet's progress files. Every method blocks. `prompts` has `state.json`'s entries by id."""

    def __init__(self, root: Path) -> None:
        self.folder = root / STATE_FOLDER
        self._log, self._state, self._pid = (self.folder / name for name in ("progress.log", "state.json", "run.pid"))
        self.completed: set[str] = set()
        self.failed: set[str] = set()
        self._log_problem: str | None = None
        if self._log.exists():
            self._read_log()
        self.prompts: dict[str, PromptState] = self._read_state() if self._state.exists() else {}
        self._texts = {key: json.dumps(entry) for key, entry in self.prompts.items()}

    def require_intact_log(self) -> None:
        """Raises if `progress.log` is damaged. Treating it as empty would run, and pay for, every prompt again."""
        if self._log_problem:
            raise SpwnError(
                "invalid", f"{self._log} {self._log_problem}: mend it, or remove it to start from the beginning"
            )

    def runner(self) -> int | None:
        """Returns the pid of the process that is running the packet, or None if there is none.

        A process that started after `run.pid` was written has only reused the runner's pid.
        """
        try:
            pid = int(re.findall(r"\d+", self._pid.read_text())[0])
            process = psutil.Process(pid)
            is_live = process.status() != psutil.STATUS_ZOMBIE and process.create_time() < self._pid.stat().st_mtime + 2
        except (OSError, IndexError, ValueError, psutil.Error):
            return None
        return pid if is_live else None

    def require_no_other_runner(self) -> None:
        if (pid := self.runner()) not in (None, os.getpid()):
            raise SpwnError("conflict", f"process {pid} is running this packet already, says {self._pid}")

    def claim(self) -> None:
        """Records this process as the packet's runner, and raises if another process is."""
        self.require_no_other_runner()
        if not (self.folder / ".gitignore").exists():
            write_atomically(self.folder / ".gitignore", b"*\n")
        write_atomically(self._pid, f"{os.getpid()} {psutil.Process().create_time():.0f}\n".encode())

    def release(self) -> None:
        self._pid.unlink(missing_ok=True)

    def log_progress(self, prompt: str, commit_info: str | None) -> None:
        """Appends a line to `progress.log`: completed if there is `commit_info`, and otherwise failed."""
        line = (
            f"{prompt}:completed:{iso(now_ms())}:{commit_info}\n"
            if commit_info
            else f"{prompt}:failed:{iso(now_ms())}\n"
        )
        with self._log.open("a+b") as log:
            if log.tell() and os.pread(log.fileno(), 1, log.tell() - 1) != b"\n":
                line = f"\n{line}"
            log.write(line.encode())
            log.flush()
            os.fsync(log.fileno())
        self._note(prompt, is_completed=commit_info is not None)

    def save(self, prompt: str, entry: PromptState) -> None:
        """Replaces one prompt's entry and rewrites `state.json`.

        Only that entry is serialized again, so that a prompt's time does not grow with the number of those before it.
        """
        self.prompts[prompt], self._texts[prompt] = entry, json.dumps(entry)
        entries = ",\n".join(f'"{key}": {text}' for key, text in self._texts.items())
        text = f'{{"version": 1, "updated_at": "{iso(now_ms())}", "prompts": {{\n{entries}\n}}}}\n'
        write_atomically(self._state, text.encode())

    def _note(self, prompt: str, *, is_completed: bool) -> None:
        (self.completed if is_completed else self.failed).add(prompt)
        (self.failed if is_completed else self.completed).discard(prompt)

    def _read_log(self) -> None:
        numbered = enumerate(read_text_file(self._log).split("\n"), 1)
        lines = [(number, line.strip()) for number, line in numbered if line.strip()]
        self._log_problem = None if lines else "is empty"
        for number, line in lines:
            if found := _LINE.fullmatch(line):
                self._note(normal_id(found[1]), is_completed=found[2].lower() == "completed")
            else:
                self._log_problem = f"has a line, number {number}, that is not progress"

    def _read_state(self) -> dict[str, PromptState]:
        try:
            entries = json.loads(self._state.read_bytes())["prompts"]
            return {normal_id(int(key)): cast(PromptState, dict(entry)) for key, entry in entries.items()}
        except (ValueError, KeyError, TypeError, AttributeError):
            raise SpwnError("invalid", f"{self._state} is damaged: remove it, which loses no progress") from None


def iso(at_ms: int) -> str:
    """Returns a time in ISO 8601, in UTC."""
    return datetime.fromtimestamp(at_ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def report_json(report: Report | None) -> dict[str, Json] | None:
    """Returns a report in the form that `state.json` has."""
    if report is None:
        return None
    items = [{**item.model_dump(exclude={"ok"}, exclude_defaults=True), "pass?": item.ok} for item in report.items]
    return {"pass?": report.ok, "items": items, "failures": [item for item in items if not item["pass?"]]}


def attempt_json(attempt: Attempt) -> dict[str, Json]:
    """Returns an attempt in the form that `state.json` has."""
    return {
        **attempt.model_dump(
            by_alias=False, include={"attempt", "mode", "status", "resumes", "failure_class", "error"}
        ),
        "verifier": report_json(attempt.report),
        "started_at": iso(attempt.started_at),
        "completed_at": attempt.completed_at and iso(attempt.completed_at),
    }
