"""Worktrees, commits and deletions under the conditions in which tools like this one have lost people's work."""

import json
import shutil

import pytest

from tests.support.project import alive

KEY = "printf -- '-----BEGIN RSA PRIVATE KEY-----\\\\nAAAA\\\\n'"


def saved_ref(spwn):
    (line,) = [line for line in spwn.log() if "refs/spwn/" in line]
    return line.split()[-1]


def test_twenty_sessions_start_at_once_even_with_gits_config_locked(spwn, origin):
    config = (spwn.dir / ".git" / "config").read_text()
    spwn.write(".git/config.lock", "")
    texts = spwn.result("""return Promise.all(Array.from({ length: 20 }, async (_, n) => {
        const session = await spwn.sessions.create({ base: "origin/main", prompt: `write a ${n}; say ${n}` });
        return [session.baseBranch, (await session.waitForTurn()).text];
    }))""")
    assert texts == [["main", str(n)] for n in range(20)] and len(spwn.branches()) == 20
    assert (spwn.dir / ".git" / "config").read_text() == config


def test_no_agent_falls_back_to_the_persons_checkout(spwn):
    (spwn.home / "worktrees").write_text("a file, so that nothing can be made below it")
    error = spwn.result("return failure(() => spwn.sessions.create({ key: 'k', prompt: 'write stray 1' }))")
    assert error["code"] == "git" and "Not a directory" in error["message"] and spwn.branches() == []

    (spwn.home / "worktrees").unlink()
    spwn.git("checkout", "-q", "--detach")
    session = spwn.result(
        "const s = await spwn.sessions.create({ key: 'k' }); await s.prompt('write stray 1'); return s;"
    )
    assert session["baseBranch"] is None and spwn.git("show", f"{session['branch']}:stray") == "1"

    shutil.rmtree(session["cwd"])
    error = spwn.result("return failure(async () => (await spwn.sessions.find('k')).prompt('write stray 2'))")
    assert error["code"] == "not-found" and spwn.git("status", "--short") == ""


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


def test_a_session_can_start_from_a_freshly_fetched_base(spwn, origin):
    behind = spwn.git("rev-parse", "HEAD")
    ahead = spwn.commit({"newer": ""})
    spwn.git("push", "-q", str(origin), "main", "main:only-there")
    spwn.git("reset", "-q", "--hard", behind)
    body = """return spwn.map([{}, { fetch: true }, { fetch: true, base: "origin/main" }, { fetch: true, base: "only-there" }], async (options) => {
        const session = await spwn.sessions.create(options);
        return [session.baseBranch, (await session.exec("git", ["rev-parse", "HEAD"])).stdout.trim()];
    })"""
    assert spwn.result(body) == [["main", behind], ["main", ahead], ["main", ahead], ["only-there", ahead]]
    assert spwn.git("rev-parse", "main") == behind

    shutil.rmtree(origin)
    error = spwn.result("return failure(() => spwn.sessions.create({ fetch: true }))")
    assert error["code"] == "git" and "git fetch failed" in error["message"]


def test_a_run_from_a_git_hook_does_not_work_on_the_persons_index(spwn):
    in_a_hook = {"GIT_DIR": str(spwn.dir / ".git"), "GIT_INDEX_FILE": str(spwn.dir / ".git" / "index")}
    assert spwn.result("return spwn.agents.run('write a 1')", env=in_a_hook)["commit"]
    assert spwn.git("status", "--short") == "" and spwn.git("log", "--format=%s") == "A commit"


def test_tokens_stay_out_of_children_logs_and_transcripts(spwn):
    token, key = "ghp_dummy0123456789", "sk-dummy0123456789"
    spwn.write("../token", token)
    leak = f"env; cat '{spwn.scratch}/token'"
    spwn.write(".spwn/hooks/session-created.sh", leak)
    inherited = spwn.result(
        f"""
        const session = await spwn.sessions.create();
        await session.prompt({json.dumps(f"run `{leak}`")});
        spwn.log((await spwn.sh({json.dumps(leak)})).stdout, await session.transcript());
        return (await spwn.sh("env; cat /proc/$PPID/environ")).stdout.includes("ghp_");
        """,
        env={"GITHUB_TOKEN": token, "GH_TOKEN": token, "ANTHROPIC_API_KEY": key},
    )
    log = "\n".join(spwn.log())
    assert not inherited and "GITHUB_TOKEN" not in log and log.count("ANTHROPIC_API_KEY=***") == 3
    spwn("shutdown")
    stored = (spwn.home / "spwn.db").read_bytes()
    assert token.encode() not in stored and key.encode() not in stored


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


def test_a_tracked_file_that_is_moved_is_not_held_back(spwn):
    spwn.commit({"a/.env.test": "A=1"})
    result = spwn.result("return spwn.agents.run('run `git mv a b`')")
    assert result["heldBack"] == [] and spwn.git("show", f"{result['commit']}:b/.env.test") == "A=1"


def test_work_is_saved_before_a_hook_can_tidy_it_away(spwn):
    spwn.write(".spwn/hooks/session-deleted.sh", "git clean -fdxq")
    spwn.result(
        "const session = await spwn.sessions.create(); await session.sh('touch loose .env'); await session.delete();"
    )
    assert "loose" in spwn.git("ls-tree", saved_ref(spwn)) and list(spwn.home.glob("recovered/*/.env"))


def test_what_agents_run_writes_to_an_ignored_path_is_kept(spwn):
    spwn.commit({".gitignore": "out/\ncache/\n"})
    spwn.write(".spwn/hooks/session-created.sh", "mkdir cache; touch cache/x")
    spwn.result("await spwn.agents.run('say Hi'); await spwn.agents.run('write out/report.md 1');")
    (worktree,) = spwn.worktrees()
    assert (worktree / "out/report.md").exists()


def test_a_persons_branch_that_the_agent_looks_at_does_not_become_the_sessions(spwn):
    spwn.git("checkout", "-qb", "wip")
    spwn.commit({"private": ""})
    spwn.git("checkout", "-q", "main")
    result = spwn.result("return spwn.agents.run('run `git checkout -q wip`')")
    assert result["code"] == "commit-failed" and spwn.git("rev-parse", spwn.branches()[0]) == spwn.git(
        "rev-parse", "main"
    )


def test_a_secret_is_masked_whoever_sends_the_next_prompt(spwn):
    session = spwn.result("return spwn.sessions.create()", env={"FOO_API_KEY": "sk-dummy0123456789"})
    assert "[result] ***" in spwn("session", "send", session["id"], "run `echo $FOO_API_KEY`").stdout
