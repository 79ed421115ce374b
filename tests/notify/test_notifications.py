"""A person who is away is told of each inbox item."""

import contextlib
import shlex
import sqlite3

import pytest

from tests.support.loopback import Loopback, Reply
from tests.support.mock_service import MockService
from tests.support.project import alive, wait_until


@pytest.fixture
def service():
    with MockService() as server:
        yield server


def notify(spwn, settings=None, **table):
    spwn.configure(**(settings or {}), **{f"notify.{key}": value for key, value in table.items()})


def test_each_item_is_sent_once_with_the_command_that_answers_it(spwn, service):
    spwn.result("await spwn.post('Dismissed long ago'); await spwn.post('Still waiting')", name="old")
    spwn("reply", spwn.json("inbox")[0]["id"], "ok")
    notify(spwn, urls=[service.address, service.address])
    spwn.env["DEPLOY_TOKEN"] = "hunter2-hunter2"
    body = f"""
        await (await spwn.sessions.create()).prompt("ask to delete everything");
        return spwn.ask("q", "@everyone: ship with hunter2-hunter2 to {service.address}?", {{ options: ["yes", "no"] }});
    """
    run = spwn.start(body)

    question = service.wait_for("ship with")
    blocked, item = spwn.json("inbox")[-2:]
    assert question.splitlines() == [
        "@\u200beveryone: ship with ***DEPLOY_TOKEN*** to ***notify***?",
        "Options: yes | no",
        "",
        f"Project: {spwn.dir}",
        f"Run: {run['ref']}",
        f"Answer: spwn reply {item['id']} ANSWER",
    ]
    assert f"spwn reply {blocked['id']}" in service.wait_for("delete everything")
    assert not any("CANARY" in " ".join(each.cmdline()) for each in spwn.descendants())

    spwn(*shlex.split(question.rpartition("spwn ")[2].replace("ANSWER", "yes")), cwd=spwn.scratch)
    assert spwn.wait_for_end()["result"] == "yes"
    spwn("shutdown")
    spwn.result("await spwn.post('Last words')")
    spwn("shutdown")
    assert (len(service.messages), service.first_lines[0], service.first_lines[-1]) == (
        4,
        "Still waiting",
        "Last words",
    )


def test_a_service_that_is_down_is_owed_its_items_through_a_crash_and_holds_up_no_other(spwn, service):
    with MockService() as down:
        down.status = 503
        notify(spwn, {"server_idle_seconds": 0.2}, urls=[down.address, service.address], kinds="post")
        spwn.result("await spwn.post('One'); await spwn.ask('q', 'Unwanted', { timeoutMs: 9 }); await spwn.post('Two')")
        wait_until(lambda: len(down.requests) >= 2)  # by which time an idle server would have gone
        with contextlib.closing(sqlite3.connect(spwn.home / "spwn.db")) as store:
            wait_until(lambda: store.execute("SELECT count(DISTINCT recipient) FROM deliveries").fetchone() == (1,))
        senders = spwn.descendants()
        spwn.kill_server()
        wait_until(lambda: not any(alive(each.pid) for each in senders))

        down.status = 200
        spwn("runs")
        down.wait_for("One"), down.wait_for("Two")
        wait_until(lambda: not alive((spwn.home / "server.lock").read_text()))
        assert sorted(down.first_lines) == service.first_lines == ["One", "Two"]
    log = (spwn.home / "server.log").read_text()
    assert "URL 1 (json://) of [notify]: the service answered with status 503" in log and "CANARY" not in log


def test_the_urls_can_be_tried_and_no_mistake_shows_one(spwn, service):
    assert "there is nobody to notify" in spwn("notify", "test", code=2).stderr
    with Loopback({"GET /CANARY": Reply(200), "GET /gone/CANARY": Reply(404)}) as monitor:
        notify(spwn, urls=[service.address, "slak://CANARY"], heartbeat=f"{monitor.url}/CANARY")
        tried = spwn("notify", "test", code=1)
        assert [line.split("\t")[:2] for line in tried.stdout.splitlines()] == [
            ["ok", "URL 1 (json://)"],
            ["fail", "URL 2 (slak://)"],
            ["ok", "heartbeat"],
        ]
        wait_until(lambda: len(monitor.requests) == 2)  # the test's, and the server's first

        notify(spwn, urls=[service.address, "slak://CANARY"], heartbeat=f"{monitor.url}/gone/CANARY")
        spwn.result("await spwn.post('Hello')")
        assert "Apprise cannot use it" in service.wait_for("URL 2 (slak://)")
        wait_until(lambda: "the monitor answered with status 404" in (spwn.home / "server.log").read_text())
    doctor = spwn("doctor", code=1).stdout
    assert "URL 2 (slak://)" in doctor
    shown = [tried.stdout, doctor, spwn("inbox").stdout, (spwn.home / "server.log").read_text(), *service.messages]
    assert "CANARY" not in "".join(shown) and not any(
        b"CANARY" in each.read_bytes() for each in spwn.home.glob("spwn.db*")
    )

    notify(spwn, urls=service.address)
    wait_until(lambda: [item["text"] for item in spwn.json("inbox")] == ["Hello"])


def test_hooks_and_listening_runs_are_told_and_a_handler_that_posts_does_not_loop(spwn):
    told = spwn.scratch / "told"
    hook = f'printf "%s\\n" "$SPWN_INBOX_ITEM $SPWN_INBOX_KIND $SPWN_WORKFLOW $SPWN_INBOX_TEXT" >> "{told}"'
    spwn.write(".spwn/hooks/inbox-item.sh", hook)
    body = """
        const seen = [], echoed = Promise.withResolvers();
        spwn.on("inbox", async ({ kind, text }) => {
          seen.push(`${kind} ${text}`);
          if (kind === "post") await spwn.post("An echo"), echoed.resolve();
        });
        await spwn.post("$(touch no)\\0");
        await echoed.promise;
        await spwn.ask("q", "Well?");
        return seen;
    """
    spwn.start(body)
    lines = wait_until(lambda: told.exists() and len(found := told.read_text().splitlines()) == 3 and found)
    ids = [item["id"] for item in spwn.json("inbox")]
    assert lines == [f"{ids[0]} post w $(touch no)\\x00", f"{ids[1]} post w An echo", f"{ids[2]} question w Well?"]

    other = spwn.neighbour("other")
    assert other.json("inbox") == [] and "\tmy répo\t" in other("inbox", "--all").stdout
    assert "add --all" in spwn("inbox", cwd=spwn.scratch, code=2).stderr
    other("reply", spwn.json("inbox", "--all", cwd=spwn.scratch)[2]["id"], "Fine")
    assert spwn.wait_for_end()["result"] == ["post $(touch no)\0", "question Well?"]
