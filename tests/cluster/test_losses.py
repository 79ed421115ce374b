"""Work goes on, and is done once, when a node or the coordinator is lost in the middle of it."""

import json

import pytest

from tests.support.mock_model import MockModel, script
from tests.support.project import wait_until
from tests.support.real_agents import KEY, Claude

# A turn lasts until the test ends its `sleep`.
SCRIPT = """
    [[turn]]
    when = '(?s)Finish.*(task\\d+)'
    steps = [{ say = "Begun." }, { run = "echo half >> $1; sleep 600; echo whole >> $1" }]
"""
ON_AND_ON = "run `echo half >> file; sleep 600; echo whole >> file`"


@pytest.fixture
def cluster(unstarted):
    unstarted.start()
    unstarted.join(a="--slots=2", b="--slots=2")
    return unstarted


def test_twelve_sessions_land_once_though_a_node_is_killed(cluster):
    spwn, (a, b), tasks = cluster.spwn, cluster.nodes.values(), [f"task{n:02}" for n in range(11)]
    cluster.use_the_script(SCRIPT)
    spwn.commit(dict.fromkeys([*tasks, "real"], ""))
    spwn.write(".spwn/hooks/session-integrate.sh", "! grep -c half task* | grep -v ':[01]$'")
    for name in ("fan-out", "merge-queue"):
        spwn("new", name, "--example", name)
    spwn("run", "merge-queue", "--allow", "--detach")

    with cluster.on_the_head(MockModel) as model:
        (claude := Claude(spwn, model)).use_a_key()
        a.install_agents(), b.install_agents()
        prompt = script(claude.run("env > /tmp/variables; echo whole >> real"), {"text": "Done"})
        real = spwn.json("run", "fan-out", "-ifiles=real", f"-iprompt={prompt}", env={"SPWN_AGENT": "claude"})
        assert real["result"]["changed"] == ["real"] and KEY in str(model.requests_with_tools[0].headers)
        assert not (a.has(KEY) or b.has(KEY))

    spwn.env["SPWN_AGENT"] = "simulated"
    run = spwn.json("run", "fan-out", "-ifiles=task*", "-iprompt=Finish", "-iconcurrency=11", "--detach")
    wait_until(lambda: [each for each in (a, b) if each.sleepers()])[0].wake()  # under a budget, the first goes alone
    wait_until(lambda: len(a.sleepers()) == len(b.sleepers()) == 2)
    cut_off = {each["title"] for each in spwn.json("sessions") if each["machine"] == "b" and each["awaitingTurn"]}
    b.kill()
    wait_until(lambda: a.wake() or spwn.json("runs", "fan-out")[0]["status"] != "running", 120)
    wait_until(lambda: len(spwn.git("log", "--first-parent", "--format=%s").splitlines()) == 2 + 12, 60)
    spwn("stop", "merge-queue")

    assert sorted(spwn.json("runs", "fan-out")[0]["result"]["changed"]) == tasks, spwn.log(run["id"])
    assert {(spwn.dir / each).read_text() for each in tasks} == {"half\nwhole\n"}
    assert (spwn.dir / "real").read_text() == "whole\n"
    sessions = spwn.json("sessions")
    begun = {each["title"]: spwn("session", "show", each["id"]).stdout.count("Begun.") for each in sessions}
    assert len(cut_off) == 2 and begun == {"real": 0} | {each: 1 + (each in cut_off) for each in tasks}
    assert all(each["confined"] and each["machine"] in "ab" for each in sessions)
    assert [each["alive"] for each in cluster.status().values()] == [True, False]
    spwn("shutdown")
    wait_until(lambda: not a.sandboxed())


@pytest.mark.thorough
def test_a_turn_moves_only_once_a_node_that_is_cut_off_has_ended_it_and_the_node_comes_back(cluster):
    spwn = cluster.spwn
    session = spwn.json("session", "new", "write earlier kept", "--mode=acceptEdits")
    (cut,), (other,) = (
        [each for each in cluster.nodes.values() if (each.name == session["machine"]) == is_it]
        for is_it in (True, False)
    )
    spwn("session", "send", session["id"], ON_AND_ON, "--detach")
    wait_until(cut.sleepers)

    cut.cut()
    wait_until(other.sleepers, 60)
    assert not cut.sandboxed()
    cut.mend(), other.wake()

    done = spwn.json("session", "show", session["id"], "-f")
    assert done["machine"] == other.name and spwn.git("show", f"{session['branch']}:file") == "half\nwhole"
    assert spwn.git("show", f"{session['branch']}:earlier") == "kept"
    assert "write earlier kept" in spwn.json("session", "send", session["id"], "recall")["turn"]["text"]
    wait_until(lambda: cluster.status()[cut.name]["alive"], 90)
    assert not cut.sandboxed() and not cut.sh('find "$HOME" -name earlier').stdout


def test_a_turn_carries_on_from_its_nodes_files_after_the_coordinator_is_killed(cluster):
    spwn, nodes = cluster.spwn, cluster.nodes.values()
    work = "run `[ -e file ] || { echo half > file; sleep 600; }; echo whole >> file`"
    session = spwn.json("session", "new", work, "--detach")
    wait_until(lambda: any(each.sleepers() for each in nodes))

    spwn.kill_server()
    turn = spwn.result(f"return (await spwn.sessions.get({json.dumps(session['id'])})).waitForTurn()")

    assert spwn.git("show", f"{turn['commit']}:file") == "half\nwhole" and not any(each.sleepers() for each in nodes)
