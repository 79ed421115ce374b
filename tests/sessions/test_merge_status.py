"""How a session stands against its base: its status, changed files and diff."""

import pytest

from tests.support.sessions import on, session_with

pytestmark = pytest.mark.shared_server


def test_merge_status_says_how_a_session_stands(spwn):
    session = session_with(spwn, "echo mine > README.md; touch é.txt")
    rival = session_with(spwn, "touch é.txt other", key="rival")
    stacked = session_with(spwn, "touch more", key="stacked", base=session["branch"])
    assert on(spwn, "return session.mergeStatus()")["willFastForward"]
    base = spwn.commit({"README.md": "theirs\n"})
    spwn.write("é.txt", "untracked")
    assert on(spwn, "await session.sh('touch loose'); return session.mergeStatus()") == {
        **{
            "branch": session["branch"],
            "baseBranch": "main",
            "head": spwn.git("rev-parse", session["branch"]),
            "base": base,
        },
        **{
            "ahead": 1,
            "behind": 1,
            "changedFiles": ["README.md", "é.txt"],
            "conflicts": ["README.md"],
            "syncConflicts": [],
        },
        **{
            "previewUnavailable": None,
            "uncommitted": True,
            "midTurn": False,
            "willFastForward": False,
            "blocker": "you have uncommitted work in é.txt",
            "awaitsConsent": False,
            "stagingAhead": 0,
            "stagingFiles": [],
        },
        **{
            "overlaps": [{"terminalId": rival["id"], "title": "rival", "files": ["é.txt"]}],
            "mergePath": ["main"],
            "humanBlockers": ["é.txt"],
        },
    }
    assert on(spwn, "return session.mergeStatus()", key="stacked")["mergePath"] == [stacked["baseBranch"], "main"]


def test_changed_files_leave_out_what_has_landed_since(spwn):
    first = session_with(spwn, "touch a", key="first")
    session_with(spwn, "touch b", **{"from": first["id"]})
    assert on(spwn, "return session.mergeStatus()")["changedFiles"] == ["a", "b"]
    on(spwn, "await session.merge()", key="first")
    assert on(spwn, "return session.mergeStatus()")["changedFiles"] == ["b"]


def test_the_diff_of_a_session_on_a_fetched_base_is_only_its_own(spwn, origin):
    spwn.commit({"upstream": "1"})
    spwn.git("push", "-q", "origin", "main")
    spwn.git("reset", "-q", "--hard", "HEAD~")
    session_with(spwn, "echo 1 > mine", fetch=True)
    assert on(spwn, "return session.diff()").count("diff --git") == 1


def test_a_queue_that_skips_blocked_sessions_is_never_refused(spwn):
    for key, script in {"edited": "echo theirs > README.md", "protected": "touch .envrc", "plain": "touch a"}.items():
        session_with(spwn, script, key=key)
    spwn.write("README.md", "mine\n")
    found = spwn.result("""
        const found = {};
        for (const session of await spwn.sessions.list()) {
          const { blocker, stagingAhead, stagingFiles } = await session.mergeStatus();
          found[session.key] = [blocker ?? (await session.merge()), stagingAhead, stagingFiles];
        }
        return found;
    """)
    assert found["edited"] == ["you have uncommitted work in README.md", 0, []]
    assert "protected paths (.envrc)" in found["protected"][0] and found["plain"][0].startswith("Landed")
    assert ".envrc" in spwn.json("inbox")[0]["text"]


@pytest.mark.own_server
def test_a_secret_that_was_committed_by_hand_is_a_blocker(spwn):
    session_with(spwn, "touch a")
    body = "await session.sh('echo A=1 > .env; git add .; git commit -qm Mine'); return (await session.mergeStatus()).blocker"
    assert "must not be published: .env" in on(spwn, body)
