"""A turn has one payer and one set of variables, fixed when it is sent."""

import json

THE_SESSION = "const [session] = await spwn.sessions.list({ all: true });"


def test_each_turn_has_the_variables_of_whoever_sent_it(spwn):
    seen = "await session.prompt('run `echo $WHO`'); return (await session.transcript()).findLast((each) => each.blocks[0].kind === 'toolResult').blocks[0].text"
    assert spwn.result(f"const session = await spwn.sessions.create(); {seen}", name="a", env={"WHO": "a"}) == "a\n"
    assert spwn.result(f"{THE_SESSION} {seen}", name="b", env={"WHO": "b"}) == "b\n"


def test_an_agent_is_not_restarted_for_the_same_variables(spwn):
    session = spwn.json("session", "new")["id"]
    pids = {
        spwn("session", "send", session, "run `echo pid $PPID`", env={"_": str(n)})
        .stdout.split("[result]")[1]
        .split()[1]
        for n in range(2)
    }
    assert len(pids) == 1


def test_a_turn_that_was_cut_off_is_paid_for_by_the_run_that_sent_it(spwn):
    prompt = f"run `echo $$ > '{spwn.scratch}/pid'; [ -e '{spwn.scratch}/go' ] || sleep 1000`; spend $0.5"
    spwn.result(f"await (await spwn.sessions.create()).send({json.dumps(prompt)})", name="a")
    spwn.pid_from("pid")
    spwn("shutdown")
    (spwn.scratch / "go").touch()
    assert spwn.result(f"{THE_SESSION} return (await session.waitForTurn()).usage.usd", name="b") == 0.5
    assert [spwn.json("runs", name)[0]["usage"]["usd"] for name in "ab"] == [0.5, None]
