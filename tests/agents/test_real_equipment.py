"""What the real adapters do with a session's equipment, confined and not."""

import base64
import json
import sys
from pathlib import Path

import pytest

from tests.support import mcp_server
from tests.support.loopback import Loopback, Reply
from tests.support.mock_model import TOKENS_IN, TOKENS_OUT, script
from tests.support.project import wait_until
from tests.support.real_agents import Claude, Codex, Gemini, with_a_key

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


@pytest.fixture(params=[Claude, Codex])
def kind(request):
    return request.param


@pytest.fixture(
    params=[
        pytest.param((Claude, True), id="confined-Claude"),
        pytest.param((Codex, False), id="plain-Codex"),
        pytest.param((Claude, False), id="plain-Claude", marks=pytest.mark.thorough),
        pytest.param((Codex, True), id="confined-Codex", marks=pytest.mark.thorough),
    ]
)
def agent(request, spwn, model):
    kind, is_confined = request.param
    if is_confined:
        return with_a_key(kind, request.getfixturevalue("confining"), model)
    return kind(spwn, model)


def prompt(*steps, words=""):
    """As a JavaScript string."""
    return json.dumps(f"{words} {script(*steps)}")


def test_it_has_its_tools_servers_instructions_effort_variables_and_files(spwn, model, agent):
    spwn.configure(max_agents=1)
    spwn.write("shot.png", base64.b64decode(PIXEL)), spwn.write("notes.txt", "TAG_note @secret.txt")
    spwn.commit({"server.py": Path(mcp_server.__file__).read_text(), "secret.txt": "TAG_secret"})

    def on_the_web(request):
        reply = mcp_server.answer(request.json)
        return Reply(200, reply) if reply else Reply(202, b"")

    steps = [
        agent.call("review", {"part": 7}),
        agent.call("review", {"part": "tests"}),
        agent.call("greet", {}, "local"),
        agent.call("greet", {}, "web"),
        agent.run("echo $EXTRA"),
        {"recall": True},
    ]
    with Loopback({"POST /mcp": on_the_web, "GET /mcp": Reply(405, b"")}) as web:
        servers = {
            "local": {"command": sys.executable, "args": ["server.py"], "env": {"GREETING": "TAG_local"}},
            "web": {"url": f"{web.url}/mcp", "headers": {"x-who": "me"}},
        }
        turn, calls, blocks = spwn.result(f"""
            const calls = [], schema = {{ properties: {{ part: {{ type: "string" }} }} }};
            async function run(input) {{
              calls.push(input);
              return (await spwn.agents.run({prompt({"text": "TAG_reviewed"})})).text;
            }}
            const session = await spwn.sessions.create({{
              system: "TAG_system", effort: "low", env: {{ EXTRA: "TAG_variable" }}, mcpServers: {json.dumps(servers)},
              tools: {{ review: {{ description: "TAG_described", schema, run }} }}, onPermission: () => "allow", deny: ["rm"],
            }});
            const turn = await session.prompt({prompt(*steps)}, {{ files: ["shot.png", "notes.txt"] }});
            return [turn, calls, (await session.transcript()).flatMap((each) => each.blocks)];
        """)
    heard = set(turn["text"].split()) - {"TAG_described"}  # Codex's model is shown its tools only when it asks
    assert heard == {f"TAG_{each}" for each in ("system", "variable", "reviewed", "local", "web", "note")}
    assert calls == [{"part": "tests"}] and web.requests[0].headers["x-who"] == "me"
    results = [each["text"] for each in blocks if each["kind"] == "toolResult"]
    assert any("does not fit" in each for each in results) and any("TAG_reviewed" in each for each in results)
    assert any(each["kind"] == "toolUse" and "tests" in each["text"] for each in blocks)
    last = model.requests_with_tools[-1].body.decode()
    assert '"effort":"low"' in last and "image/png" in last


def test_deny_sees_every_command_and_leaves_the_rest_as_it_was(spwn, agent):
    spwn.commit({"kept": "1"})
    steps = [agent.run_unasked(each) for each in ("true && 'rm' kept", "cat README.md", "touch made")]
    turn, files = spwn.result(f"""
        const session = await spwn.sessions.create({{ deny: ["rm *", "cat README.md"] }});
        return [await session.prompt({prompt(*steps, {"text": "Done"})}), (await session.sh("ls")).stdout.split("\\n")];
    """)
    assert turn["text"] == "Done" and {"kept", "made"} <= set(files)
    assert [each["command"] for each in turn["refused"]] == ["true && 'rm' kept", "cat README.md"]


def test_allow_grants_what_it_lists_and_the_workflow_decides_the_rest(spwn, agent):
    spwn.commit({"check.sh": "touch $1"})
    steps = [agent.run(each) for each in ("sh check.sh a", "sh check.sh b && sh -c 'touch c'", "sh -c 'touch d'")]
    blocked, asked, files = spwn.result(f"""
        const asked = [], onPermission = (request) => asked.push(request) === 1 ? "allow" : null;
        const session = await spwn.sessions.create({{ allow: ["sh check.sh *"], onPermission }});
        return [await session.prompt({prompt(*steps)}), asked, (await session.sh("ls")).stdout.split("\\n")];
    """)
    assert [each["command"] for each in asked] == ["sh check.sh b && sh -c 'touch c'", "sh -c 'touch d'"]
    assert asked[0]["toolKind"] == "execute" and asked[0]["input"] and blocked["request"] == asked[1]
    assert {"a", "b", "c"} <= set(files) and "d" not in files


