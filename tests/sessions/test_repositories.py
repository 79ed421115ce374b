"""Repositories as people have them: moved, copied, nested, with submodules, and in the middle of something."""

import json
import shutil
import subprocess

import pytest

from tests.support.sessions import on, session_with

pytestmark = pytest.mark.shared_server

COUNT = "const runs = spwn.state.get('runs', 0) + 1; spwn.state.set('runs', runs); return runs"


@pytest.fixture
def vendored(spwn):
    library = spwn.scratch / "library"
    spwn.git("clone", "-q", str(spwn.dir), str(library))
    spwn.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(library), "vendor")
    spwn.git("commit", "-qm", "Add a submodule"), spwn.git("config", "submodule.recurse", "true")
    shutil.rmtree(library)


def test_a_project_follows_its_folder(spwn):
    spwn.result(COUNT, name="count"), session_with(spwn, "touch a")
    spwn.dir = spwn.dir.rename(spwn.scratch / "moved")
    assert spwn.json("run", "count")["result"] == 2
    on(spwn, "await session.prompt('write b 1'); await session.merge(); await session.delete()")
    assert spwn.git("ls-files").split() == ["README.md", "a", "b"]


def test_a_copy_is_another_project(spwn):
    spwn.result(COUNT)
    copy = shutil.copytree(spwn.dir, spwn.scratch / "copy")
    assert "not allowed" in spwn("run", "w", cwd=copy, code=2).stderr
    assert [spwn.json("run", "w", "--allow", cwd=copy)["result"], spwn.json("run", "w")["result"]] == [1, 2]


@pytest.mark.own_server
def test_another_repository_in_its_place_is_not_allowed_but_can_save_its_sessions(spwn):
    spwn.result(COUNT, name="count"), spwn("autostart", "count"), spwn.wait_for_end("count")
    session = session_with(spwn, "echo kept > a")
    spwn("shutdown"), shutil.rmtree(spwn.dir / ".git")
    (
        spwn.git("init", "-q"),
        spwn.git("-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm", "New", "--allow-empty"),
    )
    spwn.main(f"await spwn.fs.write('ran', ''); {COUNT}", name="count")
    assert "not allowed" in spwn("run", "count", code=2).stderr and spwn.json("sessions") == []
    spwn("session", "delete", session["id"])
    restored = spwn.json("session", "restore", session["id"][:6])
    assert (spwn.dir / restored["cwd"] / "a").read_text() == "kept\n" and not (spwn.dir / "ran").exists()
    assert spwn.json("run", "count", "--allow")["result"] == 1


def test_in_a_subfolder_the_agent_its_commands_and_its_contract_start_there(spwn):
    spwn.commit({"app/file": ""})
    spwn.dir /= "app"
    assert spwn.result("""
        const session = await spwn.sessions.create();
        await session.prompt("write made 1", { verify: { files_exist: "made" } });
        await session.merge();
        return (await session.sh("ls")).stdout;
    """).split() == ["file", "made"]
    assert (spwn.dir / "made").exists()


@pytest.mark.own_server
def test_submodules_are_filled_and_kept_at_their_commits_and_work_in_them_is_saved(spwn, vendored):
    spwn.write(".spwn/hooks/session-integrate.sh", "test -e vendor/new")
    session = session_with(spwn, "cp vendor/README.md copied")
    spwn.write("vendor/new", ""), spwn.git("add", ".", cwd=spwn.dir / "vendor")
    spwn.git("-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm", "New", cwd=spwn.dir / "vendor")
    spwn.git("commit", "-qam", "Bump")
    assert on(spwn, "await session.sync(); return session.prompt('write vendor/fix.txt 1')")["heldBack"] == ["vendor"]
    on(spwn, "await session.merge({ verified: await session.verifyMerge() }); await session.delete()")
    assert spwn.git("status", "--porcelain") == "" and (spwn.dir / "copied").read_text() == "hello\n"
    restored = spwn.json("session", "restore", session["id"])
    assert spwn.git("status", "--porcelain", cwd=f"{restored['cwd']}/vendor") == "?? fix.txt"


def test_agents_run_keeps_a_worktree_only_for_what_its_agent_wrote(spwn, vendored):
    spwn.commit({".gitignore": "out/\n__pycache__/\n"})
    spwn.write(".spwn/hooks/session-created.sh", "mkdir out; touch out/old local")
    prompts = ["write __pycache__/a.pyc 1", "write out/new 1", "write vendor/new 1"]
    spwn.result(f"for (const prompt of {json.dumps(prompts)}) await spwn.agents.run(prompt)")
    assert [each["branch"] is not None for each in spwn.json("sessions")] == [False, True, True]


def test_a_session_that_is_made_during_a_rebase_is_cut_from_that_branch(spwn):
    tip = spwn.commit({"a": "1"})
    spwn.git("-c", "sequence.editor=sed -i.old 1s/pick/edit/", "rebase", "-qi", "--root")
    session_with(spwn, "true")
    assert spwn.json("sessions")[0]["baseBranch"] == "main" and spwn.git("rev-parse", *spwn.branches()) == tip


