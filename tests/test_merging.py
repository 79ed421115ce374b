"""Sync, verify, merge, diff and push."""

import base64
import json
import os
import shutil
import subprocess

import pytest

from tests.support.loopback import Loopback, Reply
from tests.support.project import ROOT, alive, wait_until

GIT_LFS = shutil.which("git-lfs", path=f"{ROOT}/.venv/lfs/bin:{os.environ['PATH']}")


def session_with(spwn, script, key="k", **options):
    """A session whose turn has run this script."""
    return spwn.result(f"""
        const session = await spwn.sessions.create({json.dumps({"key": key, "title": key, **options})});
        await session.prompt({json.dumps(f"run `{script}`")});
        return session;
    """)


def on(spwn, body, key="k"):
    return spwn.result(f"const session = await spwn.sessions.find('{key}');\n{body}")


def persons_work(spwn):
    files = {path: path.read_bytes() for path in spwn.dir.glob("[!.]*") if path.is_file()}
    return files, spwn.git("diff", "--cached"), spwn.git("diff"), spwn.git("status", "--short", "--ignored")


@pytest.fixture
def conflicted(spwn):
    """A session whose sync has left README.md in conflict."""
    session = session_with(spwn, "echo mine > README.md")
    spwn.commit({"README.md": "theirs\n", ".env": "TRACKED=1\n"})
    assert on(spwn, "return session.sync()") == {"outcome": "conflicted", "conflicts": ["README.md"]}
    return session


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
            "blocker": None,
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


def test_a_session_with_no_base_branch_cannot_land(spwn):
    spwn.git("checkout", "-q", "--detach")
    session_with(spwn, "touch a")
    status, error, diff = on(
        spwn, "return [await session.mergeStatus(), await failure(() => session.merge()), await session.diff()]"
    )
    assert "has no base" in status["blocker"] and error["code"] == "invalid" and "b/a" in diff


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


def test_the_diff_of_a_session_on_a_fetched_base_is_only_its_own(spwn, origin):
    spwn.commit({"upstream": "1"})
    spwn.git("push", "-q", "origin", "main")
    spwn.git("reset", "-q", "--hard", "HEAD~")
    session_with(spwn, "echo 1 > mine", fetch=True)
    assert on(spwn, "return session.diff()").count("diff --git") == 1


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


def test_push_is_never_forced(spwn, origin):
    session = session_with(spwn, "touch a")
    pushed = on(spwn, "return session.push()")
    assert pushed == {
        "remote": "origin",
        "branch": session["branch"],
        "commit": spwn.git("rev-parse", session["branch"], cwd=origin),
    }
    error = on(spwn, "await session.sh('git commit -q --amend -m rewritten'); return failure(() => session.push())")
    assert error["code"] == "git" and "rejected" in error["message"]


@pytest.mark.skipif(not GIT_LFS and not os.environ.get("CI"), reason="Git LFS is not installed")
def test_files_in_git_lfs_are_pushed_and_landed_whole(spwn, origin):
    spwn.add_to_path(GIT_LFS)
    spwn.git("lfs", "install")
    spwn.commit({".gitattributes": "*.bin filter=lfs -text\n"})
    session = session_with(spwn, "echo weights > model.bin")
    assert "git-lfs" in spwn.git("show", f"{session['branch']}:model.bin")
    on(spwn, "await session.push(); await session.merge()")
    spwn.git("clone", "-q", "-b", session["branch"], origin.as_uri(), str(spwn.scratch / "clone"))
    assert (spwn.scratch / "clone/model.bin").read_text() == (spwn.dir / "model.bin").read_text() == "weights\n"


def test_git_is_given_the_token_for_the_configured_github_only(spwn):
    """Both servers ask who is there, and then refuse."""
    token, challenge = "ghp_dummy0123456789", Reply(401, headers={"www-authenticate": 'Basic realm="git"'})
    with Loopback({"GET /o/r/info/refs": challenge}) as ours, Loopback({"GET /o/r/info/refs": challenge}) as other:
        spwn.env |= {"GITHUB_API_URL": f"{ours.url}/api/v3", "GITHUB_TOKEN": token}
        spwn.git("remote", "add", "origin", f"{ours.url}/o/r")
        spwn.git("remote", "add", "other", f"{other.url}/o/r")
        session_with(spwn, "touch a")
        errors = on(spwn, """return spwn.map([
            () => session.push(), () => spwn.sessions.create({ fetch: true }),
            () => session.push({ remote: "other" }), () => spwn.sessions.create({ fetch: true, base: "other/main" }),
        ], failure)""")  # fmt: skip
    basic = f"Basic {base64.b64encode(f'x-access-token:{token}'.encode()).decode()}"
    assert {request.query["service"] for request in ours.requests if request.headers.get("authorization") == basic} == {
        "git-receive-pack",
        "git-upload-pack",
    }
    assert len(other.requests) >= 2 and not any("authorization" in request.headers for request in other.requests)
    assert [error["code"] for error in errors] == ["git"] * 4 and token not in json.dumps(errors)
