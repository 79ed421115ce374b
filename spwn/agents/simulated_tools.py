"""Calls MCP servers and the `deny` hook for the simulated agent. Only the standard library is imported."""

import json
import os
import subprocess
from typing import Any

Json = dict[str, Any]


def call_tool(server: Json, name: str, arguments: Json) -> tuple[str, bool]:
    """Starts the server for one call, and returns the result's text and whether it is an error."""
    env = {**os.environ, **{each["name"]: each["value"] for each in server["env"]}}
    with subprocess.Popen(
        [server["command"], *server["args"]], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env
    ) as process:
        client = {"name": "simulated", "version": "1"}
        _exchange(process, "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        _send(process, method="notifications/initialized")
        answer = _exchange(process, "tools/call", {"name": name, "arguments": arguments})
        process.terminate()
    if "error" in answer:
        return answer["error"]["message"], True
    result = answer["result"]
    return "".join(each.get("text", "") for each in result["content"]), bool(result.get("isError"))


def why_refused(opened_with: Json, command: str) -> str | None:
    """Runs the session's `deny` hook on a command as Claude Code would, and returns the reason if it refuses."""
    settings = opened_with["_meta"]["claudeCode"]["options"].get("settings")
    if not settings:
        return None
    hook, event = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"], {"tool_input": {"command": command}}
    said = subprocess.run(["/bin/sh", "-c", hook], input=json.dumps(event).encode(), capture_output=True, check=True)
    return json.loads(said.stdout).get("hookSpecificOutput", {}).get("permissionDecisionReason") or None


def _send(process: subprocess.Popen[bytes], **message: object) -> None:
    assert process.stdin
    process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    process.stdin.flush()


def _exchange(process: subprocess.Popen[bytes], method: str, params: Json) -> Json:
    _send(process, id=method, method=method, params=params)
    for line in process.stdout or ():
        if (message := dict(json.loads(line))).get("id") == method:
            return message
    raise ConnectionError("the MCP server has ended")