def test_a_fork_remembers_in_its_own_folder_and_pays_only_for_its_own_turns(spwn, agent):
    first, forked, source = spwn.result(f"""
        const source = await spwn.sessions.create({{ key: "source", system: "TAG_system" }});
        const first = await source.prompt({prompt({"text": "Studied"}, words="TAG_before")});
        const fork = await source.fork({{ key: "fork" }});
        const forked = await fork.prompt({prompt({"recall": True}, words="TAG_fork")});
        await fork.prompt({prompt(agent.write("made.txt"))});
        return [first, forked, await source.prompt({prompt({"recall": True})})];
    """)
    assert (forked["text"], source["text"]) == ("TAG_before TAG_fork TAG_system", "TAG_before TAG_system")
    assert forked["usage"]["tokens"] <= first["usage"]["tokens"] and forked["usage"]["tokens"] >= TOKENS_IN + TOKENS_OUT
    assert (forked["usage"]["usd"] or 0) <= (first["usage"]["usd"] or 0)
    spwn("shutdown")
    again, has = spwn.result(f"""
        const [source, fork] = await spwn.sessions.list();
        const has = await Promise.all([source, fork].map(async (each) => (await each.sh("test -e made.txt")).ok));
        return [await fork.prompt({prompt({"recall": True})}), has];
    """)
    assert again["text"] == forked["text"] and has == [False, True]


def test_steering_reaches_the_turn_and_a_prompt_has_its_own_model_and_mode(spwn, model, kind):
    agent, other = kind(spwn, model), {Claude: "haiku", Codex: "gpt-5.5"}[kind]
    steered, blocked, last = spwn.result(f"""
        const session = await spwn.sessions.create({{ tools: {{ wait: {{ description: "Waits", run: async () => {{
          await session.steer({prompt({"recall": True}, {"recall": True}, words="/logout TAG_steer")});
        }} }} }} }});
        const steered = await session.prompt({prompt(agent.call("wait", {}), {"recall": True})});
        await session.prompt("Hello", {{ model: "{other}" }});
        const blocked = await session.prompt({prompt(agent.write("a"))}, {{ permissionMode: "default" }});
        await session.answer("allow"), await session.waitForTurn();
        return [steered, blocked, await session.prompt({prompt(agent.write("b"))})];
    """)
    assert "TAG_steer" in steered["text"] and blocked["request"]["toolKind"] == "edit" and last["commit"]
    assert blocked["request"]["paths"][0].endswith("/a")
    models = [request.json["model"] for request in model.requests_with_tools]
    assert models[0] == models[-1] and other not in models[0] and any(other in each for each in models)


def test_a_question_to_the_inbox_keeps_the_turn_and_the_workflow_waiting(spwn, model):
    agent = Claude(spwn, model)
    steps = agent.call("inbox_post", {"text": "A note"}), agent.call("inbox_ask", {"question": "Which?"})
    spwn.start(f"return (await spwn.agents.run({prompt(*steps)}, {{ inbox: true, title: 'T' }})).text")
    note, question = wait_until(lambda: len(items := spwn.json("inbox")) == 2 and items)
    assert (note["text"], question["text"]) == ("T: A note", "T: Which?")
    spwn("reply", question["id"], "The blue one")
    assert spwn.wait_for_end()["result"] == "done: The blue one"


@pytest.mark.thorough
def test_gemini_has_tools_and_deny_and_refuses_what_it_cannot_honour(confining, model):
    with_a_key(Gemini, confining, model)
    steps = [{"tool": "mcp_spwn_note", "input": {}}]
    steps += [{"tool": "run_shell_command", "input": {"command": each}} for each in ("touch yes", "touch no")]
    turn, files, refusals = confining.result(f"""
        const tools = {{ note: {{ description: "Notes", run: () => "TAG_noted" }} }};
        const session = await spwn.sessions.create({{ tools, deny: ["touch no"] }});
        const turn = await session.prompt({prompt(*steps)});
        const tries = [() => session.fork(), () => spwn.sessions.create({{ system: "Be brief" }})];
        return [turn, (await session.sh("ls")).stdout.split("\\n"), await spwn.map(tries, failure)];
    """)
    assert "yes" in files and "no" not in files and [each["command"] for each in turn["refused"]] == ["touch no"]
    assert any(b"TAG_noted" in request.body for request in model.requests)
    assert [each["code"] for each in refusals] == ["invalid"] * 2


def test_an_agent_whose_hooks_are_off_fails_its_turn_rather_than_pass_deny_over(spwn, model):
    agent = Claude(spwn, model)
    spwn.commit({".claude/settings.json": '{"disableAllHooks": true}'})
    result = spwn.result(f"return spwn.agents.run({prompt(agent.run('ls'))}, {{ deny: ['ls'] }})")
    assert result["code"] == "invalid" and "cannot be held to deny" in result["error"]


def test_codex_goes_on_after_the_policy_has_refused_it(spwn, model):
    words = prompt(Codex(spwn, model).run("touch refused"))
    result = spwn.result(f"return spwn.agents.run({words}, {{ allow: ['make test'] }})")
    assert (
        result["ok"] and len(result["refused"]) == 1 and b"Go on with the request" in model.requests_with_tools[-1].body
    )
    assert result["usage"]["tokens"] == 2 * (TOKENS_IN + TOKENS_OUT)
