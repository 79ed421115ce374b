"""Waiting for the verdict on one commit, from its check runs and its commit statuses."""

import asyncio
import re
from typing import Any, NamedTuple
from urllib.parse import quote

from typing_extensions import TypedDict

from spwn.core.errors import SpwnError
from spwn.github.client import GitHub

_PASSES = ("success", "neutral", "skipped")
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 1.0, 20.0
_SETTLE_SECONDS = 3.0  # checks sign up one by one, so the first to pass may not be the only one


class FailedCheck(TypedDict):
    name: str
    url: str | None
    summary: str


class ChecksOutcome(TypedDict):
    ok: bool
    failed: list[FailedCheck]


class Check(NamedTuple):
    name: str
    url: str | None
    summary: str
    passed: bool | None
    """None while the check is pending."""


async def wait_for_checks(github: GitHub, repo: str, ref: str, seconds: float) -> ChecksOutcome:
    """Passes only when there is at least one check, and all have passed on two looks in a row."""
    checks: list[Check] = []
    try:
        async with asyncio.timeout(seconds):
            commit = f"/repos/{repo}/commits/{await _commit_named(github, repo, ref)}"
            pause = _FIRST_POLL_SECONDS
            while True:
                before, checks = checks, await _look(github, commit)
                is_over = bool(checks) and all(check.passed is not None for check in checks)
                if is_over and (checks == before or not all(check.passed for check in checks)):
                    break
                await asyncio.sleep(min(_SETTLE_SECONDS, seconds / 4) if is_over else pause)
                pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)
    except TimeoutError:
        if not any(check.passed is False for check in checks):
            pending = ", ".join(check.name for check in checks if check.passed is None)
            otherwise = "they had only just passed" if checks else "none has started"
            state = f"still pending: {pending}" if pending else otherwise
            raise SpwnError("timeout", f"the checks on {ref} did not finish within {seconds:g} s; {state}") from None
    failed = [
        FailedCheck(name=each.name, url=each.url, summary=each.summary) for each in checks if each.passed is False
    ]
    return {"ok": not failed, "failed": failed}


async def _commit_named(github: GitHub, repo: str, ref: str) -> str:
    """A branch can move during the wait, so it is resolved once."""
    if re.fullmatch(r"[0-9a-fA-F]{7,64}", ref):
        return ref.lower()
    return str((await github.rest("GET", f"/repos/{repo}/commits/{quote(ref)}?per_page=1&page=1"))["sha"])


async def _look(github: GitHub, commit: str) -> list[Check]:
    sha = commit.rpartition("/")[2]
    runs = [run for run in await github.paginate(f"{commit}/check-runs") if run.get("head_sha", sha).startswith(sha)]
    checks = [*map(_of_run, runs), *map(_of_status, await github.paginate(f"{commit}/status"))]
    if all(check.passed for check in checks):
        checks += await _unfinished_suites(github, commit)
    return sorted(checks, key=lambda check: check.name)


def _of_run(run: dict[str, Any]) -> Check:
    output = run.get("output") or {}
    summary = output.get("summary") or output.get("title") or run.get("conclusion") or ""
    passed = run.get("conclusion") in _PASSES if run["status"] == "completed" else None
    return Check(run["name"], run.get("html_url") or run.get("details_url"), summary, passed)


def _of_status(status: dict[str, Any]) -> Check:
    passed = None if status["state"] == "pending" else status["state"] == "success"
    return Check(status["context"], status.get("target_url"), status.get("description") or status["state"], passed)


async def _unfinished_suites(github: GitHub, commit: str) -> list[Check]:
    """A job of GitHub Actions that waits for another has no check run yet, nor has a workflow that cannot start.

    Only Actions' suites count: GitHub opens one for every installed app, and most of those stay queued for ever.
    """
    try:
        suites = await github.paginate(f"{commit}/check-suites")
    except SpwnError as error:
        if error.details.get("status") != 404:
            raise
        return []
    return [
        _of_run({**suite, "name": "a GitHub Actions workflow"})
        for suite in suites
        if (suite.get("app") or {}).get("slug") == "github-actions"
        and (
            suite["status"] != "completed"
            or (suite["conclusion"] not in _PASSES and not suite.get("latest_check_runs_count"))
        )
    ]
