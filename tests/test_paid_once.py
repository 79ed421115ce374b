"""Crashes, budgets and usage limits: a prompt is paid for once, and every wait ends."""

import json
import os
import random
import signal
import sys
import time
from datetime import datetime

import psutil
import pytest

from spwn.agents.failures import is_limit_message, reset_time
from tests.support.project import alive, wait_until
from tests.test_host_calls import STUBBORN, stubborn_pids

TWO_SESSIONS = """
    return spwn.map(["a", "b"], async (key) => {
      const session = await spwn.sessions.ensure({ key, prompt: `write first ${key}; sleep 0.05; say One` });
      if (session.awaitingTurn) await session.waitForTurn();
      const turn = await session.prompt(`write second ${key}; sleep 0.05; say Two`, { key: "second" });
      return [session.branch, turn.commit];
    });
"""


def processes_of(spwn):
    """Whatever is running with this test's SPWN_HOME, other than the server."""

    def belongs(process):
        try:
            return process.environ().get("SPWN_HOME") == str(spwn.home) and "SPWN_OWNER" in process.environ()
        except psutil.Error:
            return False

    return [process for process in psutil.process_iter() if belongs(process)]


@pytest.mark.parametrize("seed", range(6))
def test_whenever_the_server_is_killed_each_prompt_is_delivered_once(spwn, seed):
    chance = random.Random(seed)
    spwn.main(TWO_SESSIONS)
    spwn("allow")
    for _ in range(5):
        spwn.result("await spwn.agents.run('say Warm')", name="warm")  # so that the kills fall on the work itself
        pid = spwn.json("status")["pid"]
        spwn("run", "w", "--detach")
        time.sleep(chance.uniform(0, 0.3))
        left = processes_of(spwn)
        os.kill(pid, signal.SIGKILL)
        spwn("runs")
        assert not any(alive(process.pid) for process in left)

    results = spwn.json("run", "w")["result"]

    assert sorted(spwn.branches()) == sorted(branch for branch, _ in results) and len(spwn.worktrees()) == 2
    for key, (branch, commit) in zip("ab", results, strict=True):
        assert commit == spwn.git("rev-parse", branch)
        assert [spwn.git("show", f"{branch}:{file}") for file in ("first", "second")] == [key, key]
    heard = "".join(history.read_text() for history in spwn.home.glob("simulated/*.jsonl"))
    assert [heard.count(f"write {file} {key};") for file in ("first", "second") for key in "ab"] == [1] * 4


@pytest.mark.parametrize("agent_got_it", [True, False])
def test_a_prompt_is_sent_again_only_if_the_history_lacks_it(spwn, agent_got_it):
    prompt = f"run `echo $$ > '{spwn.scratch}/pid'; [ -e '{spwn.scratch}/go' ] || sleep 1000`; say Done"
    (spwn.scratch / "go").touch()
    spwn.result(f"await (await spwn.sessions.create({{ key: 'k' }})).prompt({json.dumps(prompt)})")
    (history,) = spwn.home.glob("simulated/*.jsonl")
    before = history.read_text()
    for name in ("go", "pid"):
        (spwn.scratch / name).unlink()
    spwn.result(f"await (await spwn.sessions.find('k')).send({json.dumps(prompt)})")
    spwn.pid_from("pid")
    spwn.kill_server()
    assert [(each["status"], each["awaitingTurn"]) for each in spwn.json("sessions")] == [("idle", True)]
    if not agent_got_it:
        history.write_text(before)
    (spwn.scratch / "go").touch()

    assert spwn.result("return (await spwn.sessions.find('k')).waitForTurn()")["text"] == "Done"
    assert history.read_text().count("; say Done") == 2
    assert ("was cut off" in history.read_text()) == agent_got_it


def test_one_key_created_twice_at_once_is_one_session(spwn):
    outcomes = spwn.result("""
        const both = await Promise.allSettled([1, 2].map(() => spwn.sessions.create({ key: "k" })));
        return both.map((each) => each.reason?.code ?? each.status);
    """)
    assert outcomes == ["fulfilled", "duplicate-key"] and len(spwn.branches()) == 1


@pytest.mark.parametrize("ending", ["timeout", "stop", "crash"])
def test_no_child_of_a_headless_agent_is_left_over(spwn, ending):
    options = {"prompt": f"run `{STUBBORN}`", "cwd": ".", "timeoutMs": 6000 if ending == "timeout" else None}
    spwn.start(f"spwn.log((await spwn.agents.run({json.dumps(options)})).code); await spwn.untilStopped();")
    pids = stubborn_pids(spwn)
    if ending == "timeout":
        spwn.wait_for_log("w", "timeout")
    elif ending == "stop":
        spwn("stop", "w")
    else:
        spwn.kill_server()
        spwn("runs")
    assert not any(map(alive, pids))


def test_an_opening_question_is_reported_and_the_prompt_is_not_taken_for_done(spwn):
    body = """
        const session = await spwn.sessions.ensure({ key: "k", prompt: "ask to trust this folder; write a 1" });
        return session.awaitingTurn && session.waitForTurn();
    """
    assert spwn.result(body)["blocked"]
    assert spwn.result(body)["request"]["title"] == "trust this folder"
    spwn.kill_server()
    spwn("session", "show", spwn.json("sessions")[0]["id"])
    assert spwn.result(body)["blocked"]
    spwn("session", "answer", spwn.json("sessions")[0]["id"], "allow")
    assert spwn.result(body)["commit"]


