"""Budgets, and the usage limits of an agent's account."""

import json
import os

import pytest

from tests.support.processes import processes_of
from tests.support.project import wait_until

pytestmark = pytest.mark.shared_server


@pytest.mark.own_server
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


@pytest.mark.own_server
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


def fan_out(spwn, prompt, budget, count=6):
    """Gives each turn's code, and when it ended."""
    return spwn.result(
        f"""
        const sessions = await spwn.map(Array({count}).fill(), () => spwn.sessions.create());
        return Promise.all(sessions.map(async (each) => (await failure(() => each.prompt({json.dumps(prompt)}))).code));
        """,
        meta={"budget": budget},
    )


@pytest.mark.parametrize(("cost", "budget"), [("spend $0.6", {"usd": 1}), ("spend 60 tokens", {"tokens": 100})])
def test_a_fan_out_passes_its_budget_by_one_turn_at_most(spwn, cost, budget):
    steps = "{ usd = 0.6 }" if "usd" in budget else "{ tokens = 60 }"
    script = spwn.write(spwn.scratch / "script.toml", f"[[turn]]\nwhen = '.'\nsteps = [{{ sleep = 0.3 }}, {steps}]")
    spwn.env["SPWN_SIMULATED_SCRIPT"] = str(script)
    assert fan_out(spwn, cost, budget).count("budget") >= 4
    assert spwn.json("runs")[0]["usage"][next(iter(budget))] == (1.2 if "usd" in budget else 120)


def test_an_ample_budget_holds_back_only_for_the_first_turn(spwn):
    meet = (
        f"cd '{spwn.scratch}'; mkdir first || {{ touch at.$$; until [ $(ls at.* | wc -l) = 3 ]; do sleep .05; done; }}"
    )
    script = f"[[turn]]\nwhen = '.'\nsteps = [{{ run = {json.dumps(meet)} }}, {{ usd = 0.1 }}]"
    spwn.env["SPWN_SIMULATED_SCRIPT"] = str(spwn.write(spwn.scratch / "script.toml", script))
    assert fan_out(spwn, "Meet", {"usd": 10}, count=4) == [None] * 4


def test_no_turn_waits_for_a_blocked_one_or_for_its_own_caller(spwn):
    budget = {"budget": {"tokens": 10**6, "per": "day"}, "events": {"go": {}}, "starts": ["go"]}
    call = "run `spwn emit w inner go; spwn logs w/inner -f`; say outer"
    spwn.main(
        f"""return spwn.step("all", async () => {{
          const ask = async (text) => (await spwn.sessions.create()).prompt(text);
          if (spwn.workflow.runId === "inner") return (await ask("say inner")).text;
          return [(await ask("ask to go on")).blocked, (await ask({json.dumps(call)})).text];
        }});""",
        meta=budget,
    )
    spwn("allow"), spwn("emit", "w", "outer", "go"), spwn("logs", "w/outer", "-f")
    assert [run["result"] for run in spwn.json("runs")] == ["inner", [True, "outer"]]


@pytest.mark.own_server
def test_a_pause_survives_a_restart(spwn):
    limit = "say You've hit your usage limit. It resets in 2 hours"
    assert spwn.result(f"return (await spwn.agents.run({json.dumps(limit)})).code") == "usage-limit"
    spwn("shutdown")
    prompt = "(await spwn.sessions.create()).prompt('say Hi', { timeoutMs: 1500 })"
    assert spwn.result(f"return (await failure(async () => {prompt})).code") == "timeout"


@pytest.mark.own_server
def test_a_person_goes_first_and_runs_share_the_slots(spwn):
    spwn.configure(max_agents=1)
    order, gate = spwn.scratch / "order", spwn.scratch / "go"

    def prompt(who):
        return f"run `echo {who} >> '{order}'; until [ -e '{gate}' ]; do sleep .05; done`"

    def send(who, count):
        each = f"async () => (await spwn.sessions.create()).send({json.dumps(prompt(who))})"
        spwn.main(f"await ({each})()", name="child")  # whose turn counts as its parent's
        spwn.result(f"await spwn.map(Array({count}).fill(), () => spwn.call('child'))", name=who)

    send("many", 3), send("one", 1), spwn("session", "new", prompt("person"), "--detach")
    gate.touch()
    wait_until(lambda: len(order.read_text().split()) == 5)
    assert order.read_text().split() == ["many", "person", "one", "many", "many"]


def test_turns_that_are_unblocked_together_still_keep_to_the_budget(spwn):
    steps = "[{ permission = 'go on' }, { sleep = 0.3 }, { usd = 0.6 }]"
    spwn.env["SPWN_SIMULATED_SCRIPT"] = str(spwn.write("../script.toml", f"[[turn]]\nwhen = '.'\nsteps = {steps}"))
    body = """
        const sessions = await spwn.map([1, 2, 3, 4], () => spwn.sessions.create({ prompt: "Work" }));
        await Promise.all(sessions.map((each) => each.waitForStatus("blockedPermission")));
        await Promise.all(sessions.map((each) => each.answer("allow").then(() => failure(() => each.waitForTurn()))));
    """
    spwn.result(body, meta={"budget": {"usd": 1}})
    assert spwn.json("runs")[0]["usage"]["usd"] == 1.2


@pytest.mark.parametrize(("each_plans", "spent"), [(False, 1.22), (True, 1.32)])
def test_a_cheap_turn_does_not_let_a_fan_out_of_dear_ones_past_the_budget(spwn, each_plans, spent):
    script = "[[turn]]\nwhen = 'Plan'\nsteps = [{ usd = 0.02 }]\n[[turn]]\nwhen = 'Work'\nsteps = [{ sleep = 0.3 }, { usd = 0.6 }]"
    spwn.env["SPWN_SIMULATED_SCRIPT"] = str(spwn.write("../script.toml", script))
    body = """
        const sessions = await spwn.map(Array(6).fill(), () => spwn.sessions.create());
        if (!EACH_PLANS) await sessions[0].prompt("Plan");
        await spwn.map(sessions, (each) => failure(async () => (EACH_PLANS && (await each.prompt("Plan")), each.prompt("Work"))));
    """
    spwn.result(body.replace("EACH_PLANS", json.dumps(each_plans)), meta={"budget": {"usd": 1}})
    assert 1.2 < spwn.json("runs")[0]["usage"]["usd"] <= spent
