"""Classifies an agent's failures, and reads when a usage limit ends.

Agents report the same trouble with different JSON-RPC codes and words. `FAILURE_CLASSES` gives each kind of trouble
the error code that a workflow sees, and the class by which `spwn.checks.recovery` decides whether to retry.
"""

import contextlib
import re
import zoneinfo
from datetime import datetime, timedelta
from typing import NamedTuple

from spwn.agents.definitions import Agent
from spwn.core.errors import SpwnError


class FailureClass(NamedTuple):
    """A kind of failure: its name, its error code, and the signs by which it is recognized. One sign is enough."""

    name: str | None
    """The key in `retry.class_attempts`, or None for a failure that the retry policy does not cover."""
    error_code: str
    words: str | None = None
    """A regular expression to search for in the agent's message, in any letter case."""
    rpc_codes: tuple[int, ...] = ()
    error_kind: str | None = None
    """The `errorKind` in the data of the JSON-RPC error."""

    def matches(self, message: str, rpc_code: int | None = None, error_kind: object = None) -> bool:
        return (
            rpc_code in self.rpc_codes
            or (self.error_kind is not None and error_kind == self.error_kind)
            or (self.words is not None and re.search(self.words, message, re.I) is not None)
        )


# Waiting does not restore credit, so this has no name for the retry policy.
_NO_CREDIT = FailureClass(
    None,
    "usage-limit",
    r"no credit left|credit balance is too low|insufficient[_ ](quota|credits?|balance)|out of credits"
    r"|quota exceeded\. check your plan and billing|402 Payment Required",
    rpc_codes=(402,),
    error_kind="billing_error",
)

# The first class that matches is taken. The last class with an error code is the default for that code.
FAILURE_CLASSES = (
    _NO_CREDIT,
    FailureClass(
        "provider_rate_limit",
        "usage-limit",
        r"(usage|rate) limit|hit your [\w -]*limit|(hour|weekly) limit reached"
        r"|quota (exceeded|exhausted)|exhausted your|too many requests",
        rpc_codes=(-32003, 429),
        error_kind="rate_limit",
    ),
    FailureClass(
        "provider_auth_claim",
        "agent-login",
        r"\b401 Unauthorized\b",
        rpc_codes=(-32000,),
        error_kind="authentication_failed",
    ),
    # The agent has lost the conversation, and the session starts a new one.
    FailureClass(
        None, "not-found", "(?-i:thread not found|no rollout found|Invalid session identifier)", rpc_codes=(-32002,)
    ),
    FailureClass("provider_capacity", "agent-error", "overloaded|capacity|high demand"),
    FailureClass("guardrail_blocked", "agent-error", "refused to go on|guardrail"),
    FailureClass("transport_disconnect", "agent-error", "disconnected|connection (reset|error)|econnreset"),
    FailureClass("transport_timeout", "agent-error", "timed out"),
    FailureClass("protocol_error", "agent-error", "protocol error"),
    FailureClass("provider_runtime_claim", "agent-error"),
    # No agent reports these: spwn detects them itself.
    FailureClass("transport_disconnect", "agent-exited"),
    FailureClass("transport_timeout", "agent-silent"),
    FailureClass("transport_timeout", "timeout"),
)

# Some agents report a usage limit as their whole reply. A reply that only discusses limits must not match.
_IS_LIMIT = re.compile(
    r"\W*(You['’]ve (hit|reached) your [\w -]*limit|(Claude (AI )?)?(\d+-hour|weekly|usage) limit reached)"
    r"( ?[.,:;!|·∙•-].{0,300})?",
    re.I | re.S,
)
_CLOCK_TIME = re.compile(
    r"(?:again|resets?)(?: at| on)? "
    r"(?:(?P<month>[a-z]{3})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,?(?: \d{4},?)?(?: at)? )?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])m(?: \((?P<zone>[\w/+-]+)\))?",
    re.I,
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DURATION = r"(\d[\d.]*) ?(ms|milli|[smhd])"
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def translate(agent: Agent, code: int | None, message: str, data: object = None) -> SpwnError:
    """Turns the code, message and data of an agent's JSON-RPC error into the error that a workflow sees."""
    details = data if isinstance(data, dict) else {}
    said = message.removeprefix("Internal error: ").strip()
    if (more := details.get("details") or details.get("message")) and str(more) not in said:
        said += f": {more}"
    if _NO_CREDIT.matches(said, code, details.get("errorKind")):
        return SpwnError("usage-limit", f"{agent.name} has no credit left: {said}", resetsAt=None, reason="no-credit")
    matching = (each.error_code for each in FAILURE_CLASSES if each.matches(said, code, details.get("errorKind")))
    error_code = next(matching, "agent-error")
    if error_code == "usage-limit":
        resets_at = reset_time(f"{details.get('resetsAt', '')} {said}", datetime.now().astimezone())
        in_ms = resets_at and int(resets_at.timestamp() * 1000)
        return SpwnError("usage-limit", f"{agent.name} has reached a usage limit: {said}", resetsAt=in_ms)
    if error_code == "agent-login":
        return SpwnError("agent-login", f"{agent.name} is not logged in ({said}): {agent.how_to_log_in}")
    if error_code == "not-found":
        return SpwnError("not-found", f"{agent.name}: {said}")
    return SpwnError(error_code, f"{agent.name} failed: {said}")


def classify(error: SpwnError) -> str | None:
    """Returns the name of an error's failure class, or None if the error is not a failure of the agent."""
    classes = [each for each in FAILURE_CLASSES if each.error_code == error.code]
    if not classes:
        return None
    return next((each for each in classes[:-1] if each.matches(error.message)), classes[-1]).name


def is_limit_message(text: str) -> bool:
    """Returns whether a whole reply is an agent's notice that its account has reached a usage limit."""
    return _IS_LIMIT.fullmatch(text.strip()) is not None


def reset_time(text: str, now: datetime) -> datetime | None:
    """Reads when a limit ends from a timestamp, "again in 2 hours 5 minutes" or "resets 3pm (Europe/Paris)"."""
    with contextlib.suppress(ValueError, zoneinfo.ZoneInfoNotFoundError):
        if found := re.search(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)", text):
            return datetime.fromisoformat(found[0])
        if found := re.search(r"(?:^|\|)(\d{10})\b", text):
            return datetime.fromtimestamp(int(found[1]), now.tzinfo)
        if found := re.search(rf"(?:again|resets?|retry) (?:in|after) ((?:{_DURATION}[a-z]*,? ?)+)", text, re.I):
            parts = re.findall(_DURATION, found[1].lower())
            return now + timedelta(seconds=sum(float(count) * _SECONDS[unit] for count, unit in parts))
        if found := _CLOCK_TIME.search(text):
            return _next_on_the_clock(found, now)
    return None


def _next_on_the_clock(found: re.Match[str], now: datetime) -> datetime:
    """Returns when the clock next shows the time in `found`.

    A time that has only just passed is taken as today's: the limit is slow to lift, and not a whole day away.
    """
    there = now.astimezone(zoneinfo.ZoneInfo(found["zone"])) if found["zone"] else now
    hour = int(found["hour"]) % 12 + 12 * (found["half"].lower() == "p")
    moment = there.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    if found["month"]:
        month = _MONTHS.index(found["month"].lower()) + 1
        return moment.replace(year=there.year + (month < there.month - 6), month=month, day=int(found["day"]))
    return moment if moment > now - timedelta(minutes=30) else moment + timedelta(days=1)
