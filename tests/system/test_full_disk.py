"""A store that cannot be written to for a while costs time, and nothing else."""

import contextlib
import sqlite3
import sys

import pytest

from tests.support.project import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux sets the limits of another process")

UNTIL_TOLD = "spwn.log('up'); while (!(await spwn.fs.exists('go'))) await spwn.sleep(10);"


def live_runs(spwn):
    return [run["status"] for run in spwn.json("status")["runs"]]


def test_a_run_that_ends_meanwhile_is_stored_as_ended(spwn):
    spwn.start(f"{UNTIL_TOLD} return 'kept';", until="up")
    with spwn.full_disk():
        spwn.write("go", "")
        wait_until(lambda: live_runs(spwn) == ["finished"])
        assert spwn.json("stop", "w")["status"] == "finished"
    wait_until(lambda: spwn.json("runs")[0]["result"] == "kept")
    assert spwn.json("run", "w")["status"] == "finished"


def test_a_run_that_would_park_meanwhile_does_not_fail(spwn):
    spwn.start(
        f"const event = spwn.wait('w'); {UNTIL_TOLD} return (await event).data;", meta={"events": {"e": {}}}, until="up"
    )
    with spwn.full_disk():
        spwn.write("go", "")
        wait_until(lambda: spwn.json("status")["runs"][0]["waitingFor"] == "w")
    run = wait_until(lambda: (run := spwn.json("runs")[0])["status"] == "parked" and run)
    spwn("emit", "w", run["id"], "e", "7")
    assert spwn.wait_for_end()["result"] == 7 and len(spwn.log()) < 5


def test_a_session_that_was_half_made_meanwhile_does_not_keep_its_key(spwn):
    hook = spwn.write(".spwn/hooks/session-ready.sh", f"echo $$ > '{spwn.scratch}/hook'; exec sleep 1000")
    spwn.start("await spwn.sessions.ensure({ key: 'k' })")
    spwn.pid_from("hook")
    with spwn.full_disk():
        spwn("stop", "w")
    hook.unlink()
    wait_until(lambda: not live_runs(spwn))
    assert spwn.result("return (await (await spwn.sessions.ensure({ key: 'k' })).prompt('say Hi')).text") == "Hi"
    assert len(spwn.branches()) == len(spwn.worktrees()) == 1


@pytest.mark.parametrize("then", ["say Done", "fail with -1 No space left"])
def test_work_that_could_not_be_committed_is_taken_up_by_its_key_and_not_paid_for_again(spwn, then):
    failed, turn, transcript = spwn.result(f"""
        const session = await spwn.sessions.create(), reflog = "$(git rev-parse --git-path logs/$(git symbolic-ref HEAD))";
        const prompt = () => session.prompt("write a.txt 1; {then}", {{ key: "k", verify: {{ files_exist: "a.txt" }} }});
        await session.sh(`rm "${{reflog}}"; mkdir -p "${{reflog}}/in-the-way"; touch "${{reflog}}/in-the-way/file"`);
        const failed = await failure(prompt);
        await session.sh(`rm -r "${{reflog}}"`);
        return [failed, await prompt(), await session.transcript()];
    """)
    assert failed["code"] == "commit-failed" and spwn.git("show", f"{turn['commit']}:a.txt") == "1"
    assert str(transcript).count("write a.txt 1") == 1


def test_a_landing_that_fails_half_way_is_taken_back_from_the_checkout(spwn):
    spwn.commit({"gone.txt": "old", "mine.txt": "old"})
    session = spwn.json("session", "new", "run `echo new > README.md; echo new > added.txt; rm gone.txt`")["id"]
    spwn.write("mine.txt", "my own edit")
    lock = spwn.write(".git/refs/heads/main.lock", "")
    assert "cannot be moved just now" in spwn("session", "merge", session, code=2).stderr
    assert spwn.git("status", "--porcelain") == "M mine.txt"
    lock.unlink()
    assert "Landed" in spwn("session", "merge", session).stdout
    assert (spwn.git("status", "--porcelain"), (spwn.dir / "mine.txt").read_text()) == ("M mine.txt", "my own edit")


