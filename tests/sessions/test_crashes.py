"""When the server or an agent dies, a prompt is paid for once and every wait ends."""

import json
import os
import random
import signal
import time

import pytest

from tests.support.processes import processes_of
from tests.support.project import alive
from tests.support.seeds import seeds

TWO_SESSIONS = """
    return spwn.map(["a", "b"], async (key) => {
      const session = await spwn.sessions.ensure({ key, prompt: `write first ${key}; sleep 0.05; say One` });
      if (session.awaitingTurn) await session.waitForTurn();
      const turn = await session.prompt(`write second ${key}; sleep 0.05; say Two`, { key: "second" });
      return [session.branch, turn.commit];
    });
"""


@pytest.mark.parametrize("seed", seeds(6, quick=1))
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
