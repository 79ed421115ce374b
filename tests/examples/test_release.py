"""The `release` example, and the Python program that drives it."""

import runpy
import subprocess
import sys

import pytest

from spwn.testing import FakeClient
from tests.support.client import code_of
from tests.support.loopback import Reply
from tests.support.project import ROOT, wait_until

PROGRAM = ROOT / "examples" / "programs" / "release.py"


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_the_release_program_takes_the_release_workflow_through_its_approval(spwn, github, answer):
    spwn("new", "release", "--example", "release")
    spwn("allow")
    made = []
    github.routes["GET /repos/o/r/releases"] = github.paged(made)
    github.routes["POST /repos/o/r/releases"] = lambda request: (
        made.append(request.json) or Reply(201, {"html_url": "the-url"})
    )
    asked_about = spwn.git("rev-parse", "HEAD")
    spwn("run", "release", "--id", "v1", "-i", "repo=o/r", "-i", "version=v1", "--detach")
    wait_until(lambda: spwn.json("inbox"))
    spwn("shutdown")
    spwn.commit({"later": ""})

    command = [sys.executable, PROGRAM, "o/r", "v1"]
    said = subprocess.check_output(command, cwd=spwn.dir, env=spwn.env, input=answer, text=True)

    assert said.startswith("Publish v1 at") and said.endswith(
        "the-url\n" if answer == "yes" else "Not published: declined\n"
    )
    assert [release["target_commitish"] for release in made] == [asked_about] * (answer == "yes")


def test_the_release_program_can_be_tested_with_the_fake():
    fake = FakeClient()
    item = fake.ask("release/v1", "Publish?", ["yes", "no"])
    fake.end("release/v1", {"published": True, "url": "the-url"})
    assert runpy.run_path(PROGRAM)["release"](fake, "o/r", "v1", lambda _: "yes") == "the-url"
    assert fake.answers == {item.id: "yes"} and fake.inbox() == [] and code_of(fake.reply, item, "no") == "answered"
