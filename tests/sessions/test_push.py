"""Pushing a session's branch."""

import base64
import json
import os
import shutil

import pytest

from tests.support.loopback import Loopback, Reply
from tests.support.project import ROOT
from tests.support.sessions import on, session_with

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
