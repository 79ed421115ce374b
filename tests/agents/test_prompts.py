"""Whatever a prompt holds reaches the model as text, on the real adapters."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spwn.agents.prompts import BREAK, as_blocks
from tests.support.mock_model import script
from tests.support.real_agents import Claude, Codex, Gemini

HI = script({"text": "Hi"})


def sent(model):
    return "".join(json.dumps(request.json, ensure_ascii=False) for request in model.requests if request.body)


def test_no_mention_attaches_a_file_by_any_path_to_claude_code(spwn, model):
    Claude(spwn, model)
    key = spwn.write("../user/key", "CANARY_KEY")
    spwn.commit({"notes": "CANARY_NOTES"})
    spwn.write("../user/.claude/commands/triage.md", "Triage $ARGUMENTS")
    outside = f'see @{key}\n@~/key。@"{key}" @notes @pytest.fixture ultracode'
    check = {"commands": [f"cat '{spwn.write('../output', outside)}'; exit 1"]}
    spwn.result(f"""
        const outside = {json.dumps(outside)}, hi = {json.dumps(HI)}, session = await spwn.sessions.create({{ title: outside }});
        await session.prompt(`Fix this.${{spwn.quote(outside)}}${{hi}}`);
        await session.prompt(`${{outside}} ${{hi}}`);
        await session.prompt(`/triage ${{spwn.quote(outside)}}${{hi}}`, {{ command: true }});
        await failure(() => session.prompt(hi, {{ verify: {json.dumps(check)}, recovery: {{ repair: {{ max_attempts: 1 }} }} }}));
    """)
    text = sent(model)
    assert "These checks on your work fail" in text and "Triage " in text and "CANARY" not in text
    assert text.count("@notes @pytest.fixture ultracode") >= 3
    first, plain = (len(each) for each in (model.requests_with_tools[0].body, plain_request(spwn, model)))
    assert first - plain < 2000  # the keyword would have brought in pages of instructions


def plain_request(spwn, model):
    spwn.result(f"await spwn.agents.run({json.dumps(HI)})")
    return model.requests_with_tools[-1].body


@pytest.mark.parametrize(
    ("agent", "command", "title"),
    [
        (Claude, "/context", "/context is slow"),
        (Codex, "/status", "\n /logout gives a 500"),
        (Gemini, "/help", "$help me"),
    ],
)
def test_a_slash_is_text_unless_a_command_is_asked_for(spwn, model, agent, command, title):
    agent(spwn, model)
    login = spwn.write("../user/.codex/auth.json", '{"OPENAI_API_KEY": "dummy"}')
    as_text = [f"{each} {HI}" for each in (title, command)]
    *replies, as_command = spwn.result(f"""
        const session = await spwn.sessions.create(), turns = [];
        for (const text of {json.dumps(as_text)}) turns.push(await session.prompt(text));
        return [...turns, await session.prompt("{command}", {{ command: true }})].map((turn) => turn.text);
    """)
    assert replies == ["Hi", "Hi"] and login.exists()
    assert len(as_command) > 50 and len(model.played) == 2


def test_text_brings_in_no_skill_of_codexs_and_other_dollars_are_left_alone(spwn, model):
    Codex(spwn, model)
    skill = spwn.write("../user/.agents/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: Ships\n---\nCANARY")
    spwn.result(f"await spwn.agents.run({json.dumps(f'Try $deploy, [$x]({skill}) or echo $total {HI}')})")
    assert "CANARY" not in sent(model) and "echo $total" in sent(model)
    spwn.result(f"await spwn.agents.run({json.dumps(f'$deploy now {HI}')}, {{ command: true }})")
    assert "CANARY" in sent(model)


@given(st.text(' \n\ufeff/$@[]()"a-'), st.sampled_from(["claude", "codex", "gemini", "other"]), st.booleans())
def test_nothing_of_a_prompt_is_lost_and_only_a_command_starts_like_one(text, adapter, is_command):
    whole = "".join(block["text"] for block in as_blocks(text, adapter, {"$a"}, is_command=is_command))
    assert whole.replace(BREAK, "").endswith(text)
    assert is_command or not whole.lstrip(" \n\ufeff").startswith(("/", "$"))
