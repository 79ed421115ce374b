"""A program that acts as an agent, following a script with no model. It speaks the Agent Client Protocol on stdio.

`docs/agents.md` describes the script. Only the standard library is imported, so that the program starts at once.
"""

import json
import os
import queue
import re
import subprocess
import sys
import threading
import tomllib
import uuid
from pathlib import Path
from typing import Any

from spwn.agents.simulated_tools import call_tool, why_refused

Json = dict[str, Any]

_MODES = ("default", "acceptEdits", "plan", "bypassPermissions")
_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True},
    "sessionCapabilities": {"fork": {}, "systemPrompt": {}},
}
_OPTIONS = [
    {"optionId": "allow-once", "name": "Allow", "kind": "allow_once"},
    {"optionId": "reject-once", "name": "Refuse", "kind": "reject_once"},
]


class RpcError(Exception):
    """Fails the current request. Its argument is the JSON-RPC error to respond with."""


class TurnEnded(Exception):
    """Ends a turn early. Its argument is the stop reason."""


def steps_for(prompt: str) -> list[Json]:
    """Returns the steps of every rule that matches `prompt`, with each `$N` replaced by that group of the match."""
    named = os.environ.get("SPWN_SIMULATED_SCRIPT")
    path = Path(named or Path(os.environ.get("SPWN_PROJECT_DIR", "."), ".spwn", "simulated.toml"))
    try:
        rules = tomllib.loads(path.read_text("utf-8-sig")).get("turn", []) if named or path.exists() else []
    except (OSError, ValueError) as error:
        why = "it is not UTF-8 text; save it as UTF-8" if isinstance(error, UnicodeError) else error
        raise RpcError({"code": -32603, "message": f"{path}: {why}"}) from None
    return [
        _expanded(step, found)
        for rule in rules
        if (found := re.search(rule.get("when", ""), prompt))
        for step in rule["steps"]
    ]


def _expanded(value: Any, found: re.Match[str]) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(each, found) for key, each in value.items()}
    return found.expand(_template(value)) if isinstance(value, str) else value


def _template(text: str) -> str:
    return re.sub(r"\$(\d)", r"\\g<\1>", text.replace("\\", "\\\\"))


