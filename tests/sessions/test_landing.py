"""Verifying a session's work, and merging it into its base."""

import json
import subprocess

import pytest

from tests.support.project import alive, wait_until
from tests.support.sessions import on, session_with


def persons_work(spwn):
    files = {path: path.read_bytes() for path in spwn.dir.glob("[!.]*") if path.is_file()}
    return files, spwn.git("diff", "--cached"), spwn.git("diff"), spwn.git("status", "--short", "--ignored")


@pytest.mark.shared_server
def test_a_session_with_no_base_branch_cannot_land(spwn):
    spwn.git("checkout", "-q", "--detach")
    session_with(spwn, "touch a")
    status, error, diff = on(
        spwn, "return [await session.mergeStatus(), await failure(() => session.merge()), await session.diff()]"
    )
    assert "has no base" in status["blocker"] and error["code"] == "invalid" and "b/a" in diff


@pytest.mark.shared_server
@pytest.mark.parametrize("behind", [False, True])
def test_unrelated_work_in_the_checkout_is_untouched_by_a_landing(spwn, behind):
    spwn.commit({"staged": "0", "unstaged": "0", "deleted": "0"})
    session_with(spwn, "mkdir new; echo landed > new/file")
    if behind:
        spwn.commit({"later": ""})
    spwn.git("config", "merge.autoStash", "true")
    spwn.write("staged", "1")
    spwn.write("added", "1")
    spwn.git("add", "staged", "added")
    for path in ("staged", "unstaged", "untracked"):
        spwn.write(path, "2")
    (spwn.dir / "deleted").unlink()
    before = persons_work(spwn)
    assert ("merge commit" if behind else "fast-forward") in on(spwn, "return session.merge()")
    assert persons_work(spwn) == before and (spwn.dir / "new/file").read_text() == "landed\n"
    assert "already has" in on(spwn, "return session.merge()")


@pytest.mark.shared_server
@pytest.mark.parametrize(
    "work",
    [
        "echo mine >> README.md",
        "echo mine >> README.md; git add README.md",
        "rm README.md",
        "echo mine > new",
        "echo mine > new; echo new >> .git/info/exclude",
        "mkdir new; echo mine > new/inside",
        "echo mine > dir; echo dir >> .git/info/exclude",
        "git checkout -qb side; echo 1 > x; git add x; git commit -qm x; git checkout -q main; git merge -q --no-ff --no-commit side",
        "echo 1 > x; git add x; git commit -qm x; GIT_SEQUENCE_EDITOR='sed -i.old s/pick/edit/' git rebase -q -i HEAD~",
    ],
)
def test_a_landing_that_would_touch_a_persons_work_changes_nothing(spwn, work):
    session_with(spwn, "echo landed > README.md; echo landed > new; mkdir dir; touch dir/file")
    subprocess.run(work, shell=True, cwd=spwn.dir, env=spwn.env, check=True, capture_output=True)
    before = persons_work(spwn), spwn.git("rev-parse", "main")
    assert on(spwn, "return failure(() => session.merge())")["code"] == "base-busy"
    assert (persons_work(spwn), spwn.git("rev-parse", "main")) == before


def test_a_base_that_is_checked_out_nowhere_is_landed_on(spwn, origin):
    spwn.git("push", "-q", "origin", "main:remote-only")
    session_with(spwn, "touch a")
    session_with(spwn, "touch b", key="remote", base="origin/remote-only")
    spwn.git("checkout", "-q", "-b", "elsewhere")
    for key in ("k", "remote"):
        on(spwn, "await session.merge()", key=key)
    assert [spwn.git("diff", "--name-only", "elsewhere", base) for base in ("main", "remote-only")] == ["a", "b"]
    assert spwn.git("status", "--short") == ""


def test_a_crash_does_not_leave_the_checkout_half_updated(spwn):
    session_with(spwn, "echo 1 > a; echo 2 > slow; echo 3 > z")
    spwn.write(".git/info/attributes", "slow filter=slow")
    spwn.git("config", "filter.slow.smudge", f"echo $$ > '{spwn.scratch}/pid'; sleep 2; cat")
    spwn.start("await (await spwn.sessions.find('k')).merge()")
    spwn.pid_from("pid")
    spwn.kill_server()
    spwn("runs")
    assert spwn.git("status", "--short") == "" and (spwn.dir / "z").exists()


def test_landings_at_once_lose_none(spwn):
    spwn.result("""
        const sessions = await spwn.map([...Array(8).keys()], (n) => spwn.sessions.create({ prompt: `write f${n} ${n}` }));
        await spwn.map(sessions, (session) => session.waitForTurn());
        await Promise.all(sessions.map((session) => session.merge()));
    """)
    assert len(spwn.git("ls-files", "f?").split()) == 8 and spwn.git("status", "--short") == ""