def test_a_lock_that_a_killed_git_left_is_removed(spwn):
    session_with(spwn, "touch a")
    lock = 'touch "$(git rev-parse --git-path index.lock)"'
    assert on(spwn, f"await session.sh({json.dumps(lock)}); return session.prompt('write b 1')")["commit"]


@pytest.mark.parametrize("activity", ["am", "commit", "update-refs"])
def test_nothing_lands_under_a_person_who_is_in_the_middle_of_something(spwn, activity):
    spwn.commit({"file": "1\n"}), session_with(spwn, "touch a")
    tip, editing = spwn.git("rev-parse", "main"), None
    if activity == "am":
        patch = spwn.git("format-patch", "-1", "--stdout") + "\n"
        subprocess.run(["git", "am"], input=patch.encode(), cwd=spwn.dir, env=spwn.env, capture_output=True)
    elif activity == "commit":
        spwn.write("file", "2\n"), spwn.git("add", "file")
        editor = {"GIT_EDITOR": f"echo $$ > '{spwn.scratch}/pid'; read line; echo Mine >"}
        editing = subprocess.Popen(["git", "commit", "-q"], cwd=spwn.dir, env=spwn.env | editor, stdin=subprocess.PIPE)
        spwn.pid_from("pid")
    else:
        spwn.git("switch", "-qc", "above"), spwn.commit({"more": ""})
        spwn.git("-c", "sequence.editor=sed -i.old 1s/pick/edit/", "rebase", "-qi", "--update-refs", "--root")
    assert on(spwn, "return (await failure(() => session.merge())).code") == "base-busy"
    assert spwn.git("rev-parse", "main") == tip
    if editing:
        editing.communicate(b"\n")
        assert editing.returncode == 0


def test_a_fetched_bases_files_are_not_the_sessions_own(spwn, origin):
    spwn.commit({".github/workflows/theirs.yml": ""}), spwn.git("push", "-q", "origin", "main:trunk")
    spwn.git("reset", "-q", "--hard", "HEAD~"), spwn.git("branch", "-q", "--set-upstream-to=origin/trunk")
    files, diff, landed = spwn.result("""
        const session = await spwn.sessions.create({ fetch: true });
        await session.prompt("write mine 1");
        return [(await session.mergeStatus()).changedFiles, await session.diff(), await session.merge()];
    """)
    assert files == ["mine"] and "theirs" not in diff and "Landed" in landed


@pytest.mark.own_server
def test_no_git_hook_runs_and_the_doctor_names_one_that_sets_a_checkout_up(spwn, origin):
    """Git reads hooks from its configuration since 2.54. An older one passes that part by itself."""
    ran = spwn.scratch / "ran"
    spwn.write(".git/hooks/post-checkout", f"#!/bin/sh\ntouch '{ran}'", executable=True)
    for event in ("post-index-change", "reference-transaction", "post-merge", "pre-push"):
        spwn.git("config", "--add", "hook.mine.event", event)
    spwn.git("config", "hook.mine.command", f"touch '{ran}' #")
    session_with(spwn, "touch a"), on(spwn, "await session.push(); await session.merge(); await session.delete()")
    said = spwn("doctor", code=None).stdout
    assert not ran.exists() and "post-checkout" in said and "session-created" in said


def failing_filter(spwn):
    """Git cannot write `z` for as long as the file that this gives exists."""
    broken = spwn.write("../broken", "")
    spwn.write(".git/info/attributes", "z filter=fails")
    for key, value in {"smudge": f"! test -e '{broken}' && cat", "clean": "cat", "required": "true"}.items():
        spwn.git("config", f"filter.fails.{key}", value)
    return broken


@pytest.mark.parametrize("edited", ["1\n", "", None])
def test_taking_back_a_failed_landing_spares_a_persons_later_edit(spwn, edited):
    spwn.commit({"a": "1\n2\n", "z": "1\n"})
    session_with(spwn, "echo 3 >> a; echo 3 >> z")
    broken = failing_filter(spwn)
    assert on(spwn, "return (await failure(() => session.merge())).code") and (spwn.dir / ".git/spwn-landing").exists()
    broken.unlink(), spwn.git("reset", "-q", "--hard")
    (spwn.dir / "a").unlink() if edited is None else spwn.write("a", edited)
    on(spwn, "await session.mergeStatus()")
    assert ((spwn.dir / "a").read_text() if (spwn.dir / "a").exists() else None) == edited


def test_an_abort_that_was_cut_short_is_finished_before_the_next_turn(spwn):
    spwn.commit({"a": "1\n", "z": "1\n"})
    session_with(spwn, "echo mine > a"), spwn.commit({"a": "theirs\n", "z": "2\n"}), on(spwn, "await session.sync()")
    broken = failing_filter(spwn)
    assert on(spwn, "return (await failure(() => session.abortSync())).code") == "git"
    broken.unlink()
    turn = on(spwn, "return session.prompt('write b 1')")
    assert [spwn.git("show", f"{turn['commit']}:{path}") for path in "az"] == ["mine", "1"]
    assert len(spwn.git("rev-list", "--parents", "-1", turn["commit"]).split()) == 2