def test_a_turn_whose_end_could_not_be_stored_is_taken_up_by_its_key(spwn):
    spwn.write(
        ".spwn/hooks/session-turn.sh",
        f"echo $$ > '{spwn.scratch}/hook'; until [ -e ../../../../go ]; do sleep 0.02; done",
    )
    spwn.start(f"""
        const session = await spwn.sessions.create(), prompt = () => session.prompt("write a.txt 1; say Done", {{ key: "k" }});
        spwn.log("first:", (await failure(prompt)).code);
        await spwn.sh("echo $$ > ../failed");
        {UNTIL_TOLD}
        return [await prompt(), await session.transcript()];
    """)
    spwn.pid_from("hook")
    with spwn.full_disk():
        (spwn.scratch / "go").touch()
        spwn.pid_from("failed")
    spwn.write("go", "")
    turn, transcript = spwn.wait_for_end()["result"]
    assert "first: store" in spwn.log() and turn["text"] == "Done" and turn["commit"]
    assert str(transcript).count("write a.txt 1") == 1


def fail_once_at(spwn, path, then="exit 1"):
    """Git has written the files that sort before `path`, and fails as it does when there is no room for its index."""
    once = spwn.write("../once", "")
    spwn.write(".git/info/attributes", f"{path} filter=fails")
    script = f"if rm '{once}' 2>/dev/null; then echo index.lock write error >&2; {then}; fi; cat"
    for key, value in {"smudge": script, "clean": "cat", "required": "true"}.items():
        spwn.git("config", f"filter.fails.{key}", value)


def test_an_index_that_cannot_be_written_is_not_taken_for_a_locked_one(spwn):
    session = spwn.json("session", "new", "run `echo new > a; echo new > z`")["id"]
    fail_once_at(spwn, "z")
    assert "cannot be moved just now" in spwn("session", "merge", session, code=2).stderr
    assert spwn.git("status", "--porcelain") == "" and "Landed" in spwn("session", "merge", session).stdout


@pytest.mark.parametrize("command", ["sync", "merge"])
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_file_that_git_half_wrote_is_never_committed_even_after_a_restart(spwn, command, is_killed):
    lines = "".join(f"{n}\n" for n in range(20))
    spwn.commit({"a": lines})
    session = spwn.json("session", "new", "write mine 1")
    changed = {"a": f"new\n{lines}", "z": "new\n"}
    if command == "sync":
        spwn.commit(changed)
    else:
        for path, text in changed.items():
            spwn.write(f"{session['cwd']}/{path}", text)
    kill = f"kill -9 {spwn.server().pid}; " * is_killed
    fail_once_at(spwn, "z", f"truncate -s 20 a; {kill}exit 1")
    assert spwn("session", command, session["id"], code=None).returncode

    spwn("session", "sync", session["id"]), spwn("session", "merge", session["id"])
    assert (spwn.dir / "a").read_text() == changed["a"] and spwn.git("status", "--porcelain") == ""


def test_a_sync_whose_commit_fails_is_taken_back(spwn):
    spwn.commit({"gone": "1"})
    session = spwn.json("session", "new", "write mine 1")
    spwn.git("rm", "-q", "gone"), spwn.commit({"README.md": "new\n", "added": "new\n"})
    spwn.git("config", "gpg.program", "/no/such/signer"), spwn.configure(sign_commits=True)
    spwn("session", "sync", session["id"], code=2)
    assert spwn.git("status", "--porcelain", cwd=session["cwd"]) == ""
    spwn.configure()
    spwn("session", "sync", session["id"])
    assert spwn.git("diff", "--name-only", "main", session["branch"]) == "mine"


