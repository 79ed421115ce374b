"""Merging the base into a session, and the conflicts that this leaves."""

import json

import pytest

from tests.support.sessions import on, session_with

pytestmark = pytest.mark.shared_server


@pytest.fixture
def conflicted(spwn):
    """A session whose sync has left README.md in conflict."""
    session = session_with(spwn, "echo mine > README.md")
    spwn.commit({"README.md": "theirs\n", ".env": "TRACKED=1\n"})
    assert on(spwn, "return session.sync()") == {"outcome": "conflicted", "conflicts": ["README.md"]}
    return session


def test_sync_merges_the_base_and_needs_no_identity(spwn):
    session = session_with(spwn, "touch mine")
    assert on(spwn, "return session.sync()") == {"outcome": "upToDate"}
    spwn.commit({"theirs": ""})
    spwn.git("config", "--remove-section", "user")
    for setting in (("user.useConfigOnly", "true"), ("merge.ff", "only"), ("commit.gpgSign", "true")):
        spwn.git("config", *setting)
    assert on(spwn, "await session.sh('touch loose'); return session.sync()") == {
        "outcome": "merged",
        "summary": "Merged 1 commit from main.",
    }
    assert spwn.git("ls-tree", "--name-only", session["branch"]).split() == ["README.md", "loose", "mine", "theirs"]


@pytest.mark.parametrize(
    "script",
    [
        "true",
        "git add -A",
        "grep -v '^[<>]' README.md > x; mv x README.md; git add -A",
        "git commit -qam lazy",
        "git reset -q",
    ],
)
def test_markers_are_never_landed(spwn, conflicted, script):
    base = spwn.git("rev-parse", "main")
    turn, status, again, *codes = on(spwn, f"""return [
        await session.prompt({json.dumps(f"run `{script}`; say Resolved!")}), await session.mergeStatus(), await session.sync(),
        (await failure(() => session.merge())).code, (await failure(() => session.verifyMerge())).code,
    ]""")  # fmt: skip
    assert turn["commit"] is None and status["syncConflicts"] == again["conflicts"] == ["README.md"]
    assert codes == ["conflict", "conflict"] and spwn.git("rev-parse", "main") == base


@pytest.mark.parametrize("resolution", ["both", "mine"])
def test_a_resolved_merge_is_committed_for_the_agent(spwn, conflicted, resolution):
    turn, ready, summary = on(spwn, f"""
        await session.markReady();
        return [await session.prompt("run `echo {resolution} > README.md`"), session.ready, await session.merge()];
    """)  # fmt: skip
    assert len(spwn.git("log", "-1", "--format=%P", turn["commit"]).split()) == 2 and turn["heldBack"] == []
    assert ready and "fast-forward" in summary
    assert (spwn.dir / "README.md").read_text() == f"{resolution}\n" and (spwn.dir / ".env").exists()
    assert on(spwn, "await session.prompt('say More'); return session.ready") is False


@pytest.mark.parametrize("resolve", ["echo new > data; rm doomed", "git add data doomed"])
def test_a_conflict_with_no_markers_stays_open_until_it_is_changed_or_staged(spwn, resolve):
    spwn.commit({"data": b"\0base", "doomed": "base\n"})
    session_with(spwn, "printf '\\\\0mine' > data; echo edited > doomed")
    spwn.git("rm", "-q", "doomed")
    spwn.commit({"data": b"\0theirs"})
    synced, lazy, status, resolved = on(spwn, f"""return [
        await session.sync(), await session.prompt("write unrelated 1"), await session.mergeStatus(), await session.prompt("run `{resolve}`"),
    ]""")  # fmt: skip
    assert synced["conflicts"] == status["syncConflicts"] == ["data", "doomed"] and lazy["commit"] is None
    assert "unrelated" in spwn.git("ls-tree", "--name-only", resolved["commit"])


def test_markers_from_a_stash_are_not_committed_either(spwn):
    session_with(spwn, "true")
    spwn.commit({"README.md": "theirs\n"})
    script = "echo mine > README.md; git stash; git merge main; git stash pop; git add -A"
    turn, error = on(spwn, f"return [await session.prompt('run `{script}`'), await failure(() => session.merge())]")
    assert turn["commit"] is None and error["files"] == ["README.md"]


def test_text_that_only_looks_like_a_marker_is_no_conflict(spwn):
    fixture = "<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n"
    spwn.commit({"doc": f"{fixture}\n\n\nbase\n"})
    session_with(spwn, "sed -i.old s/base/mine/ doc; rm doc.old; cp doc fixture")
    spwn.commit({"doc": f"{fixture}\n\n\ntheirs\n"})
    on(spwn, "await session.sync(); await session.prompt('run `cp fixture doc`'); await session.merge()")
    assert (spwn.dir / "doc").read_text() == f"{fixture}\n\n\nmine\n"


def test_rerere_replays_a_resolution(spwn):
    spwn.git("config", "rerere.enabled", "true")
    for key in ("k", "twin"):
        session_with(spwn, "echo mine > README.md", key=key)
    spwn.commit({"README.md": "theirs\n"})
    on(spwn, "await session.sync(); await session.prompt('run `echo both > README.md`')")
    outcome, status = on(spwn, "return [await session.sync(), await session.mergeStatus()]", key="twin")
    assert outcome == {"outcome": "replayedResolution", "files": ["README.md"]} and status["willFastForward"]


def test_an_aborted_sync_is_saved_first(spwn, conflicted):
    status = on(
        spwn,
        "await session.sh('echo half >> README.md; echo more >> .env'); await session.abortSync(); await session.abortSync(); return session.mergeStatus()",
    )
    assert (status["syncConflicts"], status["uncommitted"], status["behind"]) == ([], False, 1)
    assert spwn.git("show", f"{spwn.log()[0].split()[-1]}:README.md").endswith("half")
