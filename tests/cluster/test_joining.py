"""Whatever is wrong with a cluster or a node is said, and no work falls back to this machine."""

import json
import sys

import pytest

from tests.support.cluster import HEAD
from tests.support.project import ROOT, wait_until

A_TURN = "return spwn.agents.run('write a one').then((result) => result.ok || result.error, (error) => error.message)"


def troubles(spwn):
    return [item["text"] for item in spwn.json("inbox")]


def test_a_node_is_told_why_it_cannot_join_and_the_head_why_a_node_takes_no_work(unstarted):
    cluster, spwn = unstarted, unstarted.spwn
    cluster.start()
    node = cluster.plug_in("a")
    assert "no machine has joined the cluster" in spwn.result(A_TURN)

    assert "refused the token" in node.join(code=None, SPWN_CLUSTER_TOKEN="wrong").stderr
    assert "set SPWN_CLUSTER_TOKEN" in node.join(code=None, SPWN_CLUSTER_TOKEN="").stderr
    elsewhere = node.sh(f"spwn cluster join {HEAD}:1", code=None, SPWN_CLUSTER_TOKEN=cluster.token)
    assert f"the cluster at {HEAD}:1 cannot be reached" in elsewhere.stderr
    wait_until(lambda: not node.processes())

    node.sh(f"""cp -r '{ROOT}/spwn' "$HOME/" && echo '__version__ = "0.0.1"' >> "$HOME/spwn/__init__.py" """)
    node.join(PYTHONPATH=node.env["HOME"])
    assert "it has spwn 0.0.1" in wait_until(lambda: cluster.status().get("a"))["problem"]
    assert "a: it has spwn 0.0.1" in spwn.result(A_TURN) and "spwn 0.0.1" in spwn("doctor", code=1).stdout

    node.sh("spwn cluster leave")
    wait_until(lambda: not node.processes() and cluster.status() == {})
    assert not node.has(cluster.token) and not spwn.branches()


def test_a_node_without_the_agent_or_with_a_full_disk_says_so(unstarted):
    cluster, spwn = unstarted, unstarted.spwn
    cluster.start()
    (node,) = cluster.join(a="--slots=1")
    spwn.add_program("mine", f"exec {sys.executable} -m spwn.agents.simulated")
    spwn.write(spwn.home / "agents/mine.toml", 'command = ["mine"]\n[confine]')
    assert "on a, mine is not installed" in spwn.result(A_TURN, env={"SPWN_AGENT": "mine"})

    session = spwn.json("session", "new", "write a one", "--mode=acceptEdits")
    node.sh(f"""mount -o remount,size=150m '{node.disk}' && cat /dev/zero > "$HOME/filler" """, code=1)
    wait_until(lambda: cluster.status()["a"]["problem"])
    spwn("session", "send", session["id"], "write b two", "--detach")
    wait_until(lambda: any("a: its disk is full" in each for each in troubles(spwn)))

    node.sh('rm "$HOME/filler"')
    assert spwn.json("session", "show", session["id"], "-f")["machine"] == "a"
    assert spwn.git("show", f"{session['branch']}:b") == "two"
    wait_until(lambda: not any("disk" in each for each in troubles(spwn)))


@pytest.mark.thorough
def test_a_server_uses_a_cluster_that_another_has_started_only_with_its_token(unstarted):
    cluster, spwn = unstarted, unstarted.spwn
    head = cluster.plug_in("theirs")
    started = json.loads(head.sh("spwn cluster start --json --slots=1 --name=theirs").stdout)

    def refusal(address, **env):
        (spwn.home / "config.toml").write_text(f"cluster.address = '{address}'")
        return spwn.result(A_TURN, env=env)

    assert "needs its token: set SPWN_CLUSTER_TOKEN" in refusal(started["address"])
    assert "refused the token" in refusal(started["address"], SPWN_CLUSTER_TOKEN="wrong")
    assert "cannot be reached" in refusal(f"{HEAD}:1", SPWN_CLUSTER_TOKEN=started["token"]) and not spwn.branches()
    assert refusal(started["address"], SPWN_CLUSTER_TOKEN=started["token"]) is True
    assert [each["machine"] for each in spwn.json("sessions")] == ["theirs"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["join", "ray://head:10001"], "it is HOST:PORT"),
        (["join", "head:1", "--label", "gpu"], "is not KEY=VALUE"),
        (["join", "head:1", "--name", "local"], "cannot be called 'local'"),
        (["start", "--slots=-1"], "cannot be below 0"),
        (["status"], "there is no cluster"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(spwn, arguments, said):
    assert said in spwn("cluster", *arguments, code=2).stderr


def test_with_no_cluster_labels_are_refused_and_ray_is_never_imported(spwn):
    spwn.write(spwn.scratch / "canary/ray.py", f"open({str(spwn.scratch / 'imported')!r}, 'w')")
    spwn.env["PYTHONPATH"] = str(spwn.scratch / "canary")

    assert spwn.result(A_TURN) is True and spwn("doctor", code=None).stdout
    refusal = spwn.result("return failure(() => spwn.sessions.create({ machine: { gpu: true } }))")

    assert refusal["code"] == "machine" and "there is no cluster" in refusal["message"]
    assert [each["machine"] for each in spwn.json("sessions")] == ["local"] and not (spwn.scratch / "imported").exists()
