"""Configures Claude Code and Codex in their own formats, for what the Agent Client Protocol has no field for.

Both time out a slow MCP tool, so their timeouts are raised. Both also run some commands without asking, which the
session's `deny` list must still see, so they are given a hook to call before each command.
"""

import hashlib
import json
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spwn.agents import relay
from spwn.agents.definitions import Agent
from spwn.agents.equipment import SERVER_NAME, Equipment
from spwn.agents.protocol import Adapter, adapter_named
from spwn.core.environment import OWN_PROGRAMS
from spwn.core.errors import SpwnError

_TOOL_SECONDS = 24 * 86_400  # JavaScript's timers hold no more than 24.8 days
_HOOK_SECONDS = 600
_COMMAND_TOOLS = "Bash|Monitor"


def adapter_of(agent: Agent) -> Adapter:
    """Guesses which adapter a definition starts from its command, for use before the adapter has given its name."""
    return adapter_named(" ".join(Path(word).name for word in agent.definition.command))


def relay_command(address: str, purpose: str) -> list[str]:
    """Returns the command that starts the relay. If `address` is a port, the command is for a sandbox."""
    program = [f"{OWN_PROGRAMS}/relay"] if address.isdigit() else [sys.executable, "-IS", relay.__file__]
    return [*program, address, purpose]


def variables(adapter: Adapter, equipment: Equipment, address: str, given: Mapping[str, str]) -> dict[str, str]:
    if adapter == "claude" and equipment.serves_tools:
        patient = {"CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0", "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0"}
        return {**patient, "MCP_TOOL_TIMEOUT": str(_TOOL_SECONDS * 1000)}
    if adapter == "codex" and address:
        return {"CODEX_CONFIG": json.dumps(_codex_config(equipment, address, given.get("CODEX_CONFIG") or "{}"))}
    return {}


def claude_options(equipment: Equipment, address: str) -> dict[str, Any]:
    return {"settings": {"hooks": {"PreToolUse": [_hook(address)]}}} if equipment.deny else {}


def refusal_from_hook(reason: str | None) -> dict[str, Any]:
    refusal = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": refusal} if reason else {}


def _hook(address: str) -> dict[str, Any]:
    command = shlex.join(relay_command(address, "check"))
    handler = {"type": "command", "command": command, "timeout": _HOOK_SECONDS, "async": False}
    return {"matcher": _COMMAND_TOOLS, "hooks": [handler]}


def parse_codex_config(own: str) -> dict[str, Any]:
    try:
        return dict(json.loads(own))
    except (ValueError, TypeError):
        raise SpwnError("invalid", "CODEX_CONFIG is not a JSON object") from None


def _codex_config(equipment: Equipment, address: str, own: str) -> dict[str, Any]:
    config = parse_codex_config(own)
    if equipment.serves_tools:
        program, *arguments = relay_command(address, "tools")
        terms = {"required": True, "tool_timeout_sec": _TOOL_SECONDS, "default_tools_approval_mode": "approve"}
        server = {"command": program, "args": arguments, **terms}
        config["mcp_servers"] = {**config.get("mcp_servers", {}), SERVER_NAME: server}
    if equipment.deny:  # Codex runs a hook only if it is marked as trusted, by position and hash
        hooks, hook = config.get("hooks", {}), _hook(address)
        earlier, identity = hooks.get("PreToolUse", []), {"event_name": "pre_tool_use", **hook}
        digest = hashlib.sha256(
            json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
        )
        trust = {
            f"/<session-flags>/config.toml:pre_tool_use:{len(earlier)}:0": {
                "trusted_hash": f"sha256:{digest.hexdigest()}"
            }
        }
        config["hooks"] = {**hooks, "PreToolUse": [*earlier, hook], "state": {**hooks.get("state", {}), **trust}}
    return config
