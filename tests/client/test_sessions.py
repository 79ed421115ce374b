"""`Client.sessions`, and so the routes on sessions."""

import http.client
import json
import os
from urllib.parse import urlsplit

import pytest

from spwn import Client, ClientError
from spwn.client import results
from spwn.testing import FakeClient
from tests.support.project import alive, wait_until


@pytest.fixture
def sessions(spwn, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(spwn.env))
    spwn("allow")
    return Client(spwn.dir, home=spwn.home).sessions


def failure(call, *arguments, **options):
    with pytest.raises(ClientError) as caught:
        call(*arguments, **options)
    return caught.value


def test_a_session_is_prompted_and_found_again(spwn, sessions):
    session = sessions.create(title="A title", key="k", permission_mode="acceptEdits")
    turn = session.prompt("write a.txt one; say Done")
    assert (turn.blocked, turn.text, turn.held_back) == (None, "Done", [])
    assert spwn.git("show", f"{turn.commit}:a.txt") == "one" and "+one" in session.diff()
    assert sessions.list() == [session] == [sessions.find("k")] == [sessions.get(session.id[:8])]
    assert sessions.ensure("k", prompt="never sent") == session and session.last_message() == "Done"
    assert sessions.create(from_=session).sh("cat a.txt").stdout == "one"
    assert [block.text for block in session.transcript()[0].blocks] == ["write a.txt one; say Done"]
    session.delete(), session.delete()
    assert (sessions.get(session.id), sessions.find("k")) == (None, None)


def test_fields_are_as_fresh_as_the_last_call(sessions):
    session = sessions.create()
    session.send("say Hi")
    assert session.awaiting_turn and session.wait_for_status("done") == "done"
    assert session.wait_for_turn().text == "Hi" and not session.awaiting_turn
    session.mark_ready()
    assert session.ready and session.base_branch == "main"


def test_a_checked_prompt_gives_its_value_or_raises_with_its_report(sessions):
    session = sessions.create()
    turn = session.prompt('say {"someKey": 1};', schema={"type": "object"}, key="once")
    assert turn.value == {"someKey": 1} and turn.report.ok and turn.attempts[0].mode == "run"
    assert session.prompt("not sent", key="once").turn_uuid == turn.turn_uuid
    error = failure(session.prompt, "say No", verify={"files_exist": "b.txt"}, recovery={"repair": {"enabled": False}})
    assert error.code == "verify" and error.details["report"]["failures"][0]["path"] == "b.txt"


def test_a_blocked_agent_is_answered_by_word_or_by_key(sessions):
    session = sessions.create()
    for unblock in (lambda: session.answer("allow"), lambda: session.press("Enter")):
        turn = session.prompt("ask to go on")
        assert isinstance(turn, results.BlockedTurn) and turn.request.title in session.screen()
        unblock()
        assert session.wait_for_turn().status == "done"


def test_a_timeout_leaves_the_turn_going_until_it_is_interrupted(sessions):
    session = sessions.create()
    assert failure(session.prompt, "sleep 1000", timeout_ms=50).code == "timeout"
    session.interrupt()
    assert session.status() == "idle"


def test_a_session_is_synced_verified_pushed_and_landed(spwn, sessions, origin):
    session = sessions.create(prompt="write README.md theirs")
    session.wait_for_turn()
    spwn.commit({"README.md": "ours"})
    assert session.merge_status().conflicts == ["README.md"] == session.sync().conflicts
    assert failure(session.merge).details == {"files": ["README.md"], "session": session.id}
    session.abort_sync()
    spwn.git("reset", "-q", "--hard", "HEAD~")
    spwn.write(".spwn/hooks/session-integrate.sh", "echo no; exit 1")
    assert session.verify_merge().runs[0].exit_code == 1 and failure(session.merge).code == "verify"
    spwn.write(".spwn/hooks/session-integrate.sh", "true")
    assert session.push().commit == spwn.git("rev-parse", session.branch, cwd=origin)
    session.fs.write("left-out.txt", "")
    assert session.push().uncommitted and "not committed" in spwn("session", "push", session.id).stderr
    session.fs.remove("left-out.txt")
    assert session.merge(verified=session.verify_merge()).startswith("Landed")


def test_what_a_command_leaves_running_ends_with_the_session(sessions):
    session = sessions.create()
    pid = session.exec("sh", ["-c", "sleep 1000 > /dev/null 2>&1 & echo $!"], timeout_ms=5000).stdout
    assert alive(pid)
    session.delete()
    assert not alive(pid)


def test_a_command_ends_when_its_caller_hangs_up(spwn, sessions, served):
    script = f"echo $$ > '{spwn.scratch}/pid'; sleep 1000"
    connection = http.client.HTTPConnection(urlsplit(served.about["url"]).netloc)
    headers = {"Authorization": f"Bearer {served.about['token']}", "Content-Type": "application/json"}
    connection.request("POST", f"/api/sessions/{sessions.create().id}/sh", json.dumps({"script": script}), headers)
    pid = spwn.pid_from("pid")
    connection.close()
    wait_until(lambda: not alive(pid))


def test_a_misspelt_option_is_named(sessions):
    assert "did you mean 'permissionMode'" in str(failure(sessions.create, permision_mode="plan"))


def test_a_fake_client_says_that_it_has_no_sessions():
    for call in (FakeClient().sessions.create, FakeClient().sessions.list):
        assert "has no sessions" in str(failure(call))


def test_a_named_branch_is_edited_pushed_and_landed_with_a_message(spwn, sessions, origin):
    session = sessions.create(branch="fix")
    session.fs.write("é/b", "2")
    assert (session.fs.read("é/b"), session.fs.glob("é/*")) == ("2", ["é/b"])
    session.fs.remove("é")
    assert not session.fs.exists("é")
    session.prompt("write a 1")
    assert session.push(branch="offer").commit == spwn.git("rev-parse", "offer", cwd=origin)
    assert session.sync(branch="offer").outcome == "upToDate"
    assert "merge commit" in session.merge(message="Take a")
    session.prompt("write a 2")
    session.merge(squash=True, message="Change a")
    assert session.landed.commit == spwn.git("rev-parse", "main") and spwn.git(
        "log", "-2", "--format=%s"
    ).splitlines() == ["Change a", "Take a"]


def test_a_session_is_steered_and_forked(sessions):
    session = sessions.create(prompt="await steering")
    session.steer("write a 1")
    assert session.wait_for_turn().commit
    fork = session.fork(branch="second")
    assert (fork.branch, fork.fs.read("a")) == ("second", "1")
