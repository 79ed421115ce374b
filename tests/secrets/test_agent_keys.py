"""The real adapters log in with a key from `spwn secret`, and follow it when it is replaced."""

import json
import sys
from pathlib import Path

import psutil
import pytest

from tests.secrets.test_secrets import files_holding, set_secret
from tests.support import mcp_server
from tests.support.loopback import Loopback, Reply
from tests.support.mock_model import script
from tests.support.project import wait_until
from tests.support.real_agents import Claude, Codex, with_a_key

FIRST, SECOND = "dummy-key-the-first-0123", "dummy-key-the-second-0123"


@pytest.mark.parametrize(
    ("kind", "name", "confine"), [(Claude, "ANTHROPIC_API_KEY", True), (Codex, "OPENAI_API_KEY", False)]
)
def test_a_live_run_goes_on_with_the_new_key(confining, model, kind, name, confine):
    spwn = confining
    with_a_key(kind, spwn, model)
    del spwn.env[name]
    if kind is Codex:
        spwn.write("../user/.codex/config.toml", f'openai_base_url = "{model.url}/v1"\nfeatures.plugins = false')
    set_secret(spwn, name, FIRST)
    spwn.start(
        """
        const session = await spwn.sessions.create();
        await session.prompt("First");
        await spwn.ask("go", "Go on?");
        await session.prompt("Second");
        """,
        meta={"confine": confine},
    )
    [question] = wait_until(lambda: spwn.json("inbox") or spwn.json("runs")[0]["error"], 90)
    set_secret(spwn, name, SECOND), spwn("reply", question["id"], "yes")

    assert spwn.wait_for_end()["status"] == "finished"
    first, *_, last = [str(request.headers) for request in model.requests if b"First" in request.body]
    assert FIRST in first and SECOND in last
    assert files_holding(spwn, FIRST, SECOND) == ["secrets.json"]


def test_a_secret_reaches_an_mcp_server_by_no_command_line(spwn, model):
    """Claude Code's SDK can pass these settings as an argument, and its adapter must not have it do so."""
    agent, command_lines = Claude(spwn, model), []
    spwn.commit({"server.py": Path(mcp_server.__file__).read_text()})
    set_secret(spwn, "MCP_KEY", FIRST)

    def on_the_web(request):
        command_lines.extend(" ".join(each.info["cmdline"] or []) for each in psutil.process_iter(["cmdline"]))
        return Reply(200, reply) if (reply := mcp_server.answer(request.json)) else Reply(202, b"")

    with Loopback({"POST /mcp": on_the_web, "GET /mcp": Reply(405, b"")}) as web:
        steps = script(agent.call("greet", {}, "web"), agent.call("greet", {}, "local"))
        spwn.result(
            f"""
            const key = spwn.secrets.MCP_KEY, mcpServers = {{
              local: {{ command: "{sys.executable}", args: ["server.py"], env: {{ GREETING: `local ${{key}}` }} }},
              web: {{ url: `{web.url}/mcp?key=${{key}}`, headers: {{ authorization: `Bearer ${{key}}` }} }},
            }};
            const session = await spwn.sessions.create({{ mcpServers, onPermission: () => "allow" }});
            await session.prompt({json.dumps(steps)});
            """,
            meta={"secrets": ["MCP_KEY"]},
        )
    assert (web.requests[0].headers["authorization"], web.requests[0].query) == (f"Bearer {FIRST}", {"key": FIRST})
    assert f"local {FIRST}".encode() in model.requests_with_tools[-1].body
    assert command_lines and not any(FIRST in each for each in command_lines)
    assert "spwn.db" not in " ".join(files_holding(spwn, FIRST))
