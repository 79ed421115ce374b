"""Reports how far a packet has got, for `spwn packet status` and `spwn packet watch`."""

import contextlib
import os
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

from spwn.checks.workspace import uncommitted
from spwn.core.errors import SpwnError
from spwn.core.models import Json
from spwn.core.waiting import now_ms
from spwn.git.command import Git
from spwn.packets.control import Channel
from spwn.packets.packet import Packet
from spwn.packets.prompts import Prompt
from spwn.packets.records import Records


class WorkspaceSession(TypedDict):
    id: str
    branch: str | None
    cwd: str
    checkout: str
    """The person's checkout that the session stands in for."""


class WorkspaceStatus(TypedDict):
    name: str
    sessions: list[WorkspaceSession]


class PacketStatus(TypedDict):
    version: int
    name: str
    runner: Literal["up", "down"]
    prompts: dict[str, dict[str, Json]]
    """Each prompt's entry in `state.json`, by its id."""
    workspace: WorkspaceStatus | None


class Sample(TypedDict):
    """The figures for one line of `spwn packet watch`."""

    at: int
    runner: Literal["up", "down"]
    prompt: str | None
    quiet_minutes: int | None
    repos: int
    dirty: int
    commits: int


def status(packet: Packet, records: Records, workspace: WorkspaceStatus | None) -> PacketStatus:
    """Returns whether the packet is being run, and the state of each prompt."""
    is_up = records.runner() is not None
    prompts = {prompt.id: _prompt_status(prompt, records, runner_is_up=is_up) for prompt in packet.prompts}
    return {
        "version": 1,
        "name": packet.name,
        "runner": "up" if is_up else "down",
        "prompts": prompts,
        "workspace": workspace,
    }


def _prompt_status(prompt: Prompt, records: Records, *, runner_is_up: bool) -> dict[str, Json]:
    """Returns a prompt's entry in `state.json`, corrected by `progress.log`, which `--remaining` goes by."""
    entry: dict[str, Json] = {"name": prompt.name, "status": "pending", **records.prompts.get(prompt.id, {})}
    if entry["status"] == "running" and not runner_is_up:
        entry["status"] = "interrupted"
    if prompt.id in records.completed and entry["status"] != "running":
        entry["status"] = "completed"
    elif entry["status"] in ("completed", "pending"):
        entry["status"] = "failed" if prompt.id in records.failed else "pending"
    if entry.get("agent_control"):
        entry["agent_control"] = _with_live_progress(entry["agent_control"], entry["status"] == "running")
    return entry


async def sample(records: Records, repos: Sequence[AbstractAsyncContextManager[Git]]) -> Sample:
    """Measures a packet's activity now. A repo that git cannot read adds no changes or commits."""
    touched, dirty, commits = [records.folder / "state.json", records.folder / "progress.log"], 0, 0
    for repo in repos:
        with contextlib.suppress(SpwnError, ValueError):
            async with repo as git:
                top = replace(git, folder=Path(await git("rev-parse", "--show-toplevel")))
                changes = (await uncommitted(top)).changes
                touched += [top.folder / change.path for change in changes]
                dirty += len(changes)
                commits += int(await top("rev-list", "--count", "HEAD"))
    return {
        "at": now_ms(),
        "runner": "down" if records.runner() is None else "up",
        "prompt": _latest_prompt(records),
        "quiet_minutes": _minutes_since_change(touched),
        "repos": len(repos),
        "dirty": dirty,
        "commits": commits,
    }


def _latest_prompt(records: Records) -> str | None:
    """Returns the id of the prompt whose last attempt began most recently."""
    began = {
        key: str(entry["attempts"][-1].get("started_at"))
        for key, entry in records.prompts.items()
        if entry.get("attempts")
    }
    return max(began, key=began.__getitem__, default=None)


def _minutes_since_change(paths: list[Path]) -> int | None:
    """Returns the whole minutes since any of `paths` was last written, or None if none of them exists."""
    times = [path.lstat().st_mtime for path in paths if os.path.lexists(path)]
    return max(int(now_ms() / 1000 - max(times)) // 60, 0) if times else None


def _with_live_progress(control: dict[str, Json], is_running: bool) -> dict[str, Json]:
    """Returns a prompt's iteration and progress. While the prompt runs, the progress comes from its channel."""
    iteration = control.get("iteration")
    live = Channel(Path(control["channel"])).read_progress() if is_running and "channel" in control else {}
    progress = {**live, "iteration": iteration} if live else control.get("progress")
    return {
        "iteration": iteration,
        "progress": progress and {**progress, "stale": progress.get("iteration") != iteration},
    }
