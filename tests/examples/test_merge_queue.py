"""The merge queue's promises, for random sets of good, bad and conflicting sessions, with the server killed at random."""

import json
import random
import time

import pytest

from tests.support.project import wait_until

# Each check notes its start and its end, and fails if a file's name starts with "bad".
CHECK = """
    note() { echo "$1 $$ $(git rev-parse HEAD^{tree}) $(echo $(ls))" >> "%s"; }
    note start
    sleep 0.05
    if ls | grep -q ^bad; then note fail; exit 1; fi
    note pass
"""


def checks_in(log):
    """Gives each check that ended: its verdict, tree and files, and whether another that ended ran beside it."""
    lines = [line.split() for line in log.read_text().splitlines()]
    ended = {pid: at for at, (what, pid, *_) in enumerate(lines) if what != "start"}
    spans = {pid: (at, ended[pid]) for at, (what, pid, *_) in enumerate(lines) if what == "start" and pid in ended}
    for pid, (start, end) in spans.items():
        overlaps = any(other != pid and since < end and start < until for other, (since, until) in spans.items())
        yield lines[end][0], lines[end][2], set(lines[end][3:]), overlaps


@pytest.mark.parametrize("seed", range(4))
def test_only_what_has_passed_lands_once_and_only_the_guilty_are_blamed(spwn, seed):
    chance, log = random.Random(seed), spwn.scratch / "checks"
    good, bad = [f"good{n}" for n in range(chance.randint(4, 8))], [f"bad{n}" for n in range(chance.randint(1, 2))]
    prompts = {name: f"write {name} 1" for name in good + bad} | {f"rival{n}": f"write shared {n}" for n in (0, 1)}
    order = chance.sample(sorted(prompts.items()), len(prompts))
    spwn.write(".spwn/hooks/session-integrate.sh", CHECK % log)
    spwn("new", "queue", "--example", "merge-queue")
    spwn.result(f"for (const [title, prompt] of {json.dumps(order)}) await spwn.agents.run(prompt, {{ title }});")
    inputs = {
        "parallel": (1, 4)[seed % 2],
        "squash": seed > 1,
        "batch": chance.choice([5, 32]),
        "resolveConflicts": False,
    }

    spwn("run", "queue", "--detach", *(f"-i{name}={json.dumps(value)}" for name, value in inputs.items()))
    for _ in range(3):
        time.sleep(chance.uniform(0, 0.7))  # which chooses where the kill falls, and waits for nothing
        spwn.kill_server(), spwn("runs")

    def own_line():
        return [line.split(" ", 1) for line in spwn.git("log", "--first-parent", "--format=%T %s").splitlines()[:-1]]

    def blamed():
        return {item["text"].split()[0] for item in spwn.json("inbox") if "failed on the merged" in item["text"]}

    wait_until(lambda: len(own_line()) > len(good) and blamed() >= set(bad), 90)
    spwn("stop", "queue")

    landed = sorted(subject.rpartition(" ")[2] for _, subject in own_line())
    assert landed[:-1] == good and landed[-1].startswith("rival") and blamed() == set(bad)
    checks = list(checks_in(log))
    trees = spwn.git("log", "-g", "--format=%T", "main").split()[:-1]
    assert set(trees) <= {tree for verdict, tree, _, _ in checks if verdict == "pass"}
    bases = [set(spwn.git("ls-tree", "--name-only", tree).split()) for tree in trees] + [{"README.md"}]
    for name in bad:
        assert any(files - {name} in bases and name in files and not overlaps for _, _, files, overlaps in checks)
    assert spwn.git("status", "--porcelain") == "" and len(spwn.json("sessions")) == len(prompts)


def test_good_sessions_take_one_check_and_reach_the_remote_after_its_own_commits(spwn, origin):
    spwn.write(".spwn/hooks/session-integrate.sh", CHECK % (log := spwn.scratch / "checks"))
    spwn("new", "queue", "--example", "merge-queue")
    spwn.result("await spwn.map([0, 1, 2, 3, 4], (n) => spwn.agents.run(`write good${n} 1`, { title: `good${n}` }));")
    spwn.commit({"theirs": ""}, "Theirs"), spwn.git("push", "-q"), spwn.git("reset", "-q", "--hard", "HEAD^")

    spwn("run", "queue", "--detach", "-i", "remote=origin", "-i", "deleteAfterMerge=true")
    wait_until(lambda: spwn.json("sessions") == [])

    assert len(list(checks_in(log))) == 1 and spwn.json("state", "queue") == {}
    subjects = spwn.git("log", "--first-parent", "--reverse", "--format=%s", cwd=origin).splitlines()
    assert subjects[1] == "Theirs" and sorted(each[-5:] for each in subjects[2:]) == [f"good{n}" for n in range(5)]
    assert spwn.git("rev-parse", "main") == spwn.git("rev-parse", "main", cwd=origin)


def test_a_broken_base_costs_little_more_than_one_check_for_each_session(spwn):
    spwn.write(".spwn/hooks/session-integrate.sh", CHECK % (log := spwn.scratch / "checks"))
    spwn.commit({"bad": ""}), spwn("new", "queue", "--example", "merge-queue")
    spwn.result("await spwn.map([...Array(8).keys()], (n) => spwn.agents.run(`write good${n} 1`));")
    spwn("run", "queue", "--detach")
    wait_until(lambda: len(spwn.json("inbox")) == 8)
    assert len(list(checks_in(log))) == 8 + 2 * 3  # the first two are each found by halving
