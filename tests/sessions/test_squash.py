"""Landing a session's work as one commit."""

import os
import signal

import pytest

from tests.support.sessions import on, session_with

SQUASH = "return failure(() => session.merge({ squash: true }))"


def subjects(spwn):
    return spwn.git("log", "--format=%s", "main").splitlines()


@pytest.mark.parametrize("machine", ["spwn", "confining"])
def test_a_squash_lands_the_tree_that_was_checked_and_the_session_goes_on(request, machine):
    spwn = request.getfixturevalue(machine)
    spwn.write(".spwn/hooks/session-integrate.sh", "git rev-parse 'HEAD^{tree}'")
    session = session_with(spwn, "echo 1 > a; git add a; git commit -qm Own; echo 2 > a")
    before = spwn.git("rev-parse", session["branch"])
    spwn.commit({"b": "theirs\n"}, "Theirs")
    verified, status, landed = on(
        spwn,
        """
        const verified = await session.verifyMerge();
        await session.merge({ verified, squash: true, message: "Add a\\n\\nAt last." });
        return [verified, await session.mergeStatus(), session.landed];
    """,
    )
    assert verified["runs"][0]["output"].strip() == spwn.git("rev-parse", "main^{tree}")
    assert subjects(spwn) == ["Add a", "Theirs", "A commit"] and (spwn.dir / "a").read_text() == "2\n"
    assert (status["ahead"], status["behind"], status["uncommitted"]) == (0, 0, False)
    assert landed["commit"] == spwn.git("rev-parse", "main")
    assert spwn.git("for-each-ref", "--contains", before, "refs/spwn")
    on(spwn, "await session.prompt('run `cat b >> a`')")
    spwn("session", "merge", session["id"], "--squash")
    assert subjects(spwn) == ["k", "Add a", "Theirs", "A commit"] and (spwn.dir / "a").read_text() == "2\ntheirs\n"


def test_a_squash_that_is_refused_changes_neither_branch(spwn):
    session = session_with(spwn, "touch a .envrc")
    spwn.commit({"b": "theirs\n"})
    before = spwn.git("for-each-ref")
    assert on(spwn, SQUASH)["reason"] == "protected"
    spwn("session", "ready", session["id"])
    spwn.write("a", "mine")
    assert on(spwn, SQUASH)["code"] == "base-busy"
    assert on(spwn, "return failure(() => session.merge({ squash: true, message: ' ' }))")["code"] == "invalid"
    assert spwn.git("for-each-ref") == before


def test_a_squash_that_is_taken_back_is_brought_back_by_no_session(spwn):
    session = session_with(spwn, "echo unwanted > a")
    session_with(spwn, "touch b", "later", **{"from": session["id"]})
    assert "squashed" in on(spwn, SQUASH)["unexpected"]
    spwn.git("reset", "-q", "--hard", "HEAD~")
    for key in ("k", "later"):
        refused = on(spwn, SQUASH, key)
        assert refused["code"] == "denied" and "taken off main" in refused["message"]


def test_a_squash_keeps_the_commits_of_a_fetched_base_and_masks_a_secret_in_its_message(spwn, origin):
    spwn.env["API_TOKEN"] = "s3cr3t-0123456789"
    spwn.commit({"b": "theirs\n"}, "Upstream")
    spwn.git("push", "-q")
    spwn.git("reset", "-q", "--hard", "HEAD~")
    session_with(spwn, "touch a", fetch=True)
    on(spwn, "await session.merge({ squash: true, message: 'Use s3cr3t-0123456789' })")
    assert subjects(spwn)[1:] == ["Upstream", "A commit"] and "s3cr3t" not in subjects(spwn)[0]


def test_after_a_crash_half_way_through_a_squash_it_lands_once(spwn, programs):
    reached = spwn.scratch / "reached"
    halt = f"[ -e '{reached}' ] || {{ echo $$ > '{reached}'; exec sleep 600; }}"
    spwn.add_program("git", f'case "$*" in *--ff-only*) {halt};; esac; exec \'{programs}/git\' "$@"')
    session_with(spwn, "touch a; git add a; git commit -qm Own; touch b")
    spwn.start("await (await spwn.sessions.find('k')).merge({ squash: true })")
    git = spwn.pid_from("reached")
    spwn.kill_server()
    os.kill(git, signal.SIGKILL)
    assert "squashed" in on(spwn, SQUASH)["unexpected"]
    assert subjects(spwn) == ["k", "A commit"] and spwn.git("ls-files").split() == ["README.md", "a", "b"]
