"""Pushing a session's branch."""

import base64
import json
import os
import shutil

import pytest

from tests.support.loopback import Loopback, Reply
from tests.support.project import ROOT
from tests.support.sessions import on, session_with

pytestmark = pytest.mark.shared_server

GIT_LFS = shutil.which("git-lfs", path=f"{ROOT}/.venv/lfs/bin:{os.environ['PATH']}")


def test_push_is_never_forced(spwn, origin):
    session = session_with(spwn, "touch a")
    pushed = on(spwn, "return session.push()")
    assert pushed == {
        "remote": "origin",
        "branch": session["branch"],
        "commit": spwn.git("rev-parse", session["branch"], cwd=origin),
    }
    error = on(spwn, "await session.sh('git commit -q --amend -m rewritten'); return failure(() => session.push())")
    assert error["code"] == "conflict" and "rejected" in error["message"]


def test_a_push_refuses_a_slip_in_a_branchs_name_and_warns_of_what_it_leaves_out(spwn, origin):
    spwn.git("push", "-q", "origin", "main:feature")
    errors = spwn.result("""
        const session = await spwn.sessions.create({ base: "origin/feature" });
        const push = (branch) => failure(() => session.push({ branch }));
        const errors = [await push("origin/feature"), await push("Feature")];
        await session.fs.write("notes.txt", "mine");
        await push("feature");
        return errors;
    """)
    assert [(each["code"], "'feature'" in each["message"]) for each in errors] == [("invalid", True)] * 2
    assert spwn.git("branch", "--format=%(refname:short)", cwd=origin).split() == ["feature", "main"]
    assert sum("a push leaves out" in line for line in spwn.log()) == 1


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


@pytest.fixture
def colleague(spwn, origin):
    """Commits a file to `feature` on the remote, from another clone."""
    clone = spwn.scratch / "colleague"
    spwn.git("clone", "-q", str(origin), str(clone))
    spwn.git("switch", "-qc", "feature", cwd=clone)

    def commit(path, text="theirs\n"):
        spwn.git("fetch", "-q", cwd=clone)
        if spwn.git("branch", "-r", "--list", "origin/feature", cwd=clone):
            spwn.git("reset", "-q", "--hard", "origin/feature", cwd=clone)
        spwn.write(clone / path, text)
        spwn.git("add", "-A", cwd=clone)
        spwn.git("-c", "user.name=C", "-c", "user.email=c@example.com", "commit", "-qm", path, cwd=clone)
        spwn.git("push", "-q", "origin", "feature", cwd=clone)

    commit("first")
    return commit


PUSH = "return failure(() => session.push({ branch: 'feature' }))"


@pytest.mark.own_server
def test_a_confined_session_follows_a_pull_requests_branch_and_pushes_to_it(confining, origin, colleague):
    spwn = confining
    session = session_with(spwn, "touch fix", base="origin/feature", fetch=True)
    colleague(".github/workflows/ci.yml")
    theirs = spwn.git("rev-parse", "feature", cwd=origin)
    assert on(spwn, PUSH)["code"] == "conflict" and spwn.git("rev-parse", "feature", cwd=origin) == theirs
    synced = on(spwn, "return session.sync({ remote: 'origin' })")
    assert synced["summary"] == "Merged 1 commit from origin/feature."
    assert on(spwn, "return session.mergeStatus()")["changedFiles"] == ["fix"]
    pushed = on(spwn, PUSH)["unexpected"]
    assert pushed == {"remote": "origin", "branch": "feature", "commit": spwn.git("rev-parse", "feature", cwd=origin)}
    assert pushed["commit"] == spwn.git("rev-parse", session["branch"]) and not spwn.git("branch", "--list", "feature")


def test_no_push_moves_a_default_branch_or_one_of_the_repositorys_own(spwn, origin):
    spwn.git("branch", "trunk", "main", cwd=origin)
    spwn.git("symbolic-ref", "HEAD", "refs/heads/trunk", cwd=origin)
    spwn.git("branch", "local")
    session, before = session_with(spwn, "touch a"), spwn.git("for-each-ref", cwd=origin)
    asked = [{"branch": name} for name in ("main", "MAIN", "trunk", "HEAD", "refs/heads/main", "a:main", "")]
    asked.append({"remote": ".", "branch": "local"})
    errors = on(spwn, f"return spwn.map({json.dumps(asked)}, (options) => failure(() => session.push(options)))")
    assert [error["code"] for error in errors] == ["denied"] * 3 + ["invalid"] * 5
    assert "default branch" in spwn("session", "push", session["id"], "--branch", "main", code=2).stderr
    assert spwn.git("for-each-ref", cwd=origin) == before and spwn.git("diff", "main", "local") == ""


def test_a_push_to_anothers_branch_needs_the_checks_and_consent_of_a_landing(spwn, origin, colleague):
    spwn.write(".spwn/hooks/session-integrate.sh", "! ls broken")
    session = session_with(spwn, "touch broken .envrc", base="origin/feature", fetch=True, branch="fixes")
    assert on(spwn, PUSH)["files"] == [".envrc"]
    spwn("session", "ready", "fixes")
    failed = on(spwn, PUSH)
    assert failed["code"] == "verify" and "broken" in failed["message"]
    assert "fixes" in spwn("session", "push", "fixes").stdout  # its own branch is only an offer
    on(spwn, "await session.prompt('run `touch .mcp.json`'); await session.push()")
    on(spwn, "await session.prompt('run `rm broken .mcp.json`')")
    assert on(spwn, PUSH)["unexpected"]["commit"] == spwn.git("rev-parse", session["branch"])


@pytest.mark.own_server
def test_work_that_was_taken_off_a_remotes_branch_is_pushed_again_only_by_a_person(spwn, origin, colleague):
    session = session_with(spwn, "echo unwanted > fix", base="origin/feature", fetch=True)
    commit = on(spwn, PUSH)["unexpected"]["commit"]
    spwn.git("branch", "-f", "feature", "feature~", cwd=origin)
    refused = on(spwn, PUSH)
    assert (refused["code"], refused["files"]) == ("denied", ["fix"])
    assert spwn.json("session", "push", session["id"], "--branch", "feature")["commit"] == commit
    spwn("session", "delete", session["id"])
    assert spwn.json("session", "restore", session["id"])["baseBranch"] == "feature"
