"""This module reports on a packet and its repositories, for `preflight`, `doctor`, `status` and `watch`."""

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
from spwn.packets.options import PASS_THROUGH, ConfigHome
from spwn.packets.packet import Finding, Packet
from spwn.packets.prompts import Prompt
from spwn.packets.records import Records


class WorkspaceSession(TypedDict):
    id: str
    branch: str | None
    cwd: str
    checkout: str
    """This is the person's checkout that it stands in for."""


class WorkspaceStatus(TypedDict):
    name: str
    sessions: list[WorkspaceSession]


class PacketStatus(TypedDict):
    version: int
    name: str
    runner: Literal["up", "down"]
    prompts: dict[str, dict[str, Json]]
    """This has each prompt's entry in `state.json`, by its id."""
    workspace: WorkspaceStatus | None


class Sample(TypedDict):
    """A sample holds the figures for one line of `spwn packet watch`."""

    at: int
    runner: Literal["up", "down"]
    prompt: str | None
    quiet_minutes: int | None
    repos: int
    dirty: int
    commits: int


async def preflight(packet: Packet, git: Git) -> list[Finding]:
    """Returns a finding for each of the packet's repos that a prompt could not work in."""
    findings = [
        packet.finding("missing_path", f"the repo {repo.name} has no path")
        for repo in packet.manifest.settings.repos
        if not repo.path
    ]
    for name, folder in repos_of(packet).items():
        if kind := await _repo_problem(replace(git, folder=folder)):
            findings.append(packet.finding(kind, f"the repo {name}, at {folder}: {kind.replace('_', ' ')}"))
    return findings


async def require_ready(packet: Packet, git: Git, *, works_in_them: bool) -> None:
    """Raises if `preflight` finds anything. A merge that is open matters only to a run that works in the checkouts."""
    if findings := [each for each in await preflight(packet, git) if works_in_them or each.kind != "merge_in_progress"]:
        raise SpwnError("invalid", "; ".join(f"{finding.message} ({finding.kind})" for finding in findings))


def doubts(packet: Packet, home: ConfigHome) -> list[Finding]:
    """Returns the warnings of `doctor`, about what looks unfinished in the manifest and in each prompt."""
    about_prompts = [finding for prompt in packet.prompts for finding in _prompt_warnings(packet, prompt)]
    return [*_manifest_warnings(packet, home), *about_prompts]


def _manifest_warnings(packet: Packet, home: ConfigHome) -> list[Finding]:
    settings = packet.manifest.settings
    flagged = [repo.name for repo in settings.repos if repo.default]
    is_unknown = settings.profile != "codex-default" and home.profile(settings.profile) is None
    unused = [key for key in PASS_THROUGH if packet.manifest.fields.get(key)]
    warnings = {
        "no_prompts": not (packet.prompts or packet.faults) and f"there are no prompts in {settings.prompt_dir}/",
        "no_default_repo": not flagged and f"no repo is marked default, so it is {packet.manifest.default_repo}",
        "multiple_default_repos": len(flagged) > 1 and f"{' and '.join(flagged)} are both marked default",
        "unknown_profile": is_unknown and f"there is no profile {settings.profile} in {home.path}",
        "inert_manifest_key": unused and f"{', '.join(unused)} has no effect",
    }
    return [packet.finding(kind, str(said), warning=True) for kind, said in warnings.items() if said]


def _prompt_warnings(packet: Packet, prompt: Prompt) -> list[Finding]:
    warnings = {
        "prompt_no_targets": not prompt.targets and "it names no targets",
        "prompt_empty_verify": prompt.contract.is_empty and "nothing checks its work",
        "prompt_placeholder_body": prompt.has_a_placeholder and "a placeholder is left in it",
    }
    return [packet.finding(kind, str(said), prompt, warning=True) for kind, said in warnings.items() if said]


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


def repos_of(packet: Packet) -> dict[str, Path]:
    """Returns the folders that prompts work in: the declared repos, or else the packet's own folder."""
    return packet.manifest.repos or {"packet": packet.root}


async def _repo_problem(git: Git) -> str | None:
    """Returns the kind of finding that makes `git.folder` unfit to work in, or None if it is fit."""
    if not git.folder.is_dir():
        return "not_a_directory" if git.folder.exists() else "path_not_found"
    try:
        if (await git.attempt("rev-parse", "--is-inside-work-tree")).stdout != b"true\n":
            return "not_git_repo"
        return "merge_in_progress" if await git.commit_of("MERGE_HEAD") else None
    except SpwnError:
        return "git_unavailable"


def _with_live_progress(control: dict[str, Json], is_running: bool) -> dict[str, Json]:
    """Returns a prompt's iteration and progress. While the prompt runs, the progress comes from its channel."""
    iteration = control.get("iteration")
    live = Channel(Path(control["channel"])).read_progress() if is_running and "channel" in control else {}
    progress = {**live, "iteration": iteration} if live else control.get("progress")
    return {
        "iteration": iteration,
        "progress": progress and {**progress, "stale": progress.get("iteration") != iteration},
    }
