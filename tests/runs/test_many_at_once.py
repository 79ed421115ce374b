"""`spwn stop NAME --all` and `spwn resume NAME --all`."""

from tests.support.project import wait_until
from tests.support.stores import edit_store

EVENTS = {"events": {"go": {}, "end": {}}, "starts": ["go"]}
WAITS = "await spwn.wait('end', { events: ['end'] }); return 'old';"


def statuses(spwn):
    return {run["id"]: run["status"] for run in spwn.json("runs")}


def resumed(spwn, *flags):
    return [run["id"] for run in spwn.json("resume", "w", "--all", *flags)]


def test_runs_that_were_stopped_together_are_resumed_together_on_the_new_code(spwn):
    spwn.main(WAITS, meta=EVENTS), spwn("allow")
    assert spwn.json("stop", "w", "--all") == resumed(spwn) == []
    for name in ("a", "b", "dropped before", "dropped after", "done"):
        spwn("emit", "w", name.replace(" ", "-"), "go")
    spwn("emit", "w", "done", "end"), spwn("logs", "w/done", "-f"), spwn("stop", "w/dropped-before")
    assert len(spwn.json("stop", "w", "--all")) == 3
    spwn("stop", "w/dropped-after")
    spwn.main(WAITS.replace("old", "new"), meta=EVENTS)

    done = spwn("resume", "w", "--all")

    assert done.stdout == "w/a resumed\nw/b resumed\n" and "need --stopped" in done.stderr
    spwn("emit", "w", "a", "end")
    assert spwn("run", "w", "--id", "a").stdout == "new\n"
    assert resumed(spwn) == []
    assert resumed(spwn, "--stopped") == ["dropped-before", "dropped-after"]
    assert "leave --all out" in spwn("resume", "w/a", "--all", code=2).stderr
    assert "did you mean 'w'" in spwn("resume", "ww", "--all", code=2).stderr


def test_once_a_newer_run_has_begun_only_the_stuck_and_the_restored_are_resumed(spwn):
    spwn.main(WAITS, meta=EVENTS), spwn("allow")
    spwn("emit", "w", "old", "go"), spwn("emit", "w", "restored", "go"), spwn("stop", "w", "--all")
    spwn("emit", "w", "stuck", "go")
    wait_until(lambda: statuses(spwn)["stuck"] == "parked")
    edit_store(
        spwn,
        "UPDATE runs SET held_by = iif(id = 'restored', 'restore', held_by),"
        " status = iif(id = 'stuck', 'stuck', status), ended_at = coalesce(ended_at, started_at)",
    )
    assert resumed(spwn) == ["restored", "stuck"]
    wait_until(lambda: statuses(spwn) == {"old": "stopped", "restored": "parked", "stuck": "parked"})


def test_of_a_plain_workflow_only_the_latest_run_is_resumed(spwn):
    spwn.main("throw new Error('no')")
    spwn("run", "w", "--allow", "--id", "first", code=1), spwn("run", "w", "--id", "second", code=1)
    spwn.main("return 1")
    assert resumed(spwn) == ["second"]
    assert spwn.wait_for_end()["status"] == "finished" and resumed(spwn) == []
