"""`file_sync` keeps two worktrees the same, through random changes at either end."""

import json
import os
import random
import shutil
import subprocess
import sys

import pytest

from spwn.cluster.file_sync.job import GIT, OVERWRITTEN, STATE, TREE
from tests.support.seeds import seeds

NAMES = ["a", "b/c", "b/d/e", "b", "é f\n", "ignored", "out/x", "-n"]
GIT_WORK = ["add -A", "commit -qam work", "reset -q --hard", "stash -q", "rm -rq --cached b", "checkout -qB other"]
_START = "import sys; from spwn.cluster.file_sync.main import main; main(*sys.argv[1:])"


class Ends:
    """As on a node, the copy has the project's objects through `alternates`."""

    def __init__(self, spwn):
        spwn.commit({"a": "a\n", "b/c": "c\n", ".gitignore": "ignored\nout\nnode_modules\n"})
        self.env, self.here, self.there = spwn.env, spwn.scratch / "here", spwn.scratch / "there"
        spwn.git("clone", "-q", "--shared", "-cuser.name=Test", "-cuser.email=test@example.com", ".", str(self.here))
        (self.there / ".git").mkdir(parents=True)

    def run(self, top, role, given, **more):
        job = {
            "name": "replica",
            "stateFile": f"{top}/.git/{STATE}/work",
            "roots": {TREE: str(top), GIT: f"{top}/.git"},
            "skipped": [f"{TREE}/.git", f"{GIT}/{STATE}"],
            "cacheNames": ["node_modules"],
            **more,
        }
        command = [sys.executable, "-c", _START, role, json.dumps(job)]
        return subprocess.run(command, input=given, env=self.env, capture_output=True)

    def carry(self, source, **more):
        target, more = self.there if source == self.here else self.here, {"isFetch": source == self.there, **more}
        sent = self.run(source, "send", b"delivered", **more)
        received = self.run(target, "receive", sent.stdout, **more)
        assert (sent.returncode, received.returncode) == (0, 0), sent.stderr + received.stderr
        return json.loads(received.stdout) | {"bytes": len(sent.stdout)}

    def git(self, top, words):
        return subprocess.run(["git", *words.split()], cwd=top, env=self.env, capture_output=True).stdout

    def state_of(self, top):
        paths = [each for each in top.rglob("*") if each.relative_to(top).parts[0] != ".git"]
        files = {
            str(each.relative_to(top)): each.readlink()
            if each.is_symlink()
            else each.is_dir() or (each.read_bytes(), os.access(each, os.X_OK))
            for each in paths
        }
        return files, [self.git(top, each) for each in ("status -sb", "ls-files --stage", "log --all --format=%H%d")]

    def change(self, top, chance):
        path, kind = (
            top / chance.choice(NAMES),
            chance.choice(["write", "write", "link", "remove", "mode", "git", "git"]),
        )
        if kind == "git":
            return self.git(top, chance.choice(GIT_WORK))
        if kind == "mode":
            return path.is_file() and not path.is_symlink() and path.chmod(path.stat().st_mode ^ 0o111)
        for each in reversed([path, *path.parents[: len(path.parents) - len(top.parents) - 1]]):
            if each.is_symlink() or (each.is_file() and (each != path or kind != "write")):
                each.unlink()
        if path.is_dir():
            shutil.rmtree(path)
        if kind != "remove":
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(chance.choice(["a", "nowhere"])) if kind == "link" else path.write_bytes(
                chance.randbytes(2)
            )
        return None


@pytest.fixture
def ends(spwn):
    return Ends(spwn)


@pytest.mark.parametrize("seed", seeds(4, quick=2))
def test_both_ends_have_the_same_files_index_and_commits(ends, seed):
    chance = random.Random(seed)
    for number in range(10):
        source = chance.choice([ends.here, ends.there]) if number else ends.here
        for _ in range(chance.randint(1, 6)):
            ends.change(source, chance)
        expected = ends.state_of(source)
        assert ends.carry(source, isFirst=not number)["overwritten"] == []
        assert ends.state_of(ends.here) == ends.state_of(ends.there) == expected


def test_only_changes_travel_and_dependencies_stay(ends):
    (ends.here / "large").write_bytes(random.Random(0).randbytes(1 << 20))
    ends.carry(ends.here, isFirst=True)
    (ends.there / "node_modules").mkdir()
    (ends.there / "node_modules/large").write_bytes(bytes(1 << 20))
    (ends.there / "a").write_text("changed")

    said = ends.carry(ends.there)

    assert said["bytes"] < 1000 and said["leftBehind"] == ["tree/node_modules"]
    assert ends.carry(ends.here)["bytes"] < 1000 and (ends.there / "node_modules/large").exists()


def test_a_file_that_both_have_changed_is_kept_and_a_copy_that_is_cut_short_changes_nothing(ends):
    ends.carry(ends.here, isFirst=True)
    (ends.here / "a").write_text("here")
    for name in ("a", "b/c", "new"):
        (ends.there / name).write_text("there")
    before, sent = ends.state_of(ends.here), ends.run(ends.there, "send", b"", isFetch=True).stdout

    assert ends.run(ends.here, "receive", sent[:-5], isFetch=True).returncode == 1
    assert ends.state_of(ends.here) == before

    assert ends.carry(ends.there)["overwritten"] == ["a"]
    assert [(ends.here / each).read_text() for each in ("a", "new", f".git/{OVERWRITTEN}/a")] == [
        "there",
        "there",
        "here",
    ]
