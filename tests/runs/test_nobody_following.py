"""The inbox is told of a run that ends badly while nobody follows it."""

import pytest

from tests.support.project import wait_until


def posts(spwn):
    return [item["text"] for item in spwn.json("inbox") if item["kind"] == "post"]


@pytest.mark.parametrize("is_killed", [True, False])
def test_an_interruption_is_posted_until_the_run_is_resumed(spwn, is_killed):
    run = spwn.start("spwn.log('up'); await spwn.untilStopped()", until="up")
    spwn.kill_server() if is_killed else spwn("shutdown")
    [post] = posts(spwn)
    assert f"`spwn resume {run['ref']}`" in post
    spwn("resume", run["ref"], "--detach")
    assert posts(spwn) == []


def test_a_timeout_is_posted(spwn):
    spwn.main("await spwn.untilStopped()")
    spwn("run", "w", "--allow", "--detach", "--timeout", "0.1")
    assert "--timeout" in wait_until(lambda: posts(spwn))[0]


def test_a_failure_is_posted_once_its_terminal_has_gone(spwn):
    spwn.main("spwn.log('up'); await spwn.sh('until [ -e go ]; do sleep 0.05; done'); throw new Error('late')")
    with spwn.popen("run", "w", "--allow") as following:
        next(line for line in following.stderr if "up" in line)
        following.kill()
    spwn("status"), spwn.write("go", "")
    assert "late" in wait_until(lambda: posts(spwn))[0]


def test_scheduled_runs_are_not_resumed_together(spwn):
    spwn.main("await spwn.wait('never')", meta={"schedule": "@daily", "events": {}})
    for day in (1, 2):
        spwn("run", "w", "--allow", "--detach", "--id", f"2027010{day}T000000Z")
    spwn("stop", "w", "--all")
    assert "do not overlap" in spwn("resume", "w", "--all", code=None).stderr
    assert sum(run["endedAt"] is None for run in spwn.json("runs")) == 1
