"""From the ways that agents report trouble to spwn's error codes."""

from typing import Any

from spwn.agents.definitions import Agent
from spwn.errors import SpwnError

_LOGGED_OUT = -32000
_NOT_FOUND = -32002


def translate(agent: Agent, code: int, message: str, data: Any) -> SpwnError:
    details = data if isinstance(data, dict) else {}
    said = message.removeprefix("Internal error: ")
    if (more := details.get("details") or details.get("message")) and str(more) not in said:
        said += f": {more}"
    if code == _LOGGED_OUT or details.get("errorKind") == "authentication_failed":
        return SpwnError("agent-login", f"{agent.name} is not logged in ({said}): {agent.how_to_log_in}")
    if code == _NOT_FOUND:
        return SpwnError("not-found", f"{agent.name}: {said}")
    return SpwnError("agent-error", f"{agent.name} failed: {said}")
