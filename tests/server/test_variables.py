"""Whose environment variables a run sees, and where they are kept meanwhile."""

import json
import shutil

from tests.support.project import wait_until

SHOW = "spwn.log('saw', (await spwn.sh('echo $WORD/$SET')).stdout.trim()); await spwn.untilStopped();"
EVENTS = {"events": {"go": {}, "on": {}}, "starts": ["go"]}
ECHO = "(await spwn.sh('echo $WORD/$SET')).stdout.trim()"


def park(spwn, then, *, run="r", env):
    spwn.main(f"await spwn.wait('w', {{ events: ['on'] }}); return spwn.step('s', async () => {then});", meta=EVENTS)
    spwn("allow"), spwn("emit", "w", run, "go", env=env)
    wait_until(lambda: spwn.json("runs")[0]["status"] == "parked")


def kept(spwn):
    return list(spwn.home.glob("variables/*"))


def test_a_parked_run_keeps_its_variables_whoever_wakes_it_and_reads_the_settings_afresh(spwn):
    (spwn.home / "config.toml").write_text("[env]\nSET = 'old'\nWORD = 'a default'")
    park(spwn, ECHO, env={"WORD": "staging"})
    spwn("shutdown")
    (spwn.home / "config.toml").write_text("[env]\nSET = 'new'")
    spwn("emit", "w", "r", "on", env={"WORD": "production", "SET": "the waker's"})
    assert spwn.wait_for_end()["result"] == "staging/new"


def test_a_parked_run_keeps_its_agent(spwn):
    spwn.write(".spwn/agents/paid.toml", 'command = ["{python}", "-m", "spwn.agents.simulated"]')
    park(spwn, "(await spwn.sessions.create()).agent", env={})
    spwn("emit", "w", "r", "on", env={"SPWN_AGENT": "paid"})
    assert spwn.wait_for_end()["result"] == "simulated"


def test_variables_are_on_disk_once_for_the_owner_alone_and_only_while_they_are_needed(spwn):
    assert spwn.result(f"return (await spwn.sh('ls {json.dumps(str(spwn.home))}/variables')).stdout", name="p") == ""
    for run in "ab":
        park(spwn, "1", run=run, env={"WORD": "only-in-the-file", "_": run})
    (file,) = kept(spwn)
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert b"only-in-the-file" in file.read_bytes()
    assert not any(b"only-in-the-file" in each.read_bytes() for each in spwn.home.glob("spwn.db*"))
    spwn("stop", "w/a")
    assert kept(spwn) == [file]
    spwn("emit", "w", "b", "on"), spwn.wait_for_end()
    assert kept(spwn) == []


def test_a_run_whose_variables_were_lost_goes_on_with_the_basic_ones(spwn):
    park(spwn, ECHO, env={"WORD": "lost"})
    shutil.rmtree(spwn.home / "variables")
    spwn("emit", "w", "r", "on", env={"WORD": "the waker's"})
    assert spwn.wait_for_end()["result"] == "/"


def test_an_autostart_keeps_its_commands_variables_until_it_is_given_again(spwn):
    spwn.main("spwn.log('saw', (await spwn.sh('echo $WORD')).stdout.trim())")
    spwn("allow"), spwn("autostart", "w", env={"WORD": "first"}), spwn.wait_for_end()
    spwn("shutdown")
    wait_until(lambda: len(spwn.json("runs", env={"WORD": "other"})) == 2)
    assert spwn.wait_for_end() and "saw first" in spwn.log()
    spwn("autostart", "w", env={"WORD": "second"}), spwn.wait_for_end()
    assert "saw second" in spwn.log() and len(kept(spwn)) == 1
    spwn("autostart", "w", "--off")
    assert kept(spwn) == []


def test_a_keep_alive_run_keeps_its_variables_until_it_is_resumed(spwn):
    spwn.env["WORD"] = "first"
    spwn.start(SHOW, meta={"keepAlive": True}, until="saw first/")
    spwn.kill_server()
    spwn.env["WORD"] = "latest"
    spwn.wait_for_log("w", "saw first/", times=2)
    spwn("stop", "w"), spwn("resume", "w", "--detach")
    spwn.wait_for_log("w", "saw latest/")


def test_a_turn_that_was_cut_off_keeps_its_variables_and_looking_does_not_restart_it(spwn):
    script = f"echo $$ > '{spwn.scratch}/pid'; [ -e '{spwn.scratch}/go' ] || sleep 1000; echo $WORD > seen"
    spwn.result(f"await (await spwn.sessions.create()).send({json.dumps(f'run `{script}`')})", env={"WORD": "a"})
    spwn.pid_from("pid"), spwn("shutdown")
    (spwn.scratch / "go").touch()
    looked, seen = spwn.result(
        """
        const [session] = await spwn.sessions.list({ all: true });
        const looked = await failure(() => session.waitForStatus(["thinking", "done"], { timeoutMs: 500 }));
        await session.waitForTurn();
        return [looked.code, (await session.sh("cat seen")).stdout];
        """,
        name="b",
        env={"WORD": "b"},
    )
    assert (looked, seen, kept(spwn)) == ("timeout", "a\n", [])


def test_autostart_again_replaces_the_variables_of_its_open_run(spwn):
    spwn.main(SHOW, meta={"keepAlive": True})
    spwn("allow"), spwn("autostart", "w", env={"WORD": "first"}), spwn("autostart", "w", env={"WORD": "second"})
    spwn("shutdown"), spwn.wait_for_log("w", "saw second/")
    assert len(kept(spwn)) == 1


def test_a_run_waits_for_settings_that_do_not_load(spwn):
    (spwn.home / "config.toml").write_text("[env]\nSET = 'kept'")
    spwn.start(SHOW, meta={"keepAlive": True}, until="saw /kept"), spwn("shutdown")
    (spwn.home / "config.toml").write_text("max_agent = 4\n[env]\nSET = 'kept'")
    assert "max_agent" in wait_until(lambda: spwn.json("inbox"))[0]["text"]
    spwn.write("../mended.toml", "[env]\nSET = 'kept'").replace(spwn.home / "config.toml")
    spwn.wait_for_log("w", "saw /kept", times=2)
    assert "saw /" not in spwn.log() and spwn.json("inbox") == []


def test_a_killed_servers_agents_run_leaves_neither_variables_nor_a_worktree(spwn):
    spwn.start(f"await spwn.agents.run({json.dumps(f'run `echo $$ > {spwn.scratch}/pid; sleep 1000`')})")
    spwn.pid_from("pid"), spwn.kill_server()
    assert spwn.json("runs")[0]["status"] == "interrupted"
    wait_until(lambda: kept(spwn) == spwn.worktrees() == [])
