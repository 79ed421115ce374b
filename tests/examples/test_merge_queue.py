"""The merge queue's promises, for random sets of good, bad and conflicting sessions, with the server killed at random."""

import copy
import json
import random
import time
from pathlib import Path

import pytest

from tests.support.project import ROOT, alive, wait_until
from tests.support.seeds import seeds

pytestmark = pytest.mark.shared_server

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


@pytest.mark.own_server
@pytest.mark.parametrize("seed", seeds(4))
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


@pytest.fixture
def log(spwn):
    """Installs the queue, hurried, with the check that writes to this."""
    spwn.write(".spwn/hooks/session-integrate.sh", CHECK % (log := spwn.scratch / "checks"))
    source = (ROOT / "examples/workflows/merge-queue.ts").read_text()
    spwn.workflow("queue.ts", source.replace("30_000", "200").replace("5 * 60_000", "500"))
    spwn("allow")
    return log


def finish(spwn, *names):
    """Makes a finished session for each, which writes that file. Gives their ids."""
    spwn.result(f"for (const title of {list(names)}) await spwn.agents.run(`write ${{title}} 1`, {{ title }});")
    return [each["id"] for each in spwn.json("sessions") if each["title"] in names]


def posts(spwn):
    return [item["text"] for item in spwn.json("inbox")]


def landed(spwn, *names):
    """Waits until they are on the base, and nothing is left in the inbox."""
    wait_until(lambda: all((spwn.dir / name).exists() for name in names) and not posts(spwn))


def looks(spwn, count):
    """Waits until the queue has had the time for that many more."""
    spwn.result(f"await spwn.sleep({200 * count})", name="pause")


@pytest.fixture
def colleague(spwn, origin):
    other = copy.copy(spwn)
    other.dir = spwn.scratch / "colleague"
    spwn.git("clone", "-q", "-c", "user.name=Other", "-c", "user.email=other@example.com", str(origin), str(other.dir))
    return other


def test_a_broken_base_is_blamed_once_and_its_mending_on_the_remote_is_noticed(spwn, log, colleague):
    finish(spwn, *(names := [f"good{n}" for n in range(4)]))
    colleague.commit({"bad": ""}), colleague.git("push", "-q")
    spwn("run", "queue", "--detach", "-i", "remote=origin")
    wait_until(lambda: log.exists() and len(list(checks_in(log))) == 3 + 1 + 3)  # the search, the base, the others
    [post] = posts(spwn)
    assert "fails on main itself" in post

    colleague.git("rm", "-q", "bad"), colleague.git("commit", "-qm", "Mend"), colleague.git("push", "-q")
    landed(spwn, *names)


def test_what_has_passed_is_not_checked_again_while_the_base_cannot_move(spwn, log, origin):
    refusal = spwn.write(origin / "hooks/pre-receive", "#!/bin/sh\necho >> tries; exit 1", executable=True)
    finish(spwn, "good0", "good1")
    spwn("run", "queue", "--detach", "-i", "remote=origin")
    wait_until(lambda: (origin / "tries").exists() and len((origin / "tries").read_text()) >= 3)
    assert len(posts(spwn)) == 1
    refusal.unlink()
    landed(spwn, "good0", "good1")
    assert len(list(checks_in(log))) == 1


@pytest.mark.parametrize("is_fresh_from_a_clone", [False, True])
def test_what_a_forced_push_has_removed_is_not_put_back(spwn, log, origin, colleague, is_fresh_from_a_clone):
    leak = spwn.commit({"leak": ""})
    spwn.git("push", "-q")
    if is_fresh_from_a_clone:
        (spwn.dir / ".git/logs/refs/remotes/origin/main").unlink()
    finish(spwn, "good")
    colleague.git("push", "-qf")
    spwn("run", "queue", "--detach", "-i", "remote=origin")
    assert f"{leak[:8]} has been taken off origin/main" in wait_until(lambda: posts(spwn))[0]

    merge = (
        "const [one] = await spwn.sessions.list({ all: true }); return failure(() => one.merge({ remote: 'origin' }));"
    )
    assert spwn.result(merge)["reason"] == "rewound"
    assert spwn.git("ls-tree", "--name-only", "main", cwd=origin) == "README.md"


def test_a_hand_back_that_fails_half_way_lands_only_on_a_persons_word(spwn, log):
    half = '[[turn]]\nwhen = "left conflicts"\nsteps = [{ write = "shared", text = "half" }, { fail = "overloaded" }]\n'
    script = spwn.write(spwn.scratch / "script.toml", Path(spwn.env["SPWN_SIMULATED_SCRIPT"]).read_text() + half)
    spwn.env["SPWN_SIMULATED_SCRIPT"] = str(script)
    [session] = finish(spwn, "shared")
    spwn.commit({"shared": "ours"}), spwn("session", "ready", session)
    spwn("run", "queue", "--detach")
    assert "its last turn did not finish" in wait_until(lambda: posts(spwn))[0]
    assert (spwn.dir / "shared").read_text() == "ours"
    spwn("session", "ready", session)
    wait_until(lambda: (spwn.dir / "shared").read_text() == "half" and not posts(spwn))


@pytest.mark.own_server
def test_whatever_holds_work_up_reaches_the_inbox_once_and_goes_when_it_lands(spwn, log):
    hook = (spwn.dir / ".spwn/hooks/session-integrate.sh").rename(spwn.scratch / "hook")
    finish(spwn, "good0", "good1", "edited")
    in_the_way = spwn.write("edited", "mine")
    spwn("run", "queue", "--detach")
    wait_until(lambda: len(posts(spwn)) == 2)
    spwn.kill_server(), looks(spwn, 4)
    first, second = spwn.json("inbox")
    assert "there is no .spwn/hooks/session-integrate.sh" in first["text"] and "in edited" in second["text"]
    in_the_way.unlink(), hook.rename(spwn.dir / ".spwn/hooks/session-integrate.sh")
    landed(spwn, "good0", "good1", "edited")


def test_deleting_a_session_ends_its_check_and_blames_nobody(spwn, log):
    spwn.write(
        ".spwn/hooks/session-integrate.sh", f"if [ -e slow ]; then echo $$ > '{spwn.scratch}/pid'; sleep 600; fi"
    )
    _, slow = finish(spwn, "good", "slow")
    spwn("run", "queue", "--detach")
    check = spwn.pid_from("pid")
    spwn("session", "delete", slow)
    landed(spwn, "good")
    assert not alive(check)


def test_work_by_hand_lands_once_it_is_ready_and_a_base_of_another_is_not_deleted(spwn, log):
    parent = spwn.result("""
        const parent = await spwn.sessions.create();
        await parent.fs.write("by-hand", "1");
        await spwn.sessions.create({ base: parent.branch });
        return parent.id;
    """)
    (
        spwn("run", "queue", "--detach", "-i", "deleteAfterMerge=true", "-i", "squash=true"),
        spwn("session", "ready", parent),
    )
    landed(spwn, "by-hand"), looks(spwn, 2)
    assert len(spwn.json("sessions")) == 2
