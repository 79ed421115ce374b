"""`spwn.Client` and its fake, on the socket and over HTTP."""

import os
import signal

import pytest

from spwn import Client, ClientError
from spwn.testing import FakeClient
from tests.support.client import code_of
from tests.support.project import wait_until

WAITS = "await spwn.wait('first'); return (await spwn.wait('second', { events: ['end'] })).data;"
META = {"events": {"go": {}, "end": {}}, "starts": ["go"], "inputs": {"n": {"default": 1}}}


@pytest.fixture
def client(spwn, monkeypatch):
    spwn.main(WAITS, meta=META)
    spwn("allow")
    monkeypatch.setattr(os, "environ", spwn.env)
    return Client(spwn.dir)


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


def test_a_client_refuses_a_folder_that_is_not_there(spwn):
    with pytest.raises(ClientError, match="there is no folder"):
        Client(spwn.dir / "nope", home=spwn.home)
