"""What the last release left in a home, and the workflows that it shipped, carry on under this one."""

import shutil

import pytest

from tests.support import last_release
from tests.support.packets import Packet
from tests.support.project import wait_until

DEPLOY = """
    import type { Spwn } from "./spwn";

    export const meta = { events: { go: {}, later: {} }, starts: ["go"] };

    export default async function main(spwn: Spwn) {
      const { data } = await spwn.wait("start"), began: number = Date.now();
      await spwn.step("build", () => spwn.sh("echo built >> ../builds"));
      const session = await spwn.sessions.ensure({ key: "deploy" });
      const turn = await session.prompt("write deployed.txt 1; spend 7 tokens; say 42;", { key: "work", schema: { type: "integer" } });
      const verified = await spwn.step("verify", () => session.verifyMerge());
      const answer = await spwn.ask("approval", "Land it?", { options: ["yes", "no"], timeoutMs: 86_400_000 });
      await spwn.step("land", () => session.merge({ verified }));
      return [data, turn.value, answer, (await spwn.wait("later")).data, began > 0];
    }
"""
REMINDER = """
    await spwn.wait("start");
    await spwn.sleep(1);
    return (await spwn.wait("later", { timeoutMs: 86_400_000 })).data;
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return last_release.unpack(tmp_path_factory.mktemp("release"))


def status_of(spwn, run):
    return spwn.json("runs", run)[0]["status"]


def start_a_packet(spwn, stall):
    """Its first prompt is committed, and the agent of its second has written one of two files."""
    packet = Packet(spwn)
    spwn.write(spwn.home / "agents/scripted.toml", 'command = ["{python}", "-P", "-m", "spwn.agents.simulated"]')
    packet.manifest(provider="scripted")
    packet.prompt(1, body="run `echo once >> 1.txt`")
    packet.prompt(2, body=f"run `test -e half.txt || {{ touch half.txt; {stall}; exit; }}; touch 2.txt`")
    packet("run", "--detach")
    wait_until((spwn.dir / "half.txt").exists)
    return packet


def test_a_home_that_the_last_release_left_at_work_carries_on(spwn, source):
    old_command = last_release.install(spwn, source)
    hold = spwn.write("../hold", "")
    stall = f"while [ -e '{hold}' ]; do sleep 0.1; done"  # so that an agent is at work when the old server ends
    spwn.write(".spwn/hooks/session-integrate.sh", "test -e README.md")
    spwn.workflow("deploy.ts", DEPLOY)
    spwn.main(REMINDER, name="reminder", meta={"events": {"go": {}, "later": {}}, "starts": ["go"]})
    spwn.main("", name="leap-day", meta={"schedule": "0 0 29 2 *"})
    spwn("new", "queue", "--example", "merge-queue"), spwn("allow")
    spwn("autostart", "queue"), spwn("autostart", "leap-day")

    def new_session(*arguments):
        spwn("session", "new", *arguments)
        return spwn.json("sessions")[-1]

    unfinished, conflicted = new_session("write kept.txt 1"), new_session("write README.md theirs")
    spwn.write(f"{unfinished['cwd']}/draft.txt", "not committed")
    spwn.commit({"README.md": "ours\n"})
    assert spwn.json("session", "sync", conflicted["id"], code=None)["outcome"] == "conflicted"
    cut_off = new_session(f"run `echo begun > begun.txt; {stall}`", "--detach")
    wait_until((spwn.dir / cut_off["cwd"] / "begun.txt").exists)
    packet = start_a_packet(spwn, stall)
    spwn("emit", "deploy", "r1", "go", "1"), spwn("emit", "reminder", "r1", "go")
    wait_until(lambda: status_of(spwn, "deploy") == status_of(spwn, "reminder") == "parked")
    spwn("emit", "deploy", "r1", "later", "2", "--event-id", "second")
    [question], [queue] = spwn.json("inbox"), spwn.json("runs", "queue")

    old_command.unlink()
    assert "spwn shutdown" in spwn("inbox", code=2).stderr
    spwn("shutdown")
    hold.unlink()

    inbox = spwn.json("inbox")
    assert [item["id"] for item in inbox if item["kind"] == "question"] == [question["id"]]
    assert spwn.json("emit", "deploy", "r1", "later", "2", "--event-id", "second")["outcome"] == "duplicate"
    spwn("reply", question["id"], "yes"), spwn("emit", "reminder", "r1", "later", "3")
    deployed = spwn.wait_for_end("deploy")
    assert (deployed["result"], deployed["usage"]["tokens"]) == ([1, 42, "yes", 2, True], 7)
    assert (spwn.scratch / "builds").read_text() == "built\n"
    assert spwn.wait_for_end("reminder")["result"] == 3
    assert [each["name"] for each in spwn.json("list") if each["nextRunAt"]] == ["leap-day"]

    spwn("resume", next(run["ref"] for run in spwn.json("runs") if run["workflow"].startswith("packet:")))
    assert [packet.state(number)["status"] for number in (1, 2)] == ["completed"] * 2
    assert spwn.git("show", "--format=", "--name-only").split() == ["2.txt", "half.txt"]

    assert "README.md" in spwn("session", "merge", conflicted["id"], code=2).stderr
    spwn("session", "send", conflicted["id"], "write README.md both")
    spwn("session", "send", cut_off["id"], "say Done")
    spwn("session", "send", unfinished["id"], "recall")
    assert "write kept.txt 1" in str(spwn.json("session", "show", unfinished["id"])["transcript"][-1])
    for session in (unfinished, conflicted, cut_off):
        spwn("session", "ready", session["id"])
    spwn.wait_for_log("queue", "Landed", 3)
    assert [run["ref"] for run in spwn.json("runs", "queue")] == [queue["ref"]]
    assert {name: spwn.git("show", f"main:{name}") for name in spwn.git("ls-files").split()} == {
        **{"1.txt": "once", "half.txt": "", "2.txt": "", "deployed.txt": "1", "begun.txt": "begun"},
        **{"README.md": "both", "kept.txt": "1", "draft.txt": "not committed"},
    }
    assert spwn.git("status", "--porcelain") == ""


def test_the_last_releases_examples_load_and_pass_their_own_tests(spwn, source):
    for folder in ("workflows", "tests"):
        shutil.copytree(source / "examples" / folder, spwn.dir / ".spwn" / folder)
    shutil.copy(source / "stubs/starter.ts", spwn.dir / ".spwn/workflows/starter.ts")
    shutil.copy(source / "stubs/starter.test.ts", spwn.dir / ".spwn/tests/starter.test.ts")

    assert [workflow["error"] for workflow in spwn.json("list")] == [None] * 8
    assert spwn.json("test", "--allow")["passed"] == 8
