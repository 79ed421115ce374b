"""From the ways that agents report trouble to spwn's error codes."""

import contextlib
import re
import zoneinfo
from datetime import datetime, timedelta
from typing import Any

from spwn.agents.definitions import Agent
from spwn.core.errors import SpwnError

_LOGGED_OUT, _NOT_FOUND, _QUOTA = -32000, -32002, -32003

_MENTIONS_LIMIT = re.compile(
    r"(usage|rate) limit|hit your [\w -]*limit|(hour|weekly) limit reached"
    r"|quota (exceeded|exhausted)|exhausted your|too many requests",
    re.I,
)
# A whole reply, as some agents give it in place of an error. One that only talks about limits does not start so.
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
_MENTIONS_LOGIN = re.compile(r"\b401 Unauthorized\b", re.I)
_MENTIONS_NO_CONVERSATION = re.compile(r"thread not found|no rollout found|Invalid session identifier")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def translate(agent: Agent, code: int | None, message: str, data: Any = None) -> SpwnError:
    details = data if isinstance(data, dict) else {}
    said = message.removeprefix("Internal error: ").strip()
    if (more := details.get("details") or details.get("message")) and str(more) not in said:
        said += f": {more}"
    if code in (_QUOTA, 429) or details.get("errorKind") == "rate_limit" or _MENTIONS_LIMIT.search(said):
        resets_at = reset_time(f"{details.get('resetsAt', '')} {said}", datetime.now().astimezone())
        in_ms = resets_at and int(resets_at.timestamp() * 1000)
        return SpwnError("usage-limit", f"{agent.name} has reached a usage limit: {said}", resetsAt=in_ms)
    if code == _LOGGED_OUT or details.get("errorKind") == "authentication_failed" or _MENTIONS_LOGIN.search(said):
        return SpwnError("agent-login", f"{agent.name} is not logged in ({said}): {agent.how_to_log_in}")
    if code == _NOT_FOUND or _MENTIONS_NO_CONVERSATION.search(said):
        return SpwnError("not-found", f"{agent.name}: {said}")
    return SpwnError("agent-error", f"{agent.name} failed: {said}")


def is_limit_message(text: str) -> bool:
    return _IS_LIMIT.fullmatch(text.strip()) is not None


def reset_time(text: str, now: datetime) -> datetime | None:
    """Reads a timestamp, "in 2 hours 5 minutes", or "resets 3pm (Europe/Paris)"."""
    with contextlib.suppress(ValueError, zoneinfo.ZoneInfoNotFoundError):
        if found := re.search(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)", text):
            return datetime.fromisoformat(found[0])
        if found := re.search(r"(?:^|\|)(\d{10})\b", text):
            return datetime.fromtimestamp(int(found[1]), now.tzinfo)
        if found := re.search(r"(?:again|resets?|retry) (?:in|after) ((?:[\d.]+ ?[smhd][a-z]*,? ?)+)", text, re.I):
            parts = re.findall(r"([\d.]+) ?([smhd])", found[1].lower())
            return now + timedelta(seconds=sum(float(count) * _SECONDS[unit] for count, unit in parts))
        if found := _CLOCK_TIME.search(text):
            return _next_on_the_clock(found, now)
    return None


def _next_on_the_clock(found: re.Match[str], now: datetime) -> datetime:
    """A time that has only just passed is today's: the limit is slow to lift, and not a whole day away."""
    there = now.astimezone(zoneinfo.ZoneInfo(found["zone"])) if found["zone"] else now
    hour = int(found["hour"]) % 12 + 12 * (found["half"].lower() == "p")
    moment = there.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    if found["month"]:
        month = _MONTHS.index(found["month"].lower()) + 1
        return moment.replace(year=there.year + (month < there.month - 6), month=month, day=int(found["day"]))
    return moment if moment > now - timedelta(minutes=30) else moment + timedelta(days=1)
