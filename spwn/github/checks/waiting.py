"""This module looks at a commit's checks again and again, until they have a verdict."""

import asyncio
import re
from urllib.parse import quote

from typing_extensions import TypedDict

from spwn.core.errors import SpwnError
from spwn.github.checks.check import Check
from spwn.github.checks.logs import end_of_log
from spwn.github.checks.reader import Reader
from spwn.github.checks.reported import reported_checks
from spwn.github.checks.required import required_elsewhere
from spwn.github.client import GitHub

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 1.0, 20.0
_SETTLE_SECONDS = 3.0  # checks sign up one by one, so the first to pass may not be the only one


class FailedCheck(TypedDict):
    name: str
    url: str | None
    summary: str
    log: str | None
    """The end of its job's log. Null if GitHub Actions did not run it, or if the log cannot be read."""


class ChecksOutcome(TypedDict):
    ok: bool
    failed: list[FailedCheck]


async def wait_for_checks(github: GitHub, repo: str, ref: str, seconds: float) -> ChecksOutcome:
    """Passes only when there is at least one check, and all have passed on two looks in a row."""
    reader = Reader(github, repo)
    checks: list[Check] = []
    try:
        async with asyncio.timeout(seconds):
            sha = await _commit_named(reader, ref)
            before, checks, pause = checks, await _look(reader, sha), _FIRST_POLL_SECONDS
            while not _has_verdict(checks, before):
                await asyncio.sleep(min(_SETTLE_SECONDS, seconds / 4) if _have_ended(checks) else pause)
                pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)
                before, checks = checks, await _look_again(reader, sha)
    except TimeoutError:
        if not any(check.passed is False for check in checks):
            pending = ", ".join(check.name for check in checks if check.passed is None)
            otherwise = "they had only just passed" if checks else "none has started"
            state = f"still pending: {pending}" if pending else otherwise
            raise SpwnError("timeout", f"the checks on {ref} did not finish within {seconds:g} s; {state}") from None
    failures = [check for check in checks if check.passed is False]
    logs = await asyncio.gather(*(end_of_log(github, repo, check.job) for check in failures))
    failed = [
        FailedCheck(name=check.name, url=check.url, summary=check.summary, log=log)
        for check, log in zip(failures, logs, strict=True)
    ]
    return {"ok": not failed, "failed": failed}


def _have_ended(checks: list[Check]) -> bool:
    return bool(checks) and all(check.passed is not None for check in checks)


def _has_verdict(checks: list[Check], before: list[Check]) -> bool:
    return _have_ended(checks) and (checks == before or not all(check.passed for check in checks))


async def _commit_named(reader: Reader, ref: str) -> str:
    """A branch can move during the wait, so it is resolved once. Workflow runs are found only by a whole SHA."""
    if re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", ref):
        return ref.lower()
    path = f"/commits/{quote(ref)}?per_page=1&page=1"
    if re.fullmatch(r"[0-9a-fA-F]{7,}", ref):
        return str((await reader.if_allowed(reader.one, path) or {}).get("sha", ref.lower()))
    return str((await reader.one(path))["sha"])


async def _look(reader: Reader, sha: str) -> list[Check]:
    """A failure does not wait for a required check that has not started, since the failure may be the reason."""
    checks = await reported_checks(reader, sha)
    if checks and all(check.passed for check in checks):
        checks += await required_elsewhere(reader, sha, checks)
    return sorted(checks, key=lambda check: check.name)


async def _look_again(reader: Reader, sha: str) -> list[Check]:
    """Outlasts an outage. GitHub has answered before, so the address and the network's settings are right."""
    while True:
        try:
            return await _look(reader, sha)
        except SpwnError as error:
            status = error.details.get("status")
            if error.code not in ("http", "timeout") or (isinstance(status, int) and status < 500):
                raise
            reader.warn(f"The wait for checks goes on, after this failure: {error.message}")
        await asyncio.sleep(_LONGEST_POLL_SECONDS)
