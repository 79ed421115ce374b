"""What was asked for happens, or somebody is told: autostarts, their pins, and pruning."""

import json
import time

import pytest

from tests.support.project import wait_until
from tests.support.stores import edit_store

WORKFLOW = ".spwn/workflows/w.js"
DAY_MS = 86_400_000


def source(word):
    return f"""
        import {{ local }} from "./_local.js";
        export const meta = {{ schedule: "0 0 29 2 *" }};
        export default async (spwn) => ["{word}", local, (await spwn.sessions.create()).baseBranch];
    """


def run_on_schedule(spwn):
    before = len(spwn.json("runs"))
    edit_store(spwn, f"UPDATE autostarts SET next_at = {1000 * (before + 1)}")
    wait_until(lambda: len(spwn.json("runs")) > before)
    return spwn.wait_for_end()["result"]


def inbox(spwn):
    return [item["text"] for item in spwn.json("inbox")]


@pytest.fixture
def tracked(spwn):
    spwn.write(".git/info/exclude", "_local.js\n")
    spwn.workflow("_local.js", "export const local = 'ignored'")
    spwn.commit({WORKFLOW: source("main's")}), spwn("allow")


def test_an_autostart_runs_its_own_branchs_code_whatever_is_checked_out(spwn, tracked):
    assert "pinned to the branch main" in spwn("autostart", "w").stdout
    spwn.write(WORKFLOW, source("edited"))
    assert run_on_schedule(spwn) == ["edited", "ignored", "main"]
    spwn.git("switch", "-qc", "other"), spwn.commit({WORKFLOW: source("other's")})
    assert run_on_schedule(spwn) == ["main's", "ignored", "main"]
    spwn.git("rm", "-q", WORKFLOW), spwn.git("commit", "-qm", "Remove it")
    assert run_on_schedule(spwn) == ["main's", "ignored", "main"]
    assert spwn.git("status", "--porcelain") == "" and inbox(spwn) == []


def test_an_autostart_has_its_own_branchs_hooks_and_agents(spwn, tracked):
    def files_of(branch):
        agent = f'command = ["{{python}}", "-m", "spwn.agents.simulated"]\nenv.WHOSE = "{branch}"'
        hook = 'sh "$(dirname "$0")/../../say.sh"'
        return {
            ".spwn/agents/mine.toml": agent,
            ".spwn/hooks/session-created.sh": hook,
            ".spwn/hooks/workflow-started.sh": f"echo {branch}",
            "say.sh": f"echo {branch}",
        }

    work = (
        "const session = await spwn.sessions.create({ agent: 'mine' }); await session.prompt('run `echo $WHOSE > a`');"
    )
    spwn.main(f"{work} return (await session.sh('cat a')).stdout", meta={"schedule": "0 0 29 2 *"})
    spwn.git("add", WORKFLOW), spwn.commit(files_of("main")), spwn("autostart", "w")
    spwn.git("switch", "-qc", "other"), spwn.commit(files_of("other"))
    assert run_on_schedule(spwn) == "main\n"
    assert {".spwn/hooks/session-created.sh: main", ".spwn/hooks/workflow-started.sh: main"} <= {*spwn.log()}


def test_a_pinned_branch_that_is_gone_gives_way_to_the_default_and_the_inbox_is_told_once(spwn, tracked):
    spwn.git("switch", "-qc", "topic"), spwn.commit({WORKFLOW: source("topic's")}), spwn.git("switch", "-qc", "third")
    assert "no branch 'tpoic'" in spwn("autostart", "w", "--branch", "tpoic", code=2).stderr
    assert spwn.json("autostart", "w", "--branch", "topic")["branch"] == "topic"
    spwn.git("branch", "-qD", "topic")
    assert [run_on_schedule(spwn) for _ in range(2)] == [["main's", "ignored", "main"]] * 2
    (told,) = inbox(spwn)
    assert "topic" in told and "main is used instead" in told
    spwn("autostart", "w")
    assert inbox(spwn) == []


def test_a_run_that_a_pinned_run_starts_has_the_same_pin(spwn, tracked):
    spwn.git("switch", "-qc", "topic")
    spwn.main("await spwn.emit('child', 'r', 'go')", name="parent")
    spwn.main("return 'on topic'", name="child", meta={"events": {"go": {}}, "starts": ["go"]})
    spwn.git("add", "."), spwn.git("commit", "-qm", "Two more"), spwn.git("switch", "-q", "main")
    spwn("autostart", "parent", "--branch", "topic"), spwn.wait_for_end("parent")
    assert spwn.wait_for_end("child")["result"] == "on topic"


def test_a_workflow_that_git_does_not_track_is_used_as_it_is(spwn):
    spwn.workflow("_local.js", "export const local = 1"), spwn.write(WORKFLOW, source("loose"))
    spwn("allow"), spwn("autostart", "w"), spwn.git("switch", "-qc", "other")
    assert run_on_schedule(spwn) == ["loose", 1, "main"]


