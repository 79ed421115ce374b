"""This program is an agent that follows a script and needs no model. It speaks the Agent Client Protocol on stdio.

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

Json = dict[str, Any]

_MODES = ("default", "acceptEdits", "plan", "bypassPermissions")
_OPTIONS = [
    {"optionId": "allow-once", "name": "Allow", "kind": "allow_once"},
    {"optionId": "reject-once", "name": "Refuse", "kind": "reject_once"},
]


class RpcError(Exception):
    """This exception fails the current request. Its argument is the JSON-RPC error to respond with."""


class TurnEnded(Exception):
    """This exception ends a turn early. Its argument is the stop reason."""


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
        {key: found.expand(_template(value)) if isinstance(value, str) else value for key, value in step.items()}
        for rule in rules
        if (found := re.search(rule.get("when", ""), prompt))
        for step in rule["steps"]
    ]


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

    def serve(self) -> None:
        for line in sys.stdin.buffer:
            message = json.loads(line)
            if "method" not in message:
                self._answers.put(message.get("result") or {})
            elif message["method"] == "session/cancel":
                self._cancelled.set()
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
            return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
        if method in ("session/new", "session/load"):
            return self._open(params.get("sessionId"))
        if method == "session/set_mode":
            self._mode = params["modeId"]
        elif method == "session/prompt":
            return self._turn("".join(block.get("text", "") for block in params["prompt"]))
        return {}

    def _open(self, session: str | None) -> Json:
        self._session = session or str(uuid.uuid4())
        if session and not self._history.exists():
            raise RpcError({"code": -32002, "message": "Resource not found"})
        for line in self._history.read_text().split("\n")[:-1] if session else []:
            self._send(method="session/update", params={"sessionId": session, "update": json.loads(line)})
        modes = {"currentModeId": self._mode, "availableModes": [{"id": mode, "name": mode} for mode in _MODES]}
        model = {"id": "model", "name": "Model", "type": "select", "currentValue": "simulated", "options": []}
        return {"sessionId": self._session, "modes": modes, "configOptions": [model]}

    def _turn(self, prompt: str) -> Json:
        """Plays the steps for one prompt.

        The remaining steps are kept on disk, so that if the process is killed, a prompt that matches no rule carries
        on.
        """
        left = self._history.with_suffix(".left")
        steps = steps_for(prompt) or (left.exists() and json.loads(left.read_text()))
        steps = steps or [{"say": f"(simulated) I was asked: {prompt.strip().partition(chr(10))[0]}"}]
        _save_steps(left, steps)
        self._append_history(_chunk("user_message_chunk", prompt))
        self._tokens, reason = None, "end_turn"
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
                ran = subprocess.run(["sh", "-c", script], stdin=subprocess.DEVNULL, capture_output=True)
                self._tool("Bash", script, (ran.stdout + ran.stderr).decode(errors="replace"), ran.returncode != 0)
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
            self._require_permission(f"Write {path}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        self._tool("Write", f"Write {path}", "written", False)

    def _require_permission(self, title: str) -> None:
        if self._mode == "bypassPermissions":
            return
        call = {"toolCallId": str(uuid.uuid4()), "title": title}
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
        home = os.environ["SPWN_HOME"]
        is_confined = Path.home().is_relative_to(Path(home, "confined"))  # and so can keep nothing in SPWN_HOME
        return Path(Path.home() if is_confined else home, "simulated", f"{self._session}.jsonl")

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


def _chunk(kind: str, text: str) -> Json:
    return {"sessionUpdate": kind, "content": {"type": "text", "text": text}, "messageId": str(uuid.uuid4())}


if __name__ == "__main__":
    Simulated().serve()