class Simulated:
    def __init__(self) -> None:
        self._answers: queue.SimpleQueue[Json] = queue.SimpleQueue()
        self._cancelled = threading.Event()
        self._writing = threading.Lock()
        self._session = ""
        self._mode = "default"
        self._tokens: int | None = None
        self._opened_with: Json = {}
        self._steps: list[Json] | None = None
        """The steps that the turn under way has yet to play."""
        self._steered = threading.Event()

    def serve(self) -> None:
        for line in sys.stdin.buffer:
            message = json.loads(line)
            if "method" not in message:
                self._answers.put(message.get("result") or {})
            elif message["method"] == "session/cancel":
                self._cancelled.set()
            elif message["method"] == "_session/steering":
                self._respond(message)
            elif "id" in message:
                self._cancelled.clear()
                threading.Thread(target=self._respond, args=[message], daemon=True).start()

    def _respond(self, request: Json) -> None:
        try:
            self._send(id=request["id"], result=self._result(request["method"], request.get("params", {})))
        except RpcError as failure:
            self._send(id=request["id"], error=failure.args[0])
        except Exception as error:
            self._send(id=request["id"], error={"code": -32603, "message": f"its script is at fault: {error!r}"})

    def _result(self, method: str, params: Json) -> Json:
        if method == "initialize":
            return {
                "protocolVersion": 1,
                "agentCapabilities": _CAPABILITIES,
                "_meta": {"steering": {"supported": True}},
            }
        if method in ("session/new", "session/load"):
            self._opened_with = params
            return self._open(params.get("sessionId"))
        if method == "session/fork":
            self._session = params["sessionId"]
            source, self._session = self._history, str(uuid.uuid4())
            self._history.write_text(
                "".join(each for each in source.read_text().splitlines(True) if '"cost"' not in each)
            )
            return {"sessionId": self._session}
        if method == "_session/steering":
            return self._steer(_text_of(params))
        if method == "session/set_mode":
            self._mode = params["modeId"]
        elif method == "session/prompt":
            return self._turn(_text_of(params))
        return {}

    def _open(self, session: str | None) -> Json:
        self._session = session or str(uuid.uuid4())
        if session and not self._history.exists():
            raise RpcError({"code": -32002, "message": "Resource not found"})
        for line in self._history.read_text().split("\n")[:-1] if session else []:
            self._send(method="session/update", params={"sessionId": session, "update": json.loads(line)})
        modes = {"currentModeId": self._mode, "availableModes": [{"id": mode, "name": mode} for mode in _MODES]}
        model = {"id": "model", "name": "Model", "type": "select", "currentValue": "simulated", "options": []}
        effort = {**model, "id": "thought_level", "name": "Effort"}
        return {"sessionId": self._session, "modes": modes, "configOptions": [model, effort]}

    def _steer(self, text: str) -> Json:
        """Handles a steering message, by playing the steps of the rules that match it next."""
        if (steps := self._steps) is None:
            return {"outcome": "promptRequired"}
        self._append_history(_chunk("user_message_chunk", text))
        steps[:0] = steps_for(text) or [{"say": f"(simulated) I was told: {text}"}]
        self._steered.set()
        return {"outcome": "injected"}

    def _turn(self, prompt: str) -> Json:
        """Plays the steps for one prompt.

        The remaining steps are kept on disk. If the process is killed, a later prompt that matches no rule resumes
        them.
        """
        left = self._history.with_suffix(".left")
        steps = steps_for(prompt) or (left.exists() and json.loads(left.read_text()))
        steps = steps or [{"say": f"(simulated) I was asked: {prompt.strip().partition(chr(10))[0]}"}]
        _save_steps(left, steps)
        self._append_history(_chunk("user_message_chunk", prompt))
        self._tokens, self._steps, reason = None, steps, "end_turn"
        self._steered.clear()
        try:
            while steps:
                if "exit" in steps[0]:
                    left.unlink()
                self._play(steps.pop(0))
                _save_steps(left, steps or [{"say": "(simulated) I had finished."}])
                if self._cancelled.is_set():
                    raise TurnEnded("cancelled")
        except TurnEnded as ended:
            reason = ended.args[0]
        finally:
            self._steps = None
            left.unlink(missing_ok=True)
        return {"stopReason": reason, "usage": None if self._tokens is None else {"totalTokens": self._tokens}}

    def _play(self, step: Json) -> None:
        match step:
            case {"say": text}:
                self._update(_chunk("agent_message_chunk", text))
            case {"think": text}:
                self._update(_chunk("agent_thought_chunk", text))
            case {"write": path}:
                self._write(Path(path), step.get("text", ""))
            case {"run": script}:
                self._run(script)
            case {"call": name}:
                self._call(step.get("server", "spwn"), name, step.get("input", {}))
            case {"recall": True}:
                self._update(_chunk("agent_message_chunk", "\n".join(self._instructions_and_prompts())))
            case {"await_steering": True}:
                while not (self._steered.wait(0.05) or self._cancelled.is_set()):
                    pass
                self._steered.clear()
            case {"permission": title}:
                self._require_permission(title)
            case {"question": question}:
                self._ask(question, step.get("options", []))
            case {"sleep": seconds}:
                self._cancelled.wait(float(seconds))
            case {"fail": message}:
                raise RpcError({"code": int(step.get("code", -32603)), "message": message})
            case {"exit": code}:
                os._exit(int(code))
            case {"tokens": _} | {"usd": _}:
                self._spend(step)
            case _:
                raise ValueError(f"unknown step {step}")

    def _write(self, path: Path, text: str) -> None:
        if self._mode in ("default", "plan"):
            self._require_permission(f"Write {path}", kind="edit", locations=[{"path": str(path.absolute())}])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        self._tool("Write", f"Write {path}", "written", False)

    def _run(self, script: str) -> None:
        if why := why_refused(self._opened_with, script):
            return self._tool("Bash", script, why, True)
        if self._opened_with["_meta"]["spwn"]["hasPolicy"]:
            self._require_permission(script, kind="execute", rawInput={"command": script})
        ran = subprocess.run(["sh", "-c", script], stdin=subprocess.DEVNULL, capture_output=True)
        return self._tool("Bash", script, (ran.stdout + ran.stderr).decode(errors="replace"), ran.returncode != 0)

    def _call(self, server: str, name: str, given: Json) -> None:
        found = {each["name"]: each for each in self._opened_with["mcpServers"]}[server]
        call = {"toolCallId": str(uuid.uuid4()), "name": f"mcp__{server}__{name}", "title": name}
        self._update({"sessionUpdate": "tool_call", **call, "rawInput": given})
        text, failed = call_tool(found, name, given)
        status = "failed" if failed else "completed"
        self._update({"sessionUpdate": "tool_call_update", **call, "status": status, "rawOutput": text})
        self._update(_chunk("agent_message_chunk", f"{name} {'failed' if failed else 'gave'}: {text}"))

    def _instructions_and_prompts(self) -> list[str]:
        instructions = self._opened_with.get("systemPrompt", {}).get("content", [])
        updates = map(json.loads, self._history.read_text().split("\n")[:-1])
        prompts = [each["content"] for each in updates if each["sessionUpdate"] == "user_message_chunk"]
        return [each["text"] for each in (*instructions, *prompts)]

    def _require_permission(self, title: str, **about: object) -> None:
        if self._mode == "bypassPermissions":
            return
        call = {"toolCallId": str(uuid.uuid4()), "title": title, **about}
        answer = self._request("session/request_permission", toolCall=call, options=_OPTIONS)
        if answer.get("outcome", {}).get("optionId") != "allow-once":
            self._update(_chunk("agent_message_chunk", f"I was not allowed to: {title}"))
            raise TurnEnded("cancelled" if self._cancelled.is_set() else "end_turn")

    def _ask(self, question: str, options: list[str]) -> None:
        schema = {"type": "object", "properties": {"answer": {"type": "string", "enum": options}}}
        answer = self._request("elicitation/create", mode="form", message=question, requestedSchema=schema)
        self._update(
            _chunk("agent_message_chunk", f"You answered: {answer.get('content', {}).get('answer', 'nothing')}")
        )

    def _spend(self, step: Json) -> None:
        if "tokens" in step:
            self._tokens = (self._tokens or 0) + int(step["tokens"])
        if "usd" in step:
            lines = self._history.read_text().split("\n")[:-1]
            before = max((json.loads(line).get("cost", {}).get("amount", 0) for line in lines), default=0)
            cost = {"amount": before + float(step["usd"]), "currency": "USD"}
            self._update(
                {"sessionUpdate": "usage_update", "used": int(step.get("context", 0)), "size": 0, "cost": cost}
            )

    def _tool(self, name: str, title: str, output: str, failed: bool) -> None:
        call = {"toolCallId": str(uuid.uuid4()), "name": name, "title": title}
        self._update(
            {"sessionUpdate": "tool_call", **call, "status": "failed" if failed else "completed", "rawOutput": output}
        )

    @property
    def _history(self) -> Path:
        is_confined = Path("/run/spwn/relay").exists()  # a sandbox cannot write to SPWN_HOME
        return Path(Path.home() if is_confined else os.environ["SPWN_HOME"], "simulated", f"{self._session}.jsonl")

    def _append_history(self, update: Json) -> None:
        with self._history.open("a") as history:
            history.write(json.dumps(update) + "\n")

    def _update(self, update: Json) -> None:
        self._append_history(update)
        self._send(method="session/update", params={"sessionId": self._session, "update": update})

    def _request(self, method: str, **params: object) -> Json:
        self._send(id=str(uuid.uuid4()), method=method, params={"sessionId": self._session, **params})
        return self._answers.get()

    def _send(self, **message: object) -> None:
        with self._writing:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def _save_steps(path: Path, steps: list[Json]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".new").write_text(json.dumps(steps))
    path.with_suffix(".new").replace(path)


def _text_of(params: Json) -> str:
    return "".join(block.get("text", "") for block in params["prompt"])


def _chunk(kind: str, text: str) -> Json:
    return {"sessionUpdate": kind, "content": {"type": "text", "text": text}, "messageId": str(uuid.uuid4())}


if __name__ == "__main__":
    Simulated().serve()
