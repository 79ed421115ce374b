"""Polls a commit's checks until they have all passed or one has failed."""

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
# Checks are registered one by one, so the first to pass may not be the only one.
_SETTLE_SECONDS = 3.0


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
    """Waits for the checks on `ref`.

    They pass only if there is at least one, and two polls in a row find all passed.
    """
    reader = Reader(github, repo)
    checks: list[Check] = []
    try:
        async with asyncio.timeout(seconds):
            sha = await _commit_named(reader, ref)
            before, checks, pause = checks, await _poll(reader, sha), _FIRST_POLL_SECONDS
            while not _has_verdict(checks, before):
                await asyncio.sleep(min(_SETTLE_SECONDS, seconds / 4) if _have_ended(checks) else pause)
                pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)
                before, checks = checks, await _poll_again(reader, sha)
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
    """Resolves `ref` to a full SHA, once: a branch can move meanwhile, and workflow runs are found only by SHA."""
    if re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", ref):
        return ref.lower()
    path = f"/commits/{quote(ref)}?per_page=1&page=1"
    if re.fullmatch(r"[0-9a-fA-F]{7,}", ref):
        return str((await reader.if_allowed(reader.one, path) or {}).get("sha", ref.lower()))
    return str((await reader.one(path))["sha"])


async def _poll(reader: Reader, sha: str) -> list[Check]:
    """Returns the commit's checks as they are now.

    Required checks that have not started are added only if all others have passed, since a failure may be what keeps
    them from starting.
    """
    checks = await reported_checks(reader, sha)
    if checks and all(check.passed for check in checks):
        checks += await required_elsewhere(reader, sha, checks)
    return sorted(checks, key=lambda check: check.name)


async def _poll_again(reader: Reader, sha: str) -> list[Check]:
    """Polls again, retrying through an outage.

    The first poll succeeded, so a failure now is not one of configuration.
    """
    while True:
        try:
            return await _poll(reader, sha)
        except SpwnError as error:
            status = error.details.get("status")
            if error.code not in ("http", "timeout") or (isinstance(status, int) and status < 500):
                raise
            reader.warn(f"The wait for checks goes on, after this failure: {error.message}")
        await asyncio.sleep(_LONGEST_POLL_SECONDS)
