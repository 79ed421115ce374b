"""The panel, with the real Claude Code and Codex adapters on the mock model."""

import re

import pytest
from playwright.sync_api import expect

from tests.panel.gestures import go, press
from tests.support.mock_model import TOKENS_IN, TOKENS_OUT, script
from tests.support.real_agents import Claude, Codex

COMMAND = "touch made.txt && echo " + "a-long-argument " * 20 + "the-end"


@pytest.mark.parametrize("kind", [Claude, Codex])
def test_requests_parallel_tool_calls_and_costs(spwn, page, model, kind):
    agent, outside = kind(spwn, model), spwn.scratch / "outside.txt"
    together = {"tools": [agent.run_unasked(f"echo output-{n}") for n in range(3)]}
    prompt = script(agent.run(COMMAND), agent.write(str(outside)), together, {"text": "All **done**"})
    spwn("session", "new", prompt, "--title", "Real", "--mode", "default" if kind is Claude else "read-only", "-d")

    go(page, "Inbox")
    expect(page.locator(".request pre")).to_contain_text(COMMAND)
    press(page, "Allow")
    expect(page.locator(".request .diff .lines .added")).to_contain_text("+written")
    go(page, "Sessions", "Real")
    expect(page.locator(".request .diff summary code")).to_have_text(str(outside))
    press(page, "Allow")
    expect(page.locator(".reply strong")).to_have_text("done")
    assert outside.read_text() == "written\n"

    for n in range(3):
        call = page.locator(".tool").filter(has=page.locator("summary", has_text=f"echo output-{n}"))
        expect(call.get_by_role("img", name="Done")).to_be_visible()
        call.locator("summary").click()
        expect(call.locator("pre").last).to_contain_text(re.compile(rf"(?<!echo )output-{n}"))

    expect(page.get_by_role("heading", level=1)).to_contain_text("done")
    [usage] = spwn.json("usage")
    assert usage["tokens"] >= 4 * (TOKENS_IN + TOKENS_OUT)  # Claude Code may also ask its model for a title
    tokens = f"{int(usage['tokens'] / 100 + 0.5) / 10}K tokens"
    cost = f"${usage['usd']:.2f} · {tokens}" if agent.reports_cost else tokens
    expect(page.locator(".side")).to_contain_text(f"Last turn{cost}")
    go(page, "Spending")
    expect(page.locator(".ranking")).to_contain_text(f"Sessions made by hand{cost} · 1 turn")


def test_claudes_question_takes_several_choices_and_its_plan_is_shown_whole(spwn, page, model):
    question = Claude(spwn, model).ask("Which colours?", ["red", "green, dark", "blue"])
    question["input"]["questions"][0]["multiSelect"] = True
    plan = {"tool": "ExitPlanMode", "input": {"plan": "# The plan\n\n1. Paint\n2. Drop the database"}}
    spwn("session", "new", script(question, plan), "--title", "Real", "--mode", "plan", "-d")
    go(page, "Sessions", "Real")
    page.get_by_label("red").check(), page.get_by_label("green, dark").check()
    press(page, "Answer")
    expect(page.locator(".request pre")).to_contain_text("2. Drop the database")
    page.locator(".tool summary").first.click()
    expect(page.locator(".tool pre").nth(1)).to_contain_text(re.compile("red, .*green, dark"))
    expect(page.locator(".tool pre").nth(1)).not_to_contain_text("blue")
