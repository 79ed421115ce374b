"""Holds a session's equipment (`agents/equipment.py`) together with the workflow's callbacks that go with it.

The equipment is stored, and outlasts the server. A callback is a JavaScript function, so it lasts only as long as the
attempt that gave it.
"""

import json
import shutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from spwn.agents.equipment import Equipment, EquipOptions, ToolResult
from spwn.agents.protocol import Request
from spwn.core.errors import SpwnError
from spwn.core.files import expand_home
from spwn.core.masking import masks_for
from spwn.hooks.runner import HookPromptHandler
from spwn.sessions.principal import Principal
from spwn.store.sessions import SessionRow
from spwn.store.variables import KeptVariables, key_of

_MAY_HOLD_SECRETS = {"env", "mcp_servers"}


@dataclass
class Handlers:
    """The callbacks in one call's options. Each takes the session's id, and returns None once its run has ended."""

    on_hook_prompt: HookPromptHandler | None = None
    call_tool: Callable[[str, str, dict[str, Any]], Awaitable[ToolResult | None]] | None = None
    on_permission: Callable[[str, Request], Awaitable[Literal["allow", "deny"] | None]] | None = None
    tools: dict[str, Any] | None = None
    """The spec of each tool that `call_tool` runs."""
    owner: object = None
    """The attempt that gave these callbacks."""

    def take(self, newer: "Handlers") -> None:
        vars(self).update({name: value for name, value in vars(newer).items() if value is not None})


class Kit:
    def __init__(self, row: SessionRow, variables: KeptVariables) -> None:
        self.handlers = Handlers()
        """For each kind of callback, the latest one from an attempt that is still running."""
        self._by_owner: dict[object, Handlers] = {}
        self._row = row
        self._variables = variables
        kept = variables.read(row.variables) or {}
        self.is_incomplete = bool(row.variables and not kept)
        """True if the session's variables and MCP servers have been lost, as when a backup without them is restored."""
        self.equipment = Equipment.model_validate(row.equipment | json.loads(kept.get("equipment", "{}")))
        self.masks = masks_for(self.equipment.secrets)

    def take(self, given: Handlers) -> None:
        self._by_owner[given.owner] = own = self._by_owner.pop(given.owner, Handlers())
        own.take(given)
        self.handlers.take(given)

    def drop(self, owner: object) -> None:
        self._by_owner.pop(owner, None)
        vars(self.handlers).update(vars(Handlers()))
        for each in self._by_owner.values():
            self.handlers.take(each)
        if self.handlers.tools is not None:
            self.change_to(self.equipment.model_copy(update={"tools": self.handlers.tools}))

    def change_to(self, equipment: Equipment) -> None:
        """Replaces the equipment in memory. The caller must then call `save`."""
        self.equipment, self.masks = equipment, self.masks | masks_for(equipment.secrets)
        self.is_incomplete &= not (equipment.env or equipment.mcp_servers)
        self._row.equipment = equipment.model_dump(exclude=_MAY_HOLD_SECRETS, exclude_defaults=True)

    async def save(self, store_row: Callable[[], Awaitable[object]]) -> None:
        """Calls `store_row`, after saving the options that may hold secrets apart from the row."""
        secret = self.equipment.model_dump(include=_MAY_HOLD_SECRETS, exclude_defaults=True)
        before = self._row.variables
        if secret:
            self._row.variables = key_of(kept := {"equipment": json.dumps(secret)})
            async with self._variables.keeping(kept):
                await store_row()
        else:
            self._row.variables = before if self.is_incomplete else None
            await store_row()
        self._variables.erase_if_unused(before)


def equipment_from(
    options: EquipOptions | None, handlers: Handlers, principal: Principal, before: Equipment
) -> Equipment:
    """Returns `before`, with each option that this call has given replaced."""
    given = {name: getattr(options, name) for name in options.model_fields_set} if options else {}
    changes = {name: value for name, value in given.items() if name in EquipOptions.model_fields}
    for name, server in changes.get("mcp_servers", {}).items():
        server.command = server.command and _found(name, server.command, principal)
    changes |= {} if handlers.tools is None else {"tools": handlers.tools}
    changes |= {"has_on_permission": True} if handlers.on_permission else {}
    return before.model_copy(update=changes)


def _found(name: str, command: str, principal: Principal) -> str:
    """Returns the absolute path of an MCP server's program, which the protocol requires.

    A relative path starts at the project, since the agent could change a worktree's copy.
    """
    program = (
        str(principal.project.dir / expand_home(command, principal.env.get("HOME"))) if "/" in command else command
    )
    if found := shutil.which(program, path=principal.env.get("PATH")):
        return found
    raise SpwnError("invalid", f"mcpServers.{name}: there is no program '{command}' to run")
