"""Checks that a packet and its repositories are ready to run, for `spwn packet preflight` and `doctor`."""

from dataclasses import replace
from pathlib import Path

from spwn.core.errors import SpwnError
from spwn.git.command import Git
from spwn.packets.config_home import ConfigHome
from spwn.packets.options import PASS_THROUGH
from spwn.packets.packet import Finding, Packet
from spwn.packets.prompts import Prompt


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
    return [packet.finding(kind, str(message), warning=True) for kind, message in warnings.items() if message]


def _prompt_warnings(packet: Packet, prompt: Prompt) -> list[Finding]:
    warnings = {
        "prompt_no_targets": not prompt.targets and "it names no targets",
        "prompt_empty_verify": prompt.contract.is_empty and "nothing checks its work",
        "prompt_placeholder_body": prompt.has_a_placeholder and "a placeholder is left in it",
    }
    return [packet.finding(kind, str(message), prompt, warning=True) for kind, message in warnings.items() if message]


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
