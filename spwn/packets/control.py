"""Lets an agent say, from inside one iteration, what should happen after it.

The channel is a private temporary folder and not the server's socket, which a sandbox may shut off. The
command that the agent runs imports this file, so it imports little.
"""

import contextlib
import json
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spwn.core.errors import SpwnError
from spwn.core.files import open_within, write_atomically

_MOST_BYTES = 100_000
VARIABLE = "PROMPT_RUNNER_AGENT_CONTROL"
ALLOWED_TOOL = "Bash(prompt_runner agent-control:*)"
INSTRUCTIONS = """

## Agent Control

This is iteration {iteration} of at most {most}. Before you end your reply, say what comes next by running one of:

- `prompt_runner agent-control continue`: this prompt is done, so go on to the next
- `prompt_runner agent-control repeat`: there is more to do here, in a fresh session
- `prompt_runner agent-control finish --reason TEXT`: the whole packet is done
- `prompt_runner agent-control blocked --reason TEXT`: a person has to step in

The first one counts, and with none it is `{default}`. At any time, you can record where you are with
`prompt_runner agent-control progress --cursor POSITION --summary TEXT`."""


class Channel:
    """A folder in which an agent's `agent-control` command leaves files for the runner to read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    @contextlib.contextmanager
    def opened(cls) -> Iterator["Channel"]:
        """Makes a channel with the `prompt_runner` command in it, and deletes it when the block ends."""
        folder = os.path.realpath(tempfile.mkdtemp(prefix="spwn-control-"))
        try:
            command = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m spwn packet "$@"\n'
            write_atomically(Path(folder, "prompt_runner"), command.encode(), mode=0o700)
            yield cls(Path(folder))
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @classmethod
    def of_this_agent(cls) -> "Channel":
        """Returns the channel that this process's environment names, and raises if there is none."""
        if not (folder := os.environ.get(VARIABLE)) or not Path(folder, "prompt_runner").exists():
            raise SpwnError("invalid", "agent-control works only for a packet's agent, during its own iteration")
        return cls(Path(folder))

    def variables(self, path: str | None) -> dict[str, str]:
        """Returns the variables that name the channel to an agent, and put its command at the front of `path`."""
        return {VARIABLE: str(self.folder), "PATH": f"{self.folder}:{path or os.defpath}"}

    def write_directive(self, action: str, reason: str | None) -> None:
        """Records what should follow this iteration, and raises if that has been said already."""
        if action in ("finish", "blocked") and not (reason or "").strip():
            raise SpwnError("invalid", f"{action} needs --reason")
        try:
            with (self.folder / "directive").open("x") as file:
                json.dump({"action": action, "reason": reason}, file)
        except FileExistsError:
            raise SpwnError(
                "conflict", "this iteration has given its directive already, and the first counts"
            ) from None

    def write_progress(self, position: dict[str, str]) -> None:
        write_atomically(self.folder / "progress", json.dumps(position).encode())

    def discard_directive(self) -> None:
        (self.folder / "directive").unlink(missing_ok=True)

    def read_directive(self) -> dict[str, Any]:
        """Returns the `action` and `reason` that the agent has given, or an empty dict."""
        return self._read("directive")

    def read_progress(self) -> dict[str, Any]:
        """Returns the position that the agent last recorded, or an empty dict."""
        return self._read("progress")

    def _read(self, name: str) -> dict[str, Any]:
        """Returns the JSON object in one of the channel's files, or an empty dict if it is missing or damaged."""
        with contextlib.suppress(OSError, ValueError, TypeError), open_within(self.folder, name) as file:
            return dict(json.loads(file.read(_MOST_BYTES)))
        return {}