def test_an_agent_that_exits_or_goes_silent_ends_the_wait(spwn):
    spwn.configure(agent_silence_seconds=1.5)
    exited, silent, blocked, later = spwn.result("""
        const [first, second, third] = await spwn.map([1, 2, 3], () => spwn.sessions.create());
        await third.prompt("ask to wait; say Waited");
        const exited = await failure(() => first.prompt("run `sleep 1000 >/dev/null 2>&1 &`; exit with 0"));
        const silent = await failure(() => second.prompt("sleep 1000"));
        await third.answer("allow");
        return [exited.code, silent.code, (await third.waitForTurn()).text, await spwn.map([first, second], async (each) => (await each.prompt("say Back")).text)];
    """)
    assert (exited, silent, blocked, later) == ("agent-exited", "agent-silent", "Waited", ["Back", "Back"])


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


@pytest.mark.parametrize(
    ("text", "resets"),
    [
        ("You've hit your limit · resets 3pm (Europe/Paris)", "2027-01-02T14:00:00+00:00"),
        ("You’ve hit your usage limit. Upgrade, or try again at 9:05 AM.", "2027-01-03T09:05:00+00:00"),
        ("You've hit your usage limit. Try again in 1 day 2 hours 30 minutes.", "2027-01-03T12:30:00+00:00"),
        ("5-hour limit reached, until 2027-01-02T11:00:00Z", "2027-01-02T11:00:00+00:00"),
        ("Weekly limit reached · resets Jan 5, 3pm", "2027-01-05T15:00:00+00:00"),
        ("You've hit your usage limit. Try again at Jan 5th, 2027 3:00 PM.", "2027-01-05T15:00:00+00:00"),
        ("You've hit your limit · resets 10am", "2027-01-02T10:00:00+00:00"),
        ("Usage limit reached · resets 3pm (No/Where)", None),
    ],
)
def test_reset_times_are_read_from_agents_words(text, resets):
    now = datetime.fromisoformat("2027-01-02T10:00:00+00:00")
    assert is_limit_message(text) and reset_time(text, now) == (resets and datetime.fromisoformat(resets))


def test_a_reply_that_talks_about_limits_is_a_reply():
    assert not is_limit_message("I changed the banner to say: You've hit your limit.")
    assert not is_limit_message("Usage limit reached banner added.")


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


def test_only_so_many_idle_agents_keep_a_process(spwn):
    spwn.configure(max_agents=2)
    spwn.result("await spwn.map([...Array(6).keys()], async () => (await spwn.sessions.create()).prompt('say Hi'))")
    wait_until(lambda: len(processes_of(spwn)) == 2)


def test_a_key_is_not_used_up_by_a_prompt_that_was_never_sent(spwn):
    command = f"[ ! -e '{spwn.scratch}/broken' ] && exec '{sys.executable}' -m spwn.agents.simulated"
    spwn.write(".spwn/agents/simulated.toml", f"command = {json.dumps(['sh', '-c', command])}")
    spwn.result("await spwn.sessions.create({ key: 'k' })")
    spwn("shutdown")
    broken = spwn.write("../broken", "")
    body = "return failure(async () => (await (await spwn.sessions.find('k')).prompt('say Hi', { key: 'p' })).text)"
    assert spwn.result(body)["code"] == "agent-exited"
    broken.unlink()
    assert spwn.result(body) == {"unexpected": "Hi"}


@pytest.mark.parametrize(("code", "carried_on"), [(-32000, True), (-32002, False)])
def test_a_keyed_prompt_that_failed_after_some_work_is_not_sent_again(spwn, code, carried_on):
    count, again = spwn.result(f"""
        const session = await spwn.sessions.create();
        const ask = () => failure(() => session.prompt("run `echo x >> count`; fail with {code} No", {{ key: "p" }}));
        await ask();
        const again = await ask();
        return [(await session.sh("cat count")).stdout, again];
    """)
    assert count == "x\n" and ("unexpected" in again) == carried_on


def test_half_an_emoji_in_a_reply_ends_the_turn_like_any_other(spwn):
    agent = """
        import json, sys
        for request in map(json.loads, sys.stdin):
            update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "half \\ud83d"}}
            if request["method"] == "session/prompt":
                print(json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": {"update": update}}))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {"sessionId": "s"}}), flush=True)
    """
    spwn.write(".spwn/agents/simulated.toml", f'command = ["{{python}}", "{spwn.write("agent.py", agent)}"]')
    body = "const session = await spwn.sessions.create(); await session.prompt('Hi'); return session.lastMessage();"
    assert spwn.result(body) == "half \ufffd"


def test_an_agent_that_reports_its_cost_as_it_goes_is_not_charged_an_estimate_too(spwn):
    steps = "{ usd = 0.1, context = 1000000 }, { run = 'sleep 0.05' }, " * 5
    script = spwn.write("script.toml", f"[[turn]]\nsteps = [{steps}]")
    options = {"meta": {"budget": {"usd": 1}}, "env": {"SPWN_SIMULATED_SCRIPT": str(script)}}
    turn = spwn.result("return spwn.agents.run('Go')", **options)
    assert (turn["ok"], turn["usage"]["usd"]) == (True, 0.5)
