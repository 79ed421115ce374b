"""One suite for every real adapter."""

import json
import time
from pathlib import Path

import pytest

from tests.support.mock_model import TOKENS_IN, TOKENS_OUT, script
from tests.support.project import alive, wait_until
from tests.support.real_agents import Claude, Codex


@pytest.fixture(params=[Claude, Codex])
def agent(request, spwn, model):
    return request.param(spwn, model)


def prompt(*steps, words=""):
    """As a JavaScript string."""
    return json.dumps(f"{words} {script(*steps)}")


def test_a_turn_that_writes_is_committed_with_its_usage(spwn, agent):
    first, second, transcript = spwn.result(f"""
        const session = await spwn.sessions.create();
        const first = await session.prompt({prompt(agent.write("a.txt"), {"text": "Wrote it"})});
        return [first, await session.prompt({prompt({"text": "Only this"})}), await session.transcript()];
    """)
    assert (first["text"], second["text"], second["commit"]) == ("Wrote it", "Only this", None)
    assert spwn.git("show", "--name-only", "--format=", first["commit"]) == "a.txt"
    assert {"text", "toolUse", "toolResult"} <= {block["kind"] for turn in transcript for block in turn["blocks"]}
    requests = [turn["usage"]["tokens"] / (TOKENS_IN + TOKENS_OUT) for turn in (first, second)]
    assert requests[0] in (1, 2, 3) and requests[1] in (1, 2)  # one for a title can fall in either turn
    usd = spwn.json("runs")[0]["usage"]["usd"]
    assert (
        0 < min(first["usage"]["usd"], second["usage"]["usd"]) <= usd / 2 + 1e-6 if agent.reports_cost else usd is None
    )


def test_permission_is_asked_for_and_can_be_refused_or_allowed(spwn, agent):
    blocked, refused, allowed = spwn.result(f"""
        const session = await spwn.sessions.create({{ permissionMode: "default" }});
        const blocked = await session.prompt({prompt(agent.write("refused.txt"))});
        await session.answer("deny");
        const refused = await session.waitForTurn();
        await session.prompt({prompt(agent.write("allowed.txt"))});
        await session.press("Enter");
        return [blocked, refused, await session.waitForTurn()];
    """)
    assert blocked["status"] == "blockedPermission" and refused["commit"] is None
    assert spwn.git("diff", "--name-only", "main", allowed["commit"]) == "allowed.txt"


def test_a_question_blocks_the_turn_until_it_is_answered(spwn, agent):
    blocked, chosen, typed = spwn.result(f"""
        const session = await spwn.sessions.create();
        const question = {prompt(agent.ask("Which colour?", ["Red", "Blue"]))};
        const blocked = await session.prompt(question);
        await session.answer("Blue");
        const chosen = await session.waitForTurn();
        await session.prompt(question);
        await session.answer("Mauve, please");
        return [blocked, chosen, await session.waitForTurn()];
    """)
    assert (blocked["status"], blocked["request"]["title"]) == ("blockedQuestion", "Which colour?")
    assert [option["label"] for option in blocked["request"]["options"]][:2] == ["Red", "Blue"]
    assert "Blue" in chosen["text"] and "Mauve, please" in typed["text"]


def test_an_interrupt_ends_the_turn_and_its_command(spwn, agent):
    command = agent.run(f"sh -c 'echo $$ > {spwn.scratch}/pid; exec sleep 1000'")
    turn, later = spwn.result(f"""
        const session = await spwn.sessions.create();
        await session.prompt({prompt(command, words="TAG_before")});
        await session.answer("allow");
        await spwn.sh("until [ -s ../pid ]; do sleep 0.02; done");
        await session.interrupt();
        return [await session.waitForTurn(), await session.prompt({prompt({"recall": True})})];
    """)
    assert turn["status"] == "idle" and not alive(spwn.pid_from("pid")) and later["text"] == "TAG_before"


