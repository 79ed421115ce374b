"""Real agents on the mock model, with a fresh HOME and a dummy key, and how each one words its tool calls."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.project import NODE_PROGRAMS, ROOT

NODE = shutil.which("node", path=f"{ROOT}/.venv/node/bin:{os.environ['PATH']}")
KEY = "dummy-key-0123456789"


class RealAgent:
    program = ""

    def __init__(self, spwn, model):
        """Makes it the one agent that is installed. Whatever is not for loopback goes to the mock, which refuses it."""
        self.spwn, self.model = spwn, model
        spwn.add_to_path(NODE, NODE_PROGRAMS / self.program)
        del spwn.env["SPWN_AGENT"]
        spwn.env |= {"HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1"}
        self.log_in()

    def log_in(self):
        raise NotImplementedError

    def run_unasked(self, command):
        return self.run(command)


class Claude(RealAgent):
    program = "claude-agent-acp"
    reports_cost = True

    def log_in(self):
        self.spwn.env |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "1",
        }

    def use_a_key(self):
        self.spwn.env["ANTHROPIC_API_KEY"] = KEY

    def log_out(self):
        del self.spwn.env["ANTHROPIC_API_KEY"]

    def write(self, path):
        return {"tool": "Write", "input": {"file_path": path, "content": "written\n"}}

    def run(self, command, **more):
        return {"tool": "Bash", "input": {"command": command, **more}}

    def call(self, tool, given, server="spwn"):
        return {"tool": f"mcp__{server}__{tool}", "input": given}

    def ask(self, question, labels):
        options = [{"label": label, "description": label} for label in labels]
        asked = {"question": question, "header": "Choice", "multiSelect": False, "options": options}
        return {"tool": "AskUserQuestion", "input": {"questions": [asked]}}

    @property
    def no_credit(self):
        message = "Your credit balance is too low to access the Anthropic API"
        return {"status": 400, "error": {"type": "invalid_request_error", "message": message}}

    def usage_limit(self, resets_at):
        headers = {"anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-reset": resets_at}
        return {"status": 429, "headers": headers}


class Codex(RealAgent):
    program = "codex-acp"
    reports_cost = False

    def log_in(self):
        if int(subprocess.check_output([NODE, "-p", "parseInt(process.versions.node)"])) < 22:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("the Codex adapter needs Node 22 or newer")
        self.spwn.env |= {"MOCK_KEY": "dummy", "NO_BROWSER": "1"}
        self.config = self.spwn.write(
            self.spwn.scratch / "user" / ".codex" / "config.toml",
            f"""
            model_provider = "mock"
            [features]
            default_mode_request_user_input = true
            [model_providers.mock]
            name = "mock"
            base_url = "{self.model.url}/v1"
            wire_api = "responses"
            env_key = "MOCK_KEY"
            request_max_retries = 0
            stream_max_retries = 0
            """,
        )

    def use_a_key(self):
        self.log_out()
        self.spwn.env |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{self.model.url}/v1"}

    def log_out(self):
        self.config.unlink()

    def run_unasked(self, command):
        arguments = {"cmd": command, "login": False, "yield_time_ms": 30_000}
        return {
            "tool": "exec",
            "input": f'// @exec: {{"yield_time_ms": 60000}}\ntext(await tools.exec_command({json.dumps(arguments)}))',
        }

    def write(self, path):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+written\n*** End Patch"
        return {"tool": "exec", "input": f"text(await tools.apply_patch({json.dumps(patch)}))"}

    def run(self, command):
        arguments = {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "It is needed"}
        return {"tool": "exec", "input": f"text(await tools.exec_command({json.dumps(arguments)}))"}

    def call(self, tool, given, server="spwn"):
        called = f"text(await tools.mcp__{server}__{tool}({json.dumps(given)}))"
        return {"tool": "exec", "input": f'// @exec: {{"yield_time_ms": 60000}}\n{called}'}

    def ask(self, question, labels):
        options = [{"label": label, "description": label} for label in labels]
        asked = {"id": "choice", "question": question, "header": "Choice", "options": options}
        return {"tool": "request_user_input", "input": {"questions": [asked]}}

    def usage_limit(self, resets_at):
        return {"status": 429, "error": {"type": "usage_limit_reached", "resets_at": resets_at}}

    @property
    def no_credit(self):
        return {"status": 429, "error": {"type": "insufficient_quota", "code": "insufficient_quota"}}


class Gemini(RealAgent):
    program = "gemini"

    def log_in(self):
        self.spwn.env |= {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": "dummy", "SPWN_AGENT": "gemini"}
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        self.spwn.write(self.spwn.scratch / "user/.gemini/settings.json", json.dumps(settings))

    def use_a_key(self):
        self.spwn.env["GEMINI_API_KEY"] = KEY


def with_a_key(kind, spwn, model):
    """Makes it the one agent that is installed, with a key that lets it be confined."""
    (spwn.home / "agents/simulated.toml").unlink()
    agent = kind(spwn, model)
    agent.use_a_key()
    return agent
