"""What is particular to one real adapter."""

import json
import re

import pytest

from tests.support.mock_model import TOKENS_IN, TOKENS_OUT, script
from tests.support.project import wait_until
from tests.support.real_agents import Claude, Codex, Gemini

A_REQUEST = TOKENS_IN + TOKENS_OUT
PLAN = "# The plan\n\n1. Do it"


def prompt(*steps):
    return json.dumps(script(*steps))


def with_a_subagent(claude, calls):
    task = {"description": "Look", "prompt": script(*[claude.run("true")] * calls), "run_in_background": False}
    return prompt({"tool": "Agent", "input": {**task, "subagent_type": "general-purpose"}}, {"text": "Done"})


@pytest.mark.thorough
def test_subagents_tokens_are_counted_even_after_a_load(spwn, model):
    words = with_a_subagent(Claude(spwn, model), 3)
    counted = []
    for _ in range(2):
        model.played.clear()
        turn = spwn.result(f"return (await spwn.sessions.ensure({{ key: 'k' }})).prompt({words})")
        counted.append((turn["usage"]["tokens"], spwn.json("runs")[0]["usage"]["tokens"]))
        assert len(model.played) == 6
        spwn("shutdown")
    assert min(map(min, counted)) >= 6 * A_REQUEST and max(map(max, counted)) <= 8 * A_REQUEST


def test_a_budget_ends_a_subagent_that_loops(spwn, model):
    words = with_a_subagent(Claude(spwn, model), 200)
    assert spwn.result(f"return spwn.agents.run({words})", meta={"budget": {"tokens": 6000}})["code"] == "budget"
    assert len(model.played) < 50


def planning(model):
    """Has the model write its plan in the file that Claude Code names, and ask for approval."""

    def name_the_file(step, request):
        named = re.search(rb"/[^\s\"]*/\.claude/plans/[\w-]+\.md", request.body)
        return {**step, "input": {"file_path": named[0].decode(), "content": PLAN}} if step.get("plans") else step

    model.adapt = name_the_file
    return prompt({"tool": "Write", "plans": True}, {"tool": "ExitPlanMode", "input": {}}, {"text": "Begun"})


def test_a_run_in_plan_mode_gives_the_plan(spwn, model):
    Claude(spwn, model)
    result = spwn.result(f"return spwn.agents.run({planning(model)}, {{ permissionMode: 'plan' }})")
    assert (result["ok"], result["text"], result["refused"], result["commit"]) == (True, PLAN, [], None)


def test_a_plan_is_shown_for_approval_and_the_new_mode_is_kept(spwn, model):
    claude = Claude(spwn, model)
    create = "spwn.sessions.create({ key: 'k', permissionMode: 'plan' })"
    assert spwn.result(f"return (await {create}).prompt({planning(model)})")["request"]["plan"] == PLAN
    (item,) = spwn.json("inbox")
    assert PLAN in item["text"] and PLAN in spwn("session", "show", item["session"]).stdout
    spwn("session", "answer", item["session"], "Yes, and use auto mode"), spwn("shutdown")
    turn = spwn.result(f"return (await spwn.sessions.find('k')).prompt({prompt(claude.write('a.txt'))})")
    assert turn["commit"]


@pytest.mark.parametrize(("agent", "said"), [(Claude, "Mind the gap"), (Codex, "Model metadata")])
def test_an_adapters_warning_goes_to_the_log_and_not_into_the_reply(spwn, model, agent, said):
    if agent is Codex:
        config = Codex(spwn, model).config
        config.write_text(f'model = "unheard-of"\n{config.read_text()}')
    else:
        Claude(spwn, model)
        hook = {"type": "command", "command": f"echo '{json.dumps({'systemMessage': said})}'"}
        spwn.commit({".claude/settings.json": json.dumps({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}})})
    assert spwn.result(f"return spwn.agents.run({prompt({'text': 'Hi'})})")["text"] == "Hi"
    assert any(said in line for line in spwn.log())


@pytest.mark.parametrize("agent", [Claude, Codex])
def test_an_account_with_no_credit_is_not_retried_and_the_inbox_is_told_until_it_has_some(spwn, model, agent):
    spwn.configure(usage_limit_pause_seconds=0.1)
    no_credit = agent(spwn, model).no_credit
    result = spwn.result(f"return spwn.agents.run({prompt(no_credit)}, {{ verify: {{ files_exist: ['a'] }} }})")
    assert (result["code"], result["resetsAt"], len(result["attempts"])) == ("usage-limit", None, 1)
    assert "has no credit left" in wait_until(lambda: spwn.json("inbox"))[0]["text"]
    spwn.result(f"await spwn.agents.run({prompt({'text': 'Hi'})})")
    wait_until(lambda: not spwn.json("inbox"))


@pytest.mark.parametrize("agent", [Claude, Codex])
def test_what_a_run_was_refused_is_in_its_result(spwn, model, agent):
    result = spwn.result(f"return spwn.agents.run({prompt(agent(spwn, model).run('npm run deploy'))})")
    (refused,) = result["refused"]
    assert refused["title"] and "npm run deploy" in refused["command"]
    assert any("refused" in line and "npm run deploy" in line for line in spwn.log())


@pytest.mark.thorough
def test_gemini_takes_a_model_fails_when_blocked_and_says_a_retried_reply_once(spwn, model):
    Gemini(spwn, model)
    listing = {"tool": "list_directory", "input": {"dir_path": "."}}
    retried, blocked = spwn.result(f"""
        const session = await spwn.sessions.create({{ model: "gemini-2.5-pro" }});
        const retried = await session.prompt({prompt({"text": "Once", "breaks_off": True})});
        return [[retried, await session.transcript()], await failure(() => session.prompt({prompt(listing, {"blocked": True})}))];
    """)
    assert {request.path.partition(":")[0] for request in model.requests_with_tools} == {
        "/v1beta/models/gemini-2.5-pro"
    }
    assert model.played.count({"text": "Once", "breaks_off": True}) == 2
    assert retried[0]["text"] == "Once" and json.dumps(retried[1]).count('"text": "Once"') == 1
    assert blocked["code"] == "agent-error" and "refused" in blocked["message"]