def test_a_model_error_rejects_and_the_session_goes_on(spwn, agent):
    error, later = spwn.result(f"""
        const session = await spwn.sessions.create();
        return [await failure(() => session.prompt({prompt({"status": 500})})), await session.prompt({prompt({"text": "Back"})})];
    """)
    assert error["code"] == "agent-error" and later["text"] == "Back"


def test_a_usage_limit_has_its_own_code(spwn, agent):
    limit = agent.usage_limit(int(time.time()) + 3600)
    result = spwn.result(f"return spwn.agents.run({prompt(limit)})")
    assert result["code"] == "usage-limit", result["error"]


def test_logged_out_has_its_own_code_and_leaves_nothing(spwn, agent):
    agent.log_out()
    error = spwn.result("return failure(() => spwn.sessions.create({ key: 'k', prompt: 'Hello' }))")
    assert error["code"] == "agent-login" and "is not logged in" in error["message"]
    assert spwn.json("sessions") == spwn.branches() == []


def test_after_a_kill_the_agent_carries_on_and_is_not_prompted_again(spwn, agent, model):
    words = prompt(agent.write("a.txt"), {"hang": True}, words="TAG_once")
    spwn.start(f"await spwn.sessions.create({{ key: 'k', prompt: {words} }}); await spwn.untilStopped();")
    wait_until(lambda: {"hang": True} in model.played)
    processes = spwn.descendants()
    spwn.kill_server()
    model.hangs = False

    turn = spwn.result("return (await spwn.sessions.find('k')).waitForTurn()")

    assert not any(process.is_running() and alive(process.pid) for process in processes)
    assert spwn.git("diff", "--name-only", "main", turn["commit"]) == "a.txt"
    assert model.played.count(agent.write("a.txt")) == 1
    assert max(request.body.count(b"TAG_once") for request in model.requests if b"was cut off" in request.body) == 1


def test_a_conversation_that_the_agent_has_lost_is_started_again(spwn, agent):
    spwn.result(f"await (await spwn.sessions.create({{ key: 'k' }})).prompt({prompt({'text': 'Hi'})})")
    spwn("shutdown")
    for history in (spwn.scratch / "user").glob(".*/**/*.jsonl"):
        history.unlink()
    assert spwn.result(f"return (await spwn.sessions.find('k')).prompt({prompt({'text': 'Anew'})})")["text"] == "Anew"


def test_a_model_can_be_chosen(spwn, model):
    Claude(spwn, model)
    error = spwn.result(f"""
        await spwn.agents.run({{ model: "haiku", prompt: {prompt({"text": "Hi"})} }});
        return failure(() => spwn.sessions.create({{ model: "no-such-model" }}));
    """)
    assert any("haiku" in request.json["model"] for request in model.requests if b'"tools":[{' in request.body)
    assert error["code"] == "invalid"


@pytest.mark.parametrize("budget", [{"tokens": 5 * TOKENS_IN}, {"usd": 5 * TOKENS_IN * 0.3e-6}])
def test_a_budget_ends_a_turn_that_loops(spwn, model, budget):
    loop = [Claude(spwn, model).run("true")] * 200
    result = spwn.result(f"return spwn.agents.run({prompt(*loop)})", meta={"budget": budget})
    assert result["code"] == "budget" and len(model.played) < 50


def test_what_background_work_says_later_belongs_to_no_turn(spwn, model):
    claude = Claude(spwn, model)
    late = claude.run(f"until [ -e {spwn.scratch}/go ]; do sleep 0.05; done; touch late.txt", run_in_background=True)
    first, second, cwd = spwn.result(f"""
        const session = await spwn.sessions.create();
        let first = await session.prompt({prompt(late, {"text": "Started"})});
        if (first.blocked) first = await session.answer("allow").then(() => session.waitForTurn());
        await spwn.sh("touch ../go");
        while (!JSON.stringify(await session.transcript()).includes('"text":"ok"')) await spwn.sleep(20);
        return [first, await session.prompt({prompt({"text": "Second"})}), session.cwd];
    """)
    assert (first["text"], second["text"]) == ("Started", "Second")
    assert (Path(cwd) / "late.txt").exists() and second["commit"]
