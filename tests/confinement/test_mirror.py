"""What a person does to the repository, or in the worktree, while a confined session lives."""

from pathlib import Path

import pytest

from tests.support.project import wait_until
from tests.support.sessions import on, session_with


def beside_a_turn(spwn, agents, persons):
    """Has the agent run a script, and the person another before the turn ends."""
    on(
        spwn,
        f"""const turn = session.prompt("run `{agents}; touch waits; until [ ! -e waits ]; do sleep .05; done`");
        await spwn.sh("until [ -e waits ]; do sleep .05; done; {persons}; rm waits", {{ cwd: session.cwd }}); await turn""",
    )


def test_a_sparse_checkout_that_a_hook_sets_up_holds_inside(confining):
    spwn = confining
    spwn.commit({"a/x": "1", "b/y": "2"}), spwn.write(".spwn/hooks/session-created.sh", "git sparse-checkout set a")
    session = session_with(spwn, "echo 3 > a/z; git reset -q --hard")
    assert spwn.git("diff", "--name-status", "main", session["branch"]) == "A\ta/z"
    assert not Path(session["cwd"], "b").exists()


def test_refs_follow_the_persons_as_they_come_and_go(confining):
    spwn = confining
    spwn.git("switch", "-qc", "old"), spwn.commit({"o": "o"}), spwn.git("switch", "-q", "main")
    session_with(spwn, "touch a")
    spwn.git("branch", "-qD", "old"), spwn.git("reflog", "expire", "--expire-unreachable=now", "--all")
    spwn.git("gc", "-q", "--prune=now"), spwn.git("tag", "v2"), spwn.git("branch", "later")
    done = on(spwn, "return session.sh('git log --all --oneline && git rev-parse v2 later')")
    assert (done["code"], done["stderr"]) == (0, "")


def test_a_partial_clone_is_synced(confining):
    spwn, upstream = confining, confining.scratch / "upstream"
    spwn.git("config", "uploadpack.allowFilter", "true"), spwn.git("config", "uploadpack.allowAnySHA1InWant", "true")
    spwn.dir.rename(upstream)
    spwn.git("clone", "-q", "--filter=blob:none", f"file://{upstream}", str(spwn.dir), cwd=upstream)
    spwn.git("config", "user.name", "T"), spwn.git("config", "user.email", "t@example.com")
    session = session_with(spwn, "touch a")
    spwn.write(upstream / "new", "new"), spwn.git("add", "new", cwd=upstream), spwn.git("commit", "-qmN", cwd=upstream)
    spwn.git("fetch", "-q"), spwn.git("switch", "-qc", "other"), spwn.git("branch", "-f", "main", "origin/main")
    assert on(spwn, "return session.sync()")["outcome"] == "merged" and Path(session["cwd"], "new").read_text() == "new"


def test_a_turn_commits_nothing_while_a_person_has_another_commit_checked_out(confining):
    session = session_with(confining, "echo 1 > a")
    confining.git("switch", "-q", "--detach", "main", cwd=session["cwd"])
    assert on(confining, "return failure(() => session.prompt('say hi'))")["code"] == "commit-failed"
    assert confining.git("show", f"{session['branch']}:a") == "1"


def test_a_branch_that_is_rewritten_during_a_turn_stays_so_and_the_agents_work_is_kept(confining):
    spwn, session = confining, session_with(confining, "echo 1 > a")
    beside_a_turn(spwn, "echo 2 > b; git add b; git commit -qm Agent", "git commit -q --amend -m Reworded")
    assert spwn.git("log", "--format=%s", f"main..{session['branch']}").splitlines() == ["k", "Reworded"]
    assert spwn.git("show", f"{session['branch']}:b") == "2"
    assert spwn.git("for-each-ref", "--format=%(subject)", "refs/spwn/rewritten") == "Agent"


def test_a_join_keeps_a_file_that_the_agent_added_by_force(confining):
    confining.commit({".gitignore": "*.gen\nwaits\n"})
    session = session_with(confining, "echo 1 > a")
    beside_a_turn(confining, "touch x.gen; git add -f x.gen; git commit -qmA", "touch d; git add d; git commit -qmP")
    assert {"x.gen", "d"} <= set(confining.git("ls-tree", "--name-only", session["branch"]).split())


def test_a_commit_that_a_crash_left_inside_is_pushed(confining, origin):
    spwn, session = confining, session_with(confining, "touch a")
    script = "touch b; git add b; git commit -qm Late; touch .up; sleep 60"
    spwn.start(f"await (await spwn.sessions.find('k')).sh('{script}')")
    wait_until(Path(session["cwd"], ".up").exists), spwn.kill_server()
    on(spwn, "await session.push()")
    assert "Late" in spwn.git("log", "--all", cwd=origin)


@pytest.mark.parametrize("keep", ["git tag -a t -m T", "git branch side"])
def test_delete_saves_what_only_the_agents_own_ref_holds(confining, keep):
    session_with(confining, f"touch a; git add a; git commit -qm Aside; {keep}; git reset -q --hard main")
    on(confining, "await session.delete()")
    assert "Aside" in confining.git("log", "--all", "--format=%s").splitlines()


def test_a_reviewer_that_changes_nothing_leaves_no_branch(confining):
    session = session_with(confining, "touch a")
    on(confining, "await spwn.agents.run({ from: session, prompt: 'say fine' })")
    assert confining.branches() == [session["branch"]]
