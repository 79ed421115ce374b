"""What the commit at the end of a turn holds, and what it holds back."""

import json
from pathlib import Path

import pytest

from tests.support.project import alive
from tests.support.sessions import saved_ref

KEY = "printf -- '-----BEGIN RSA PRIVATE KEY-----\\\\nAAAA\\\\n'"


def test_a_commit_that_cannot_be_signed_rejects_and_the_files_survive(spwn):
    spwn.git("config", "commit.gpgSign", "true")
    spwn.git("config", "gpg.program", "/no/such/signer")
    assert spwn.result("return spwn.agents.run('write a 1')")["commit"]
    spwn.configure(sign_commits=True)
    error = spwn.result("""
        const session = await spwn.sessions.create();
        const error = await failure(() => session.prompt("write b 2"));
        await session.delete();
        return error;
    """)
    assert error["code"] == "commit-failed" and "/no/such/signer" in error["message"]
    assert spwn.git("show", f"{saved_ref(spwn)}:b") == "2"


def test_no_hook_or_signer_can_hang_a_commit(spwn):
    hang = f"#!/bin/sh\necho $$ > '{spwn.scratch}/pid'; exec sleep 1000"
    for name in ("pre-commit", "post-commit", "post-checkout", "reference-transaction"):
        spwn.write(f".git/hooks/{name}", hang, executable=True)
    assert spwn.result("return spwn.agents.run('write a 1')")["commit"]

    spwn.git("config", "gpg.program", str(spwn.write("../signer", hang, executable=True)))
    spwn.configure(sign_commits=True, git_timeout_seconds=3)
    spwn.start("await (await spwn.sessions.create({ key: 'k' })).prompt('write a 1')")
    signer = spwn.pid_from("pid")
    assert spwn.json("stop", "w")["status"] == "stopped"
    error = spwn.result("return failure(async () => (await spwn.sessions.find('k')).waitForTurn())")
    assert error["code"] == "commit-failed" and "signing the commit did not finish" in error["message"]
    assert not alive(signer)


def test_secrets_and_huge_files_are_held_back_and_then_recovered(spwn):
    spwn.commit({"tracked/.env": "A=1"})
    script = (
        f"echo K=1 > .env; mkdir deep; {KEY} > deep/deploy; echo K=2 > .env.local; git add .env.local; truncate -s 200M big;"
        "git init -q nested; touch nested/inside .env.example; echo A=2 > tracked/.env; echo real > change"
    )
    turn, again = spwn.result(f"""
        const session = await spwn.sessions.create();
        const turns = [await session.prompt({json.dumps(f"run `{script}`")}), await session.prompt("say Hi")];
        await session.sh("touch more");
        await session.delete();
        return turns;
    """)
    held = [".env", ".env.local", "big", "deep/deploy", "nested/"]
    assert turn["heldBack"] == again["heldBack"] == held and again["commit"] is None
    assert spwn.git("diff", "--name-only", "main", saved_ref(spwn)).split() == [
        ".env.example",
        "change",
        "more",
        "tracked/.env",
    ]
    (recovered,) = (spwn.home / "recovered").iterdir()
    assert all((recovered / path).exists() for path in [*held, "nested/inside"]) and str(recovered) in spwn.log()[-1]


@pytest.mark.shared_server
def test_a_tracked_file_that_is_moved_is_not_held_back(spwn):
    spwn.commit({"a/.env.test": "A=1"})
    result = spwn.result("return spwn.agents.run('run `git mv a b`')")
    assert result["heldBack"] == [] and spwn.git("show", f"{result['commit']}:b/.env.test") == "A=1"


def test_what_agents_run_writes_to_an_ignored_path_is_kept(spwn):
    spwn.commit({".gitignore": "out/\ncache/\n"})
    spwn.write(".spwn/hooks/session-created.sh", "mkdir cache; touch cache/x")
    spwn.result("await spwn.agents.run('say Hi'); await spwn.agents.run('write out/report.md 1');")
    (worktree,) = spwn.worktrees()
    assert (worktree / "out/report.md").exists()


def test_a_turn_is_committed_on_the_sessions_own_branch(spwn):
    spwn.write("mine.txt", "a person's uncommitted work")
    session, first, second = spwn.result("""
        const session = await spwn.sessions.create({ key: 7, title: "Add é", prompt: "write dir/é.txt one; say Done" });
        const fields = { ...session };
        return [fields, await session.waitForTurn(), await session.prompt("say Nothing to do")];
    """)
    branch = f"spwn/{session['id'][:8]}"
    expected = {"title": "Add é", "kind": "agent", "agent": "simulated", "workflow": "w", "key": "7", "branch": branch}
    assert session.items() >= {**expected, "baseBranch": "main", "awaitingTurn": True}.items()
    assert Path(session["cwd"]).is_relative_to(spwn.home / "worktrees")
    assert (first["text"], first["status"], first["commit"]) == ("Done", "done", spwn.git("rev-parse", branch))
    assert first["usage"] == {"tokens": None, "usd": None} and second["commit"] is None
    assert spwn.git("show", f"{branch}:dir/é.txt") == "one"
    assert spwn.git("log", "--format=%s by %an", f"main..{branch}") == "Add é by Test"
    assert spwn.git("status", "--short", cwd=session["cwd"]) == ""
    assert spwn.git("status", "--short") == "?? mine.txt"
    assert [(each["id"], each["status"]) for each in spwn.json("sessions")] == [(session["id"], "done")]


def test_a_commit_holds_deletions_renames_modes_and_odd_names(spwn):
    spwn.commit({"gone": "1", "moved": "2", "tool": "3", "becomes-a-folder": "4", ".gitignore": "*.log\n"})
    script = "rm gone becomes-a-folder; git mv moved there; chmod +x tool; mkdir becomes-a-folder; touch becomes-a-folder/x ./-f '*' a.log"
    cwd = spwn.result(f"""
        const session = await spwn.sessions.create();
        await session.prompt("run `{script}`");
        return session.cwd;
    """)
    assert spwn.git("status", "--short", "--ignored", cwd=cwd) == "!! a.log"
    assert len(spwn.git("diff", "--name-only", "--no-renames", "main", cwd=cwd).splitlines()) == 8


@pytest.mark.shared_server
def test_a_commit_needs_no_identity(spwn):
    spwn.git("config", "--remove-section", "user")
    spwn.git("config", "user.useConfigOnly", "true")
    commit = spwn.result("return (await spwn.agents.run('write a b')).commit")
    assert spwn.git("log", "-1", "--format=%an", commit) == "spwn"


@pytest.mark.shared_server
def test_work_on_a_branch_of_the_agents_own_still_reaches_the_sessions(spwn):
    branch = spwn.result("""
        const session = await spwn.sessions.create();
        await session.prompt("run `git checkout -qb own; touch a; git add a; git commit -qm a; touch b`");
        return session.branch;
    """)
    assert spwn.git("ls-tree", "--name-only", branch).split() == ["README.md", "a", "b"]
    assert spwn.git("log", "-1", "--format=%s", "own") == "a"
