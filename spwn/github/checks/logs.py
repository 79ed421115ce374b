"""This module gives the end of a failed job's log, in a form that is fit for a prompt."""

import re

from spwn.core.control_codes import escape_control_codes
from spwn.core.errors import SpwnError
from spwn.core.waiting import deadline
from spwn.github.client import GitHub
from spwn.github.transport import Call

_SECONDS = 90
_BYTES_READ = 1 << 20
_LINES, _CHARACTERS = 200, 16_000
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?", re.MULTILINE)
_CLEANUP = "\nPost job cleanup.\n"
_WHY_NOT: dict[object, str] = {403: "the token must be able to read Actions", 410: "it has expired"}


async def end_of_log(github: GitHub, repo: str, job: int | None) -> str | None:
    """Returns the end of a job's log. If the log cannot be read, warns and returns None: the verdict stands without it.

    GitHub redirects the request to another host, which is not sent the token.
    """
    if job is None:
        return None
    call = Call("GET", github.url_of(f"/repos/{repo}/actions/jobs/{job}/logs"), {}, keep_last=_BYTES_READ)
    try:
        async with deadline(_SECONDS, "it did not arrive"):
            return ending_of((await github.request(call)).text)
    except SpwnError as error:
        status = error.details.get("status")
        # A 404 means that an action reported this check itself, so it is not a job and has no log.
        if status != 404:
            why = _WHY_NOT.get(status, error.message)
            github.warn_once(f"A failed job's log cannot be read: {why}")
        return None


def ending_of(log: str) -> str:
    """Trims a log to its last lines, without timestamps or the runner's cleanup, which would crowd out the failure."""
    text = _TIMESTAMP.sub("", log.replace("\r\n", "\n"))
    if (failed_at := text.rfind("##[error]")) >= 0 and (cleanup_at := text.find(_CLEANUP, failed_at)) >= 0:
        text = text[:cleanup_at]
    lines = text.rstrip()[-2 * _CHARACTERS :].split("\n")[-_LINES:]
    return escape_control_codes("\n".join(lines))[-_CHARACTERS:]
