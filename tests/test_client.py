"""`spwn.Client` and its fake, the HTTP API, webhooks, and the examples that use them."""

import os
import runpy
import signal
import subprocess
import sys

import pytest

from spwn import Client, ClientError
from spwn.testing import FakeClient
from tests.support.loopback import Reply
from tests.support.project import ROOT, wait_until

PROGRAM = ROOT / "examples" / "programs" / "release.py"
WAITS = "await spwn.wait('first'); return (await spwn.wait('second', { events: ['end'] })).data;"
META = {"events": {"go": {}, "end": {}}, "starts": ["go"], "inputs": {"n": {"default": 1}}}


@pytest.fixture
def client(spwn, monkeypatch):
    spwn.main(WAITS, meta=META)
    spwn("allow")
    monkeypatch.setattr(os, "environ", spwn.env)
    return Client(spwn.dir)


def code_of(call, *arguments, **options):
    with pytest.raises(ClientError) as caught:
        call(*arguments, **options)
    return caught.value.code


@pytest.mark.parametrize("is_fake", [False, True])
def test_the_client_and_its_fake_agree(client, is_fake):
    client = FakeClient() if is_fake else client
    assert client.start("w", {"n": 2}, id="mine").did == "started"
    again = client.start("w", {"n": 2}, id="mine")
    assert (again.did, again.run.ref, again.run.wait().status) == ("exists", "w/mine", "parked")
    assert code_of(client.start, "w", {"n": 3}, id="mine") == "other-args"
    assert code_of(client.get, "w", "absent") == "no-run" and code_of(client.reply, "absent", "yes") == "no-item"
    with pytest.raises(TimeoutError):
        again.run.wait(final=True, timeout=0.05)
    assert again.run.stop().status == "stopped"
    stopped = client.emit("w", "mine", "end")
    assert (stopped.ok, stopped.outcome, stopped.why) == (False, "accepted", "stopped")

    assert client.emit("w", "r", "go", event_id="1").did == "started"
    client.get("w", "r").wait()
    assert client.emit("w", "r", "go", event_id="1").outcome == "duplicate"
    assert client.emit("w", "r", "end", {"é": 1}).did == "continued"
    if is_fake:
        assert [sent.event for sent in client.events] == ["end", "go", "end"]
        client.end("w/r", {"é": 1})
    ended = client.get("w", "r").wait(final=True, timeout=30)
    assert (ended.status, ended.final, ended.result) == ("finished", True, {"é": 1})
    late = client.emit("w", "r", "end")
    assert (late.ok, late.outcome, late.why) == (False, "refused", "returned")


def test_the_callers_mistakes_have_codes(client):
    assert code_of(client.emit, "w", "r", "nope") == "event" and code_of(client.emit, "w", "", "go") == "id"
    assert code_of(client.emit, "w", "r", "go", {1, 2}) == code_of(client.start, "w", {"m": 1}) == "invalid"
    assert code_of(client.emit, "w", "r", "go", "x" * (33 << 20)) == "too-large"
    assert client.emit("w", "r", "go", event_id="-a").ok and code_of(client.get, "w", "") == "no-run"
    assert code_of(client.inbox, after="x") == "cursor" and code_of(client.start, "absent") == "not-found"


def test_the_same_calls_work_over_http(spwn, client, serve):
    served = serve()
    assert served.request("POST", "/api/runs", {"workflow": "w", "id": "r"})[1]["did"] == "started"
    for event in ("go", "end"):
        assert served.request("POST", "/api/events", {"workflow": "w", "id": "r", "event": event, "data": 7})[1]["ok"]
    assert served.request("GET", "/api/runs/w/r/status?until=final")[1]["result"] == 7
    assert [run["ref"] for run in served.request("GET", "/api/runs")[1]] == ["w/r"]
    assert served.request("GET", "/api/inbox") == (200, []) and served.request("GET", "/api/runs/w/no/status")[0] == 404
    assert served.request("POST", "/api/events", b"[")[0] == 400

    served.process.send_signal(signal.SIGINT)
    assert served.process.wait() == 0

    def is_closed():
        try:
            served.request("GET", "/api/runs")
        except ConnectionError as error:
            return isinstance(error, ConnectionRefusedError)

    wait_until(is_closed)