def test_an_agent_is_not_shown_what_a_sync_half_wrote(spwn):
    session = spwn.json("session", "new", "write mine 1")["id"]
    spwn.commit({"README.md": "a new text\n", "z": "new\n"})
    fail_once_at(spwn, "z", f"truncate -s 5 README.md; kill -9 {spwn.server().pid}; exit 1")
    spwn("session", "sync", session, code=1)
    assert "[result] hello" in spwn("session", "send", session, "run `cat README.md`").stdout


def take_a_turn_meanwhile(spwn, steps, meta=None):
    """Has the simulated agent take `steps` while the disk is full, and gives the run once it has ended."""
    script = f"""
        [[turn]]
        steps = [
          {{ run = 'echo $$ > ../../../../agent; until [ -e ../../../../go ]; do sleep 0.02; done' }},
          {steps}
        ]
    """
    spwn.env["SPWN_SIMULATED_SCRIPT"] = str(spwn.write("../script.toml", script))
    body = f"""
        const session = await spwn.sessions.create();
        await failure(() => session.prompt("Spend"));
        await spwn.sh("echo $$ > ../failed");
        {UNTIL_TOLD}
    """
    spwn.start(body, meta=meta)
    spwn.pid_from("agent")
    with spwn.full_disk(room=4096):
        (spwn.scratch / "go").touch()
        spwn.pid_from("failed")
    spwn.write("go", "")
    return spwn.wait_for_end()


def test_what_an_agent_spends_meanwhile_is_charged_once_there_is_room(spwn):
    assert take_a_turn_meanwhile(spwn, "{ usd = 2 }, { tokens = 7 }")["usage"] == {"tokens": 7, "usd": 2}
    assert [(each["tokens"], each["usd"]) for each in spwn.json("usage")] == [(7, 2)]


@pytest.mark.parametrize("per", ["run", pytest.param("day", marks=pytest.mark.thorough)])
def test_a_budget_ends_a_turn_though_its_charges_cannot_be_stored(spwn, per):
    steps = "{ usd = 0.6 }, { usd = 0.6 }, { run = 'sleep 1000' }"
    assert take_a_turn_meanwhile(spwn, steps, {"budget": {"usd": 1, "per": per}})["usage"]["usd"] == 1.2


def test_an_attempt_that_is_due_meanwhile_waits_and_its_log_says_why(spwn):
    body = f"""
        if (!(await spwn.fs.exists("again"))) throw new Error("the first attempt");
        {UNTIL_TOLD}
        spwn.state.set("a", 1);
        spwn.log("over");
        await spwn.untilStopped();
    """
    spwn.start(body, meta={"keepAlive": True})
    wait_until(lambda: spwn.json("runs")[0]["status"] == "restarting")
    with spwn.full_disk(room=4096):
        spwn.write("again", "")
        spwn.wait_for_log("w", "cannot use the store")
    spwn.write("go", "")
    wait_until(lambda: "over" in spwn.log() or "has ended" in str(spwn.log()))
    assert spwn.json("state", "w") == {"a": 1} and spwn.json("runs")[0]["restarts"] == 1


@pytest.mark.parametrize(
    "body", ["await (await spwn.sessions.create()).delete()", "await spwn.sessions.create({ permissionMode: 'none' })"]
)
def test_a_session_whose_removal_was_cut_short_is_removed_once_there_is_room(spwn, body):
    spwn("allow")
    with contextlib.closing(sqlite3.connect(spwn.home / "spwn.db", isolation_level=None)) as store:
        store.execute("CREATE TRIGGER full BEFORE DELETE ON sessions BEGIN SELECT RAISE(ABORT, 'no room'); END")
        assert spwn.result(body, code=1) is None

        def rows():
            return store.execute("SELECT id FROM sessions").fetchall()

        assert len(rows()) == 1
        store.execute("DROP TRIGGER full")
        wait_until(lambda: not rows())
    assert (spwn.branches(), spwn.worktrees()) == ([], [])