@pytest.mark.shared_server
def test_nothing_is_synced_or_landed_from_under_a_working_agent(spwn):
    session_with(spwn, "touch done")
    codes = on(spwn, """
        await session.prompt("ask to go on");
        await session.sh("touch half-done");
        return [(await failure(() => session.sync())).code, (await failure(() => session.merge())).code, (await session.mergeStatus()).midTurn];
    """)  # fmt: skip
    assert codes == ["conflict", "conflict", True]


def test_verify_checks_the_merged_result_and_merge_lands_only_that(spwn):
    session = session_with(spwn, "touch mine")
    assert on(spwn, "return session.verifyMerge()").items() >= {"ok": False, "noScripts": True, "runs": []}.items()
    spwn.commit({"theirs": ""})
    spwn.write(
        ".spwn/hooks/session-integrate.d/1.sh",
        'ls; [ "$SPWN_TRIAL_WORKTREE" = "$PWD" ] && echo "$SPWN_SESSION_WORKTREE"',
    )
    verified = on(spwn, "return session.verifyMerge()")
    output = f"README.md\nmine\ntheirs\n{session['cwd']}\n"
    assert verified["runs"] == [
        {"script": ".spwn/hooks/session-integrate.d/1.sh", "ok": True, "exitCode": 0, "output": output}
    ]
    assert len(spwn.worktrees()) == 1

    spwn.commit({"later": ""})
    assert on(spwn, f"return failure(() => session.merge({{ verified: {json.dumps(verified)} }}))")["code"] == "stale"
    assert (
        on(
            spwn,
            "const verified = await session.verifyMerge(); await session.sh('touch more'); return failure(() => session.merge({ verified }))",
        )["code"]
        == "stale"
    )

    spwn.write(".spwn/hooks/session-integrate.d/0.sh", "seq 200000; echo the cause >&2; exit 4")
    failed, error = on(
        spwn,
        "const verified = await session.verifyMerge(); return [verified, await failure(() => session.merge({ verified }))]",
    )
    assert [run["exitCode"] for run in failed["runs"]] == [4, 0] and failed["runs"][0]["output"].endswith(
        "200000\nthe cause\n"
    )
    assert error["code"] == "verify" and not (spwn.dir / "mine").exists()


@pytest.mark.parametrize("ending", ["deadline", "stop", "crash"])
def test_a_slow_verification_blocks_nothing_and_leaves_nothing(spwn, ending):
    spwn.configure(integrate_timeout_seconds=4 if ending == "deadline" else 1000)
    session_with(spwn, "touch a")
    spwn.write(".spwn/hooks/session-integrate.sh", f"echo $$ > '{spwn.scratch}/pid'; sleep 1000")
    spwn.start("return (await spwn.sessions.list({ all: true }))[0].verifyMerge()", name="slow")
    hook = spwn.pid_from("pid")
    assert "Landed" in on(spwn, "await session.prompt('write b 1'); return session.merge()")
    if ending == "stop":
        spwn("stop", "slow")
    elif ending == "crash":
        spwn.kill_server()
    result = spwn.wait_for_end("slow")["result"]
    assert ending != "deadline" or (not result["ok"] and "did not finish" in result["runs"][0]["output"])
    wait_until(lambda: len(spwn.git("worktree", "list").splitlines()) == 2)
    assert not alive(hook) and len(spwn.worktrees()) == 1


@pytest.mark.shared_server
def test_a_person_reads_marks_and_lands_a_session(spwn):
    session = spwn.json("session", "new", "write a.txt né")
    name = session["id"][:8]
    spwn.write(f"{session['cwd']}/loose.txt", "uncommitted\n")
    spwn.write(f"{session['cwd']}/.env", "SECRET=1\n")
    diff = spwn("session", "diff", name).stdout
    assert "+né" in diff and "+uncommitted" in diff and "SECRET" not in diff
    assert spwn.json("session", "sync", name) == {"outcome": "upToDate"}
    assert spwn.json("session", "ready", name)["ready"]
    assert "no session-integrate hook" in spwn("session", "merge", name, "--verify", code=1).stderr
    spwn.write("a.txt", "in the way")
    assert "Commit or stash it first" in spwn("session", "merge", name, code=2).stderr
    (spwn.dir / "a.txt").unlink()
    assert "Landed" in spwn("session", "merge", name).stdout and (spwn.dir / "loose.txt").exists()
