"""Gathers what an agent has said of each tool call, since one update or request gives only some of a call's fields."""

import asyncio
import contextlib
from typing import Any

from spwn.core.waiting import Signal

_PLAN_SECONDS = 2


class ToolCalls:
    def __init__(self) -> None:
        self._open: dict[str, dict[str, Any]] = {}
        self._changed = Signal()

    def note(self, update: dict[str, Any]) -> dict[str, Any]:
        """Takes in an update that has a `toolCallId`, and returns all that is known of that call."""
        known = self._merged(update)
        if update.get("status") in ("completed", "failed"):
            self._open.pop(update["toolCallId"], None)
        else:
            self._open[update["toolCallId"]] = known
        self._changed.notify()
        return known

    def clear(self) -> None:
        self._open.clear()

    async def asked_about(self, call: dict[str, Any]) -> dict[str, Any]:
        """Returns all that is known of the call in a request for permission.

        Claude Code may ask to have a plan approved just before it sends the update that holds the plan.
        """
        if self._lacks_its_plan(call):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.until(lambda: not self._lacks_its_plan(call)), _PLAN_SECONDS)
        return self._merged(call)

    def _lacks_its_plan(self, call: dict[str, Any]) -> bool:
        known = self._merged(call)
        return known.get("kind") == "switch_mode" and not known.get("rawInput")

    def _merged(self, fields: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in fields.items() if value}
        return self._open.get(fields.get("toolCallId", ""), {}) | given
