"""People in the loop."""

import os

import pytest

from spwn import Client
from tests.support.project import wait_until


def first_item(spwn):
    return wait_until(lambda: spwn.json("inbox"))[0]


@pytest.mark.shared_server
@pytest.mark.parametrize("meta", [{}, {"events": {}}])
def test_the_first_answer_that_fits_wins(spwn, meta):
    spwn.start(
        "spwn.log('asking'); const answer = await spwn.ask('q', 'Ship it?', { options: ['Yes', 'No'] }); spwn.log(answer);",
        meta=meta,
    )
    item = first_item(spwn)
    assert (item["kind"], item["text"], item["options"]) == ("question", "Ship it?", ["Yes", "No"])
    assert "not one of the options: Yes, No" in spwn("reply", item["id"], "maybe", code=2).stderr

    racers = [spwn.popen("reply", item["id"], answer) for answer in ("yes", "no", "yes", "no")]
    errors = [racer.communicate()[1] for racer in racers]
    (winner,) = [racer.args[-1] for racer in racers if racer.returncode == 0]
    assert sum("answered already" in error for error in errors) == 3
    spwn.wait_for_end()
    assert [line for line in spwn.log() if "Ship it?" not in line] == ["asking", winner.title()]
    assert spwn.json("inbox") == []


@pytest.mark.shared_server
def test_an_answer_must_fit_its_schema(spwn):
    spwn.start("""return [
        await spwn.ask("a", "How many?", { schema: { type: "object", properties: { n: { type: "integer" } } } }),
        await spwn.ask("b", "Which version?"),
    ]""")
    item = first_item(spwn)["id"]
    assert "n: 'two' is not of type 'integer'" in spwn("reply", item, '{"n": "two"}', code=2).stderr
    spwn("reply", item, '{"n": 2}')
    spwn("reply", first_item(spwn)["id"], "1.10")
    assert spwn.wait_for_end()["result"] == [{"n": 2}, "1.10"]


def test_an_answer_is_late_after_the_deadline_or_a_stop_and_a_resume_asks_again(spwn):
    spwn.start(
        "return [await spwn.ask('a', 'Quick?', { timeoutMs: 2000 }), await spwn.ask('b', 'Slow?')]", meta={"events": {}}
    )
    quick = first_item(spwn)
    slow = wait_until(lambda: [item for item in spwn.json("inbox") if item["text"] == "Slow?"])[0]
    assert "too late" in spwn("reply", quick["id"], "x", code=2).stderr
    spwn("stop", "w")
    assert "too late" in spwn("reply", slow["id"], "x", code=2).stderr
    spwn("resume", "w")
    spwn.kill_server()
    spwn("reply", first_item(spwn)["id"], "at last")
    assert spwn.wait_for_end()["result"] == [None, "at last"]


def test_posts_and_blocked_agents_share_the_inbox_and_are_read_by_cursor(spwn):
    spwn.result(
        "await spwn.post('Note\\x1b[2J'); await (await spwn.sessions.create({ title: 'T' })).prompt('ask to fly; ask which')"
    )
    post, blocked = spwn.json("inbox")
    assert (post["kind"], blocked["kind"], blocked["text"]) == ("post", "blocked", "T: allow this? fly")
    assert spwn.json("inbox", "--after", post["cursor"]) == [blocked] and "\x1b" not in spwn("inbox").stdout
    assert "not a cursor" in spwn("inbox", "--after", "x", code=2).stderr

    spwn("reply", post["id"], "ok")
    spwn("reply", blocked["id"], "allow")
    spwn("reply", blocked["id"], "allow", code=2)
    question = wait_until(lambda: spwn.json("inbox", "--after", blocked["cursor"]))[0]
    assert spwn.json("inbox") == [question] and question["options"] == ["red", "blue"]
    spwn.kill_server()
    assert spwn.json("inbox") == []


def test_an_autostart_that_cannot_start_says_so_in_the_inbox(spwn):
    spwn.main("")
    spwn("allow")
    spwn("autostart", "w")
    spwn("shutdown")
    spwn.workflow("w.js", "export default (")
    assert "w could not be started" in first_item(spwn)["text"]


def test_a_scheduled_run_that_fails_says_so_in_the_inbox_once(spwn):
    spwn.main("throw new Error(`It broke at ${Date.now()}`)", meta={"schedule": "* * * * * *"})
    spwn("allow"), spwn("autostart", "w")
    wait_until(lambda: len(spwn.json("runs")) > 2)
    (note,) = spwn.json("inbox")
    assert note["text"].startswith("w failed: Error: It broke at") and f"See `spwn logs {note['run']}`" in note["text"]


@pytest.mark.shared_server
def test_each_night_that_a_scheduled_run_fails_has_a_note_in_place_of_the_last(spwn):
    spwn.main("throw new Error('It broke')", meta={"schedule": "0 3 * * *"})
    spwn.write(
        ".spwn/tests/w.test.js",
        """
        import { expect, test } from "spwn:test";
        test("two nights", async (t) => {
          await t.autostart("w");
          const notes = [];
          for (const night of [1, 2]) await t.advance(86_400_000), notes.push(...(await t.inbox()));
          expect(new Set(notes.map((note) => note.run)).size).toBe(2);
          expect(notes.length).toBe(2);
        });
        """,
    )
    spwn("allow")
    assert "1 passed" in spwn("test").stdout


def test_a_scheduled_run_that_a_crash_cut_short_is_noted_once(spwn):
    spwn.start("await spwn.sleep(1e6)", meta={"schedule": "0 3 1 1 *"})
    spwn("autostart", "w")
    spwn.kill_server()
    note = first_item(spwn)
    assert "was interrupted when the server ended. `spwn resume w/" in note["text"]
    spwn("shutdown")
    assert spwn.json("inbox") == [note]


@pytest.mark.shared_server
def test_a_run_that_fails_is_noted_only_if_nobody_follows_it(spwn):
    spwn.main("throw new Error('It broke')")
    spwn("run", "w", "--allow", code=1)
    detached = spwn.json("run", "w", "--detach")
    assert first_item(spwn)["run"] == detached["ref"]


@pytest.mark.shared_server
def test_a_failure_is_noted_if_the_client_that_started_the_run_does_not_wait_for_it(spwn, monkeypatch):
    monkeypatch.setattr(os, "environ", spwn.env)
    client = Client(spwn.dir)
    spwn.main("throw new Error('It broke')", name="awaited")
    spwn.main("throw new Error('It broke')", name="forgotten")
    spwn("allow")
    assert client.start("awaited").run.wait().status == "failed"
    forgotten = client.start("forgotten").run
    assert first_item(spwn)["run"] == forgotten.ref
    assert len(spwn.json("inbox")) == 1


@pytest.mark.shared_server
def test_a_run_that_times_out_while_parked_is_noted(spwn):
    spwn.main("await spwn.wait('for ever')", meta={"events": {}})
    detached = spwn.json("run", "w", "--allow", "--detach", "--timeout", "0.5")
    note = first_item(spwn)
    assert note["run"] == detached["ref"] and "--timeout" in note["text"]


@pytest.mark.shared_server
def test_a_run_that_a_workflow_test_starts_leaves_no_note_of_its_failure(spwn):
    spwn.main("throw new Error('It broke')")
    spwn.write(
        ".spwn/tests/w.test.js",
        """
        import { expect, test } from "spwn:test";
        test("it fails", async (t) => {
          expect(await t.run("w").catch(String)).toContain("It broke");
          await t.advance(60_000);
          expect(await t.inbox()).toEqual([]);
        });
        """,
    )
    spwn("allow")
    assert "1 passed" in spwn("test").stdout
