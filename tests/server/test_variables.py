"""Whose environment variables a run sees."""

from tests.support.project import wait_until

SHOW = "spwn.log('saw', (await spwn.sh('echo $WORD/$SET')).stdout.trim()); await spwn.untilStopped();"


def test_a_reply_from_a_bare_terminal_leaves_a_run_its_variables(spwn):
    (spwn.home / "config.toml").write_text("[env]\nKEPT = 'a default'")
    body = "await spwn.ask('a', 'Go?'); return spwn.step('s', async () => (await spwn.sh('echo $KEPT $NEWER $A_TOKEN $B_TOKEN')).stdout);"
    spwn.main(body, meta={"events": {"go": {}}, "starts": ["go"]})
    (
        spwn("allow"),
        spwn(
            "emit", "w", "r", "go", env={"KEPT": "kept", "NEWER": "old", "A_TOKEN": "a", "A_URL": "1", "B_TOKEN": "b"}
        ),
    )
    wait_until(lambda: spwn.json("runs")[0]["status"] == "parked")
    spwn("reply", spwn.json("inbox")[0]["id"], "yes", env={"NEWER": "new", "A_URL": "1", "B_URL": "elsewhere"})
    assert spwn.wait_for_end()["result"] == "kept new a\n"


def test_a_runs_token_does_not_follow_it_to_another_server(spwn, github):
    body = "await spwn.wait('w', { events: ['on'] }); return (await failure(() => spwn.github.rest('GET', '/'))).code;"
    spwn.main(body, meta={"events": {"go": {}, "on": {}}, "starts": ["go"]})
    del spwn.env["GITHUB_TOKEN"]
    (
        spwn("allow"),
        spwn("emit", "w", "r", "go", env={"GITHUB_TOKEN": "first-token", "GITHUB_API_URL": f"{github.url}/a"}),
    )
    wait_until(lambda: spwn.json("runs")[0]["status"] == "parked")
    spwn("emit", "w", "r", "on")
    assert (spwn.wait_for_end()["result"], github.requests) == ("denied", [])


def test_a_revived_run_never_gets_another_projects_variables(spwn):
    (spwn.home / "config.toml").write_text("[env]\nSET = 'config'")
    spwn.env["WORD"] = "first"
    spwn.start(SHOW, meta={"keepAlive": True}, until="saw first/config")

    spwn.kill_server()
    spwn.env["WORD"] = "latest"
    spwn.wait_for_log("w", "saw latest/config")

    spwn("shutdown")
    other = spwn.scratch / "other"
    spwn.git("init", "-q", str(other))
    spwn("list", cwd=other, env={"WORD": "foreign"})
    spwn.wait_for_log("w", "saw /config")