def test_a_web_page_cannot_reach_the_port(spwn, client, serve):
    served, start = serve(), {"workflow": "w"}
    for status, headers in [
        (401, {"Authorization": None}),
        (401, {"Authorization": "Bearer é"}),
        (403, {"Origin": "https://example.com"}),
        (403, {"Origin": "null"}),
        (403, {"Host": "example.com"}),
        (415, {"Content-Type": "text/plain"}),
    ]:
        assert served.request("POST", "/api/runs", start, **headers)[0] == status
    assert served.request("GET", "/api/runs/w/log?follow=final", Origin="https://example.com")[0] == 403
    assert served.request("POST", "/api/shutdown")[0] == 404
    assert served.request("POST", "/api/runs", b" " * ((32 << 20) + 1))[0] == 413
    assert spwn.json("runs") == []


def test_pr_review_follows_a_pull_request_by_its_webhooks(spwn, github, origin, serve):
    spwn("new", "review", "--example", "pr-review")
    spwn("allow")
    reviews = []
    github.routes["GET /repos/o/r/pulls/7/reviews"] = github.paged(reviews)
    github.routes["POST /repos/o/r/pulls/7/reviews"] = lambda request: reviews.append(request.json) or Reply(200, {})
    spwn.git("checkout", "-qb", "topic")
    commits = [spwn.commit({name: "new"}) for name in "ab"]
    spwn.git("push", "-q", "origin", "topic:refs/pull/7/head")
    spwn.git("checkout", "-q", "main")

    def payload(action, sha="", association="MEMBER"):
        pull = {"number": 7, "head": {"sha": sha}, "author_association": association}
        return {"action": action, "pull_request": pull, "repository": {"full_name": "o/r"}}

    served = serve()
    assert served.deliver("review", "d0", payload("opened", commits[0]), secret="wrong")[0] == 403
    assert served.deliver("review", "d0", payload("opened", commits[0], "NONE")) == (
        200,
        {"ok": True, "outcome": "ignored"},
    )
    assert served.deliver("review", "d0", payload("opened", "not a sha"))[0] == 400 and spwn.json("runs") == []
    answers = [served.deliver("review", "d1", payload("opened", commits[0]))[1] for _ in range(2)]
    assert [(each["outcome"], each["eventId"]) for each in answers] == [("accepted", "d1"), ("duplicate", "d1")]
    wait_until(lambda: spwn.json("runs")[0]["status"] == "parked")

    spwn.kill_server()
    again = serve()
    assert (
        again.about["webhook"]["secret"] == served.about["webhook"]["secret"]
        and again.about["token"] != served.about["token"]
    )
    again.deliver("review", "d2", payload("synchronize", commits[1]), as_form=True)
    again.deliver("review", "d3", payload("closed"))
    assert spwn.wait_for_end("review")["result"] == commits == [review["commit_id"] for review in reviews]


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_the_release_program_takes_the_release_workflow_through_its_approval(spwn, github, answer):
    spwn("new", "release", "--example", "release")
    spwn("allow")
    made = []
    github.routes["GET /repos/o/r/releases"] = github.paged(made)
    github.routes["POST /repos/o/r/releases"] = lambda request: (
        made.append(request.json) or Reply(201, {"html_url": "the-url"})
    )
    asked_about = spwn.git("rev-parse", "HEAD")
    spwn("run", "release", "--id", "v1", "-i", "repo=o/r", "-i", "version=v1", "--detach")
    wait_until(lambda: spwn.json("inbox"))
    spwn("shutdown")
    spwn.commit({"later": ""})

    command = [sys.executable, PROGRAM, "o/r", "v1"]
    said = subprocess.check_output(command, cwd=spwn.dir, env=spwn.env, input=answer, text=True)

    assert said.startswith("Publish v1 at") and said.endswith(
        "the-url\n" if answer == "yes" else "Not published: declined\n"
    )
    assert [release["target_commitish"] for release in made] == [asked_about] * (answer == "yes")


def test_the_release_program_can_be_tested_with_the_fake():
    fake = FakeClient()
    item = fake.ask("release/v1", "Publish?", ["yes", "no"])
    fake.end("release/v1", {"published": True, "url": "the-url"})
    assert runpy.run_path(PROGRAM)["release"](fake, "o/r", "v1", lambda _: "yes") == "the-url"
    assert fake.answers == {item.id: "yes"} and fake.inbox() == [] and code_of(fake.reply, item, "no") == "answered"
