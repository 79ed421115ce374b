"""A session works in a worktree of its own, and never in the person's checkout."""

import shutil

import pytest

pytestmark = pytest.mark.shared_server


def test_twenty_sessions_start_at_once_even_with_gits_config_locked(spwn, origin):
    config = (spwn.dir / ".git" / "config").read_text()
    spwn.write(".git/config.lock", "")
    texts = spwn.result("""return Promise.all(Array.from({ length: 20 }, async (_, n) => {
        const session = await spwn.sessions.create({ base: "origin/main", prompt: `write a ${n}; say ${n}` });
        return [session.baseBranch, (await session.waitForTurn()).text];
    }))""")
    assert texts == [["main", str(n)] for n in range(20)] and len(spwn.branches()) == 20
    assert (spwn.dir / ".git" / "config").read_text() == config


@pytest.mark.own_server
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


@pytest.mark.own_server
def test_a_run_from_a_git_hook_does_not_work_on_the_persons_index(spwn):
    in_a_hook = {"GIT_DIR": str(spwn.dir / ".git"), "GIT_INDEX_FILE": str(spwn.dir / ".git" / "index")}
    assert spwn.result("return spwn.agents.run('write a 1')", env=in_a_hook)["commit"]
    assert spwn.git("status", "--short") == "" and spwn.git("log", "--format=%s") == "A commit"


def test_a_persons_branch_that_the_agent_looks_at_does_not_become_the_sessions(spwn):
    spwn.git("checkout", "-qb", "wip")
    spwn.commit({"private": ""})
    spwn.git("checkout", "-q", "main")
    result = spwn.result("return spwn.agents.run('run `git checkout -q wip`')")
    assert result["code"] == "commit-failed" and spwn.git("rev-parse", spwn.branches()[0]) == spwn.git(
        "rev-parse", "main"
    )
