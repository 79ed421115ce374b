"""A key makes one session, or pays for one prompt, however often it is used."""

import json
import sys

import pytest

from tests.support.project import wait_until

pytestmark = pytest.mark.shared_server


def test_ensure_creates_once_and_prompts_once(spwn):
    body = """
        const both = await Promise.all([1, 2].map(() => spwn.sessions.ensure({ key: "k", prompt: "say Hi" })));
        await both[0].waitForStatus("done");
        return [both[0].id, both[1].id, (await both[0].transcript()).length];
    """
    first, second, messages = spwn.result(body)
    assert first == second and messages == 2 and spwn.result(body) == [first, first, 2]


@pytest.mark.own_server
def test_a_keyed_prompt_is_sent_once(spwn):
    body = """
        const session = await spwn.sessions.ensure({ key: "k" });
        const turns = await Promise.all([1, 2].map(() => session.prompt("run `echo x >> count`", { key: "one" })));
        await session.prompt("say Other");
        return [...turns, (await session.exec("cat", ["count"])).stdout, (await session.sh("pwd")).stdout.trim() === session.cwd];
    """
    first, second, count, in_worktree = result = spwn.result(body)
    spwn.kill_server()
    assert first == second and count == "x\n" and in_worktree and spwn.result(body) == result


def test_a_failure_that_a_key_replays_says_so(spwn):
    body = "await (await spwn.sessions.ensure({ key: 'k' })).prompt('fail with -1 No', { key: 'fix' })"
    spwn.main(body)
    first, second = (spwn("run", "w", "--allow", code=1).stderr for _ in range(2))
    assert "recorded" not in first and "as recorded for the key 'fix': to try again, give another key" in second


def test_one_key_created_twice_at_once_is_one_session(spwn):
    outcomes = spwn.result("""
        const both = await Promise.allSettled([1, 2].map(() => spwn.sessions.create({ key: "k" })));
        return both.map((each) => each.reason?.code ?? each.status);
    """)
    assert outcomes == ["fulfilled", "duplicate-key"] and len(spwn.branches()) == 1


@pytest.mark.own_server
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


def test_a_key_cannot_be_given_to_two_prompts_in_one_attempt(spwn):
    assert spwn.result("""
        const session = await spwn.sessions.create(), say = (word) => session.prompt(`say ${word}`, { key: "k" });
        const [first, other, same] = await Promise.all([say("one"), failure(() => say("two")), say("one")]);
        await spwn.agents.run({ prompt: "say one", key: "run" });
        return [first.text, other.code, same.text, (await failure(() => spwn.agents.run({ prompt: "2", key: "run" }))).code];
    """) == ["one", "duplicate-key", "one", "duplicate-key"]


def test_a_resume_takes_up_a_failed_prompt_unless_the_run_had_gone_on_from_it(spwn):
    script = spwn.write(spwn.scratch / "script.toml", "[[turn]]\nwhen = '.'\nsteps = [{ fail = 'It broke' }]")
    spwn.env["SPWN_SIMULATED_SCRIPT"] = str(script)
    body = """
        const session = await spwn.sessions.ensure({ key: "s" });
        const caught = await failure(() => session.prompt("First", { key: "caught" }));
        await spwn.step("went on", () => 1);
        return [caught.code, (await session.prompt("Second", { key: "fatal" })).text];
    """
    spwn.result(body, code=1)
    script.write_text("[[turn]]\nwhen = '.'\nsteps = [{ say = 'Mended' }]")
    assert spwn.json("resume", "w")["result"] == ["agent-error", "Mended"]


@pytest.mark.own_server
@pytest.mark.parametrize("how", ["shutdown", "kill"])
def test_a_keyed_agents_run_is_not_sent_again_after_a_restart(spwn, how):
    prompt = f"run `echo $$ > '{spwn.scratch}/pid'; [ -e '{spwn.scratch}/go' ] || sleep 1000`; say done"
    run = f"spwn.agents.run({{ prompt: {json.dumps(prompt)}, key: 'k' }})"
    spwn.main(f"return spwn.step('s', () => {run})", meta={"events": {"go": {}}, "starts": ["go"]})
    spwn("allow"), spwn("emit", "w", "r", "go"), spwn.pid_from("pid")
    spwn("shutdown") if how == "shutdown" else spwn.kill_server()
    (spwn.scratch / "go").touch()
    result = spwn.wait_for_end()["result"]
    (session,) = spwn.json("sessions")
    assert (result["ok"], result["sessionId"]) == (True, session["id"])
    assert spwn("session", "show", session["id"]).stdout.count("> run `echo") == 1 and not spwn.worktrees()


def test_a_keyed_agents_run_is_its_own_runs(spwn):
    body = "const run = async () => (await spwn.agents.run({ prompt: 'say Hi', key: 'k' })).sessionId; return [await run(), await run()]"
    first, second = spwn.result(body), spwn.result(body)
    assert first[0] == first[1] != second[0] == second[1]


def test_two_runs_each_keep_their_own_turn_for_one_key_and_give_it_to_no_other_prompt(spwn):
    body = """
        const run = (prompt) => spwn.agents.run({ prompt, key: "k" });
        const first = await spwn.step("first", () => run("say Hi"));
        await spwn.wait("w", { events: ["on"] });
        return spwn.step("again", async () => [(await run("say Hi")).sessionId === first.sessionId]);
    """
    other = 'await spwn.step("1", () => spwn.agents.run({ prompt: "One", key: "k" })); await spwn.wait("w", { timeoutMs: 300, events: [] });'
    other += (
        'return spwn.step("2", async () => (await failure(() => spwn.agents.run({ prompt: "Two", key: "k" }))).code)'
    )
    spwn.main(body, meta={"events": {"go": {}, "on": {}}, "starts": ["go"]})
    assert spwn.result(other, name="other", meta={"events": {}}) == "duplicate-key"
    for run in "ab":
        spwn("emit", "w", run, "go"), wait_until(lambda: spwn.json("runs")[0]["status"] == "parked")
    spwn("emit", "w", "a", "on"), spwn("logs", "w/a", "-f")
    assert spwn.json("runs", "w")[1]["result"] == [True]


def test_a_resume_takes_up_the_failure_that_ended_the_run_even_after_a_step(spwn):
    script = spwn.write(spwn.scratch / "script.toml", "[[turn]]\nwhen = '.'\nsteps = [{ fail = 'It broke' }]")
    spwn.env["SPWN_SIMULATED_SCRIPT"] = str(script)
    prompt = "(await spwn.sessions.ensure({ key: 's' })).prompt('Work', { key: 'k' })"
    spwn.result(f"try {{ return await {prompt} }} catch (e) {{ await spwn.step('tell', () => 1); throw e }}", code=1)
    script.write_text("[[turn]]\nwhen = '.'\nsteps = [{ say = 'Mended' }]")
    assert spwn.json("resume", "w")["result"]["text"] == "Mended"
