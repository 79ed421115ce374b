"""What happens to a run while it is parked comes out as if it had been waiting all along."""

import pytest

from tests.support.project import wait_until

pytestmark = pytest.mark.shared_server

EVENTS = {"events": {"go": {}, "approve": {}, "cancel": {}}, "starts": ["go"]}


def park(spwn, body):
    spwn.main(body, meta=EVENTS)
    spwn("allow"), spwn("emit", "w", "r", "go")
    wait_until(lambda: spwn.json("runs")[0]["status"] != "running")


@pytest.mark.parametrize("order", [("cancel", "approve"), ("approve", "cancel")])
def test_a_race_is_won_by_the_event_that_came_first(spwn, order):
    park(
        spwn,
        "return (await Promise.race(['approve', 'cancel'].map((name) => spwn.wait(name, { events: [name] })))).name",
    )
    spwn("stop", "w/r")
    for event in order:
        spwn("emit", "w", "r", event, code=None)
    assert spwn.json("resume", "w/r")["result"] == order[0]


def test_a_deadline_beats_what_came_after_it(spwn):
    park(
        spwn,
        """
        const until = (name, options) => spwn.wait(name, options).then(() => name);
        const limits = [until("long", { events: [], timeoutMs: 2500 }), until("short", { events: [], timeoutMs: 2000 })];
        return Promise.race([until("late", { events: ["approve"] }), ...limits]);
        """,
    )
    spwn("stop", "w/r", code=None), spwn.result("await spwn.sleep(2500)", name="pause")
    spwn("emit", "w", "r", "approve", code=None), spwn("resume", "w/r", code=None)
    assert spwn.json("runs", "w")[0]["result"] == "short"


@pytest.mark.own_server
def test_a_cleanup_runs_at_a_stop_and_not_at_a_shutdown_that_the_run_survives(spwn):
    park(
        spwn,
        """
        await spwn.step("lock", () => spwn.sh("echo locked >> trace"));
        spwn.onStop(() => spwn.sh("echo unlocked >> trace"));
        await spwn.wait("approve", { events: ["approve"] });
        await spwn.step("work", () => spwn.sh("mkdir begun && sleep 600"));
        await spwn.wait("cancel", { events: ["cancel"] });
        """,
    )
    spwn("emit", "w", "r", "approve"), wait_until((spwn.dir / "begun").exists), spwn("shutdown")
    wait_until(lambda: spwn.json("runs")[0]["status"] == "parked")
    assert (spwn.dir / "trace").read_text().split() == ["locked"]
    assert spwn.json("stop", "w/r")["status"] == "stopped"
    assert (spwn.dir / "trace").read_text().split() == ["locked", "unlocked"]
