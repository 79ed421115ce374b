"""Budgets, and the usage limits of an agent's account."""

import json
import os

import pytest

from tests.support.processes import processes_of


@pytest.mark.parametrize(
    "how", ["fail with -32003 Over quota|", "say Claude AI usage limit reached|", "run `echo 'Usage limit reached|"]
)
def test_a_usage_limit_pauses_that_agents_turns_until_it_resets(spwn, how):
    spwn.configure(max_agents=1)
    spwn.write(".spwn/agents/other.toml", 'command = ["{python}", "-m", "spwn.agents.simulated"]')
    then_exit = "' > /proc/$PPID/fd/2`; exit with 0" if how.startswith("run") else ""
    if then_exit and not os.path.isdir("/proc"):  # noqa: PTH112
        pytest.skip("needs /proc")
    limit, resets_at, other_at, rest = spwn.result(f"""
        const [first, other, ...rest] = await spwn.map(["simulated", "other", "simulated", "simulated"], (agent) => spwn.sessions.create({{ agent }}));
        const resetsAt = Math.ceil(Date.now() / 1000) + 4;
        const limit = failure(() => first.prompt({json.dumps(how)} + resetsAt + {json.dumps(then_exit)}, {{ key: "job" }}));
        const ended = async (session, key) => (await session.prompt("say Hi", {{ key }}), Date.now());
        const queued = Promise.all(rest.map((session) => ended(session)));
        return [await limit, resetsAt * 1000, await ended(other), [...(await queued), await ended(first, "job")]];
    """)
    assert (limit["code"], limit["resetsAt"]) == ("usage-limit", resets_at)
    assert min(rest) >= resets_at and other_at < min(rest)


def test_a_spent_budget_interrupts_live_turns_and_holds_across_a_crash(spwn):
    spwn.start(
        """
        if (!spwn.state.get("started")) {
          spwn.state.set("started", true);
          const results = await spwn.map([...Array(8).keys()], (n) => spwn.agents.run(`spend $0.3; write kept ${n}; sleep 1000`));
          spwn.log("first:", ...new Set(results.map((each) => each.code)));
        }
        spwn.log("later:", (await failure(() => spwn.sessions.create({ prompt: "say Hi" }))).code);
        await spwn.untilStopped();
        """,
        meta={"keepAlive": True, "budget": {"usd": 1}},
        until="later: budget",
    )
    spent = spwn.json("runs")[0]["usage"]["usd"]
    assert "first: budget" in spwn.log() and 1 <= spent <= 2.4 and processes_of(spwn) == []
    spwn.kill_server()
    spwn.wait_for_log("w", "later: budget", times=2)
    assert spwn.json("runs")[0]["usage"]["usd"] == spent


@pytest.mark.parametrize(("per", "second_run"), [("run", [None, "budget"]), ("day", ["budget", "budget"])])
def test_a_budget_is_for_a_run_or_for_a_day(spwn, per, second_run):
    body = """
        const session = await spwn.sessions.create();
        const codes = [];
        for (const _ of [1, 2]) codes.push((await failure(() => session.prompt("spend 100 tokens"))).code);
        await session.delete();
        return codes;
    """
    meta = {"budget": {"tokens": 100, "per": per}}
    assert spwn.result(body, meta=meta) == [None, "budget"]
    assert spwn.result(body, meta=meta) == second_run


def test_a_cost_that_is_not_reported_is_not_taken_for_zero(spwn):
    body = "return [await spwn.agents.run('write a 1; spend 5 tokens'), await spwn.agents.run('write b 2')]"
    first, second = spwn.result(body, meta={"budget": {"usd": 1}})
    assert first["code"] == second["code"] == "budget" and "meta.budget.tokens" in first["error"]
    assert first["commit"] and second["sessionId"] is None
    assert [each["ok"] for each in spwn.result(body, meta={"budget": {"usd": 1, "tokens": 100}})] == [True, True]


def test_an_agent_that_reports_its_cost_as_it_goes_is_not_charged_an_estimate_too(spwn):
    steps = "{ usd = 0.1, context = 1000000 }, { run = 'sleep 0.05' }, " * 5
    script = spwn.write("script.toml", f"[[turn]]\nsteps = [{steps}]")
    options = {"meta": {"budget": {"usd": 1}}, "env": {"SPWN_SIMULATED_SCRIPT": str(script)}}
    turn = spwn.result("return spwn.agents.run('Go')", **options)
    assert (turn["ok"], turn["usage"]["usd"]) == (True, 0.5)