def test_lasting_trouble_is_one_inbox_item_which_goes_when_it_does(spwn):
    spwn.main("if (!spwn.state.get('ok')) throw new Error('No'); await spwn.untilStopped()", meta={"keepAlive": True})
    spwn.main("await spwn.wait('w')", name="slow", meta={"schedule": "0 * * * *"})
    test = """
        import { expect, test } from "spwn:test";
        test("throws", async (t) => {
          await t.start("w"); await t.advance({ hours: 1 });
          expect((await t.inbox()).map((item) => item.text.includes("throws at every attempt"))).toEqual([true]);
          await t.state("w", { ok: true }); await t.advance({ minutes: 6 });
          expect(await t.inbox()).toEqual([]);
        });
        test("is skipped", async (t) => {
          await t.autostart("slow"); await t.advance({ hours: 4 });
          const [item, ...more] = await t.inbox();
          expect([item.text.includes("skipped"), more]).toEqual([true, []]);
          await t.stop(t.runs[0]);
          expect([await t.inbox(), t.runs.length]).toEqual([[], 2]);
        });
    """
    spwn.write(".spwn/tests/w.test.ts", test)
    assert spwn.json("test", "--allow")["ok"]


def test_a_stopped_autostart_stays_stopped_until_it_is_run_again(spwn):
    spwn.main("await spwn.untilStopped()", meta={"keepAlive": True})
    spwn.main("", name="control")
    spwn("allow"), spwn("autostart", "w"), spwn("autostart", "control"), spwn.wait_for_end("control")
    spwn("shutdown"), spwn("stop", "w"), wait_until(lambda: len(spwn.json("runs", "control")) == 2)
    spwn.wait_for_end("control"), spwn("shutdown")
    wait_until(lambda: len(spwn.json("runs", "control")) == 3)
    assert [run["status"] for run in spwn.json("runs", "w")] == ["stopped"]
    spwn("run", "w", "--detach")
    edit_store(spwn, "UPDATE runs SET status = 'interrupted', ended_at = started_at WHERE ended_at IS NULL")
    wait_until(lambda: len(spwn.json("runs", "w")) == 3)


def test_a_schedule_follows_the_clock_back(spwn):
    spwn.main("", meta={"schedule": "0 9 * * *"})
    spwn("allow"), spwn("autostart", "w")
    edit_store(spwn, f"UPDATE autostarts SET next_at = next_at + {365 * DAY_MS}")
    wait_until(lambda: spwn.json("list")[0]["nextRunAt"] <= time.time() * 1000 + DAY_MS)


def test_old_runs_and_their_spent_sessions_are_pruned_but_only_on_settings_that_load(spwn):
    spwn.result("await spwn.agents.run('say Nothing to do')", name="poller")
    spwn.result("await spwn.agents.run('write a.txt a')", name="worker")
    (spwn.home / "config.toml").write_text("keep_runs_days = 365\nmax_agent = 4")
    aged = (("runs", "ended_at"), ("turns", "ended_at"), ("sessions", "created_at"))
    edit_store(spwn, *(f"UPDATE {table} SET {at} = {at} - {40 * DAY_MS}" for table, at in aged))
    assert len(spwn.json("runs")) == 2
    spwn("shutdown"), spwn.configure()
    assert [run["workflow"] for run in spwn.json("runs")] == [each["workflow"] for each in spwn.json("sessions")]
    assert len(spwn.json("runs")) == 1


def test_the_list_of_runs_is_bounded(spwn):
    spwn.result("")
    copied = "project, workflow, file, code, meta, inputs, env, status, attempt, restarts, failures, waits, result, started_at, ended_at"
    ids = json.dumps(list(range(1100)))
    edit_store(spwn, f"INSERT INTO runs (id, {copied}) SELECT value, {copied} FROM runs, json_each('{ids}')")
    listed = spwn("runs", "--json")
    assert len(json.loads(listed.stdout)) == 1000 and "--limit" in listed.stderr
    assert len(spwn.json("runs", "--limit", "2000")) == 1101


def test_stopping_a_workflow_with_several_open_runs_asks_which(spwn):
    spwn.main("await spwn.wait('a'); await spwn.wait('b')", meta={"events": {"go": {}}, "starts": ["go"]})
    spwn("allow"), [spwn("emit", "w", run, "go") for run in "abcd"]
    assert "(a, b, c, d)" in (refused := spwn("stop", "w", code=2).stderr) and "--all" in refused
    spwn("stop", "w/d")
    assert [run["id"] for run in spwn.json("stop", "w", "--all")] == ["a", "b", "c"]
    assert {run["status"] for run in spwn.json("runs")} == {"stopped"}


def test_a_server_serves_whatever_the_last_one_left(spwn):
    (trial := spwn.home / "worktrees" / "unknown-project" / "trial-1234").mkdir(parents=True)
    assert spwn.result("return 1") == 1
    wait_until(lambda: not trial.exists())


def test_what_an_agent_says_while_the_store_cannot_be_written_to_is_kept(spwn):
    gate = f"echo $$ > '{spwn.scratch}/pid'; until [ -e '{spwn.scratch}/%s' ]; do sleep .05; done"
    steps = [
        {"run": gate % "full"},
        {"say": "Meanwhile"},
        {"run": "true"},
        {"run": gate.replace("pid", "said") % "room"},
    ]
    written = ", ".join(f"{{ {name} = {json.dumps(value)} }}" for step in steps for name, value in step.items())
    spwn.env["SPWN_SIMULATED_SCRIPT"] = str(spwn.write("../script.toml", f"[[turn]]\nwhen = '.'\nsteps = [{written}]"))
    session = spwn.json("session", "new", "Work", "--detach")["id"]
    spwn.pid_from("pid")
    with spwn.full_disk():
        (spwn.scratch / "full").touch(), spwn.pid_from("said"), time.sleep(0.5)
    (spwn.scratch / "room").touch()
    assert "Meanwhile" in spwn("session", "show", session, "-f").stdout
