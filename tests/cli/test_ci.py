"""`spwn run --once`, `--no-input` and `--timeout`."""

import pytest

from tests.support.project import alive, wait_until

pytestmark = pytest.mark.shared_server

EVENTS = {"events": {}}
BUSY_AGENT = (
    "await (await spwn.sessions.create()).send('run `echo work > work.txt; echo $$ > SCRATCH/agent; exec sleep 1000`');"
)


def busy_agent(spwn):
    return f"{BUSY_AGENT} await spwn.sh('until [ -s SCRATCH/agent ]; do sleep 0.02; done');".replace(
        "SCRATCH", str(spwn.scratch)
    )


@pytest.mark.own_server
def test_once_restarts_nothing_and_leaves_no_agent_and_no_server(spwn):
    spwn.main(f"{busy_agent(spwn)} return 'done';", meta={"keepAlive": True})
    done = spwn("run", "w", "--allow", "--once")
    assert done.stdout == "done\n" and "ends with the run, and its work is kept" in done.stderr
    assert spwn.json("status")["pid"] is None and not alive(spwn.pid_from("agent"))
    assert spwn.git("show", f"{spwn.branches()[0]}:work.txt") == "work"
    assert "there is no workflow" in spwn("run", "nothing", "--once", code=2).stderr
    assert spwn.json("status")["pid"] is None


@pytest.mark.own_server
def test_once_leaves_a_server_with_other_work_until_that_is_done(spwn):
    spwn.start("await spwn.untilStopped()", name="other")
    server = spwn.server()
    spwn.main("throw new Error('no')", meta={"keepAlive": True})
    assert spwn.json("run", "w", "--once", code=1)["status"] == "failed"
    assert [run["status"] for run in spwn.json("status")["runs"]] == ["running"] and spwn.server() == server
    assert "was started without --timeout" in (
        spwn("run", "other", "--id", spwn.json("runs", "other")[0]["id"], "--timeout", "9", code=2).stderr
    )
    spwn("stop", "other")
    wait_until(lambda: not alive(server.pid))


def test_no_input_fails_a_run_that_asks_even_through_a_child_and_a_catch(spwn):
    asks = (
        "await spwn.ask('q', 'Deploy now?').catch(() => {}); await spwn.step('s', () => spwn.fs.write('went-on', ''))"
    )
    spwn.main(asks, name="child", meta=EVENTS), spwn("allow")
    spwn.main(f"await spwn.call('child', {{}}, {{ key: 'k' }}).catch(() => {{}}); {asks}", meta=EVENTS)
    for name in ("child", "w"):
        run = spwn.json("run", name, "--no-input", code=1)
        assert (run["status"], run["code"]) == ("failed", "no-input")
        assert run["error"].startswith("child/") and run["error"].endswith("--no-input was given: Deploy now?")
    assert [run["status"] for run in spwn.json("runs")] == ["failed"] * 3
    assert spwn.json("inbox") == [] and not (spwn.dir / "went-on").exists()


def test_no_input_fails_a_run_whose_agent_is_blocked_but_not_one_whose_policy_answers(spwn):
    spwn.main("return (await (await spwn.sessions.create()).prompt('ask to drop the table')).blocked")
    spwn.main(
        "await spwn.step('s', () => spwn.sessions.create({ prompt: 'run `sleep 0.3`; ask which' })); await spwn.wait('w')",
        name="parked",
        meta=EVENTS,
    )
    assert "drop the table" in spwn("run", "w", "--allow", "--no-input", code=1).stderr
    assert "Which colour?" in spwn("run", "parked", "--no-input", code=1).stderr
    assert [session["status"] for session in spwn.json("sessions")] == ["idle", "idle"] and spwn.json("inbox") == []
    spwn.main("return (await (await spwn.sessions.create({ onPermission: () => 'allow' })).prompt('ask to go')).status")
    assert spwn("run", "w", "--no-input").stdout == "done\n"


@pytest.mark.own_server
def test_timeout_stops_a_run_with_its_children_and_their_agents(spwn):
    spwn.main(f"{busy_agent(spwn)} await spwn.untilStopped();", name="child")
    spwn.main("await spwn.call('child')")
    spwn("allow")
    for seconds in (2, 8, 32):  # a busy machine needs longer for the agent to begin
        run = spwn.json("run", "w", "--timeout", str(seconds), code=1)
        if (spwn.scratch / "agent").exists():
            break
    assert (run["status"], run["code"]) == ("stopped", "timeout") and "waiting for the workflow child" in run["error"]
    wait_until(lambda: not alive(spwn.pid_from("agent")))
    assert spwn.json("status")["turns"] == 0


def test_timeout_reaches_a_run_that_is_parked_and_that_nobody_follows(spwn):
    spwn.main("await spwn.wait('for ever')", meta=EVENTS)
    spwn("run", "w", "--allow", "--detach", "--timeout", "0.5")
    assert spwn.wait_for_end()["code"] == "timeout"
    assert spwn.json("resume", "w")["status"] == "parked"


@pytest.mark.parametrize("seconds", ["10m", "0", "nan"])
def test_a_timeout_that_is_no_number_of_seconds_is_refused(spwn, seconds):
    assert "takes a number of seconds above 0" in spwn("run", "w", "--timeout", seconds, code=2).stderr
