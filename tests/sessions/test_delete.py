"""Deleting a session saves its work first."""

import json

import pytest

from tests.support.sessions import saved_ref


def test_delete_saves_edits_untracked_files_and_commits_on_no_branch(spwn):
    spwn.result("""
        const session = await spwn.sessions.create();
        await session.prompt("write committed 1");
        await session.sh("git checkout -q --detach main; touch detached; git add .; git commit -qm detached; echo edited > README.md; echo new > untracked");
        await session.delete();
    """)
    ref = saved_ref(spwn)
    spwn.git("gc", "-q", "--prune=now")
    assert (spwn.git("show", f"{ref}:README.md"), spwn.git("show", f"{ref}:untracked")) == ("edited", "new")
    assert {"committed", "detached"} <= set(spwn.git("log", "--name-only", "--format=", ref).split())
    assert spwn.branches() == spwn.worktrees() == []


@pytest.mark.parametrize("damage", ["rm .git", 'rm -rf "$PWD"'])
def test_delete_saves_what_is_left_of_a_damaged_worktree(spwn, damage):
    spwn.result(f"""
        const session = await spwn.sessions.create();
        await session.prompt("write committed 1");
        await session.sh({json.dumps(f"touch loose; {damage}")});
        await session.delete();
    """)
    assert spwn.git("show", f"{saved_ref(spwn)}:committed") == "1"
    assert bool(list(spwn.home.glob("recovered/*/loose"))) == (damage == "rm .git")
    assert spwn.branches() == [] and len(spwn.git("worktree", "list").splitlines()) == 1


def test_a_delete_that_cannot_save_the_work_deletes_nothing(spwn):
    spwn.write(".git/refs/spwn", spwn.git("rev-parse", "HEAD"))
    error, turn = spwn.result("""
        const session = await spwn.sessions.create();
        await session.sh("echo new > untracked");
        return [await failure(() => session.delete()), await session.prompt("say Still here")];
    """)
    assert "was not deleted" in error["message"] and spwn.git("show", f"{turn['commit']}:untracked") == "new"


def test_sessions_that_share_commits_cannot_count_on_each_other(spwn):
    spwn.result("""
        const first = await spwn.sessions.create();
        await first.prompt("write a 1");
        const second = await spwn.sessions.create({ from: first });
        await Promise.all([first.delete(), second.delete()]);
    """)
    assert len(spwn.git("for-each-ref", "refs/spwn").splitlines()) == 2


def test_work_in_a_submodule_or_a_nested_worktree_is_reported_and_recovered(spwn, origin):
    spwn.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(origin), "sub")
    spwn.git("commit", "-qm", "Add a submodule")
    script = (
        "git -c protocol.file.allow=always submodule -q update --init; git worktree add -q --detach nested; touch nested/x;"
        "cd sub; touch made; git add made; git -c user.name=a -c user.email=a@b commit -qm Made; touch loose"
    )
    turn = spwn.result(f"""
        const session = await spwn.sessions.create();
        return session.prompt("run `{script}`").finally(() => session.delete());
    """)
    (recovered,) = (spwn.home / "recovered").iterdir()
    assert turn["heldBack"] == ["nested/", "sub"] and (recovered / "nested/x").exists()
    assert spwn.git("log", "-1", "--format=%s", cwd=recovered / "sub") == "Made"
    assert spwn.git("status", "--short", cwd=recovered / "sub") == "?? loose"


def test_work_is_saved_before_a_hook_can_tidy_it_away(spwn):
    spwn.write(".spwn/hooks/session-deleted.sh", "git clean -fdxq")
    spwn.result(
        "const session = await spwn.sessions.create(); await session.sh('touch loose .env'); await session.delete();"
    )
    assert "loose" in spwn.git("ls-tree", saved_ref(spwn)) and list(spwn.home.glob("recovered/*/.env"))


def test_delete_removes_the_worktree_and_branch_and_ends_waits(spwn):
    assert spwn.result("""
        const session = await spwn.sessions.create({ key: "k", prompt: "sleep 1000" });
        const waiting = failure(() => session.waitForTurn());
        await Promise.all([session.delete(), session.delete()]);
        return [(await waiting).code, (await failure(() => session.send("x"))).code, await spwn.sessions.find("k")];
    """) == ["not-found", "not-found", None]
    assert spwn.branches() == spwn.worktrees() == []
    assert len(spwn.git("worktree", "list").splitlines()) == 1 and spwn.git("for-each-ref", "refs/spwn") == ""
