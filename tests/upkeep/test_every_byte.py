"""Whatever is done in a worktree, it is the same after `gc` and a use, and after a backup and a restore."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

from tests.support.upkeep import files_in, request

TRACKED = ["README.md", "a", "src/b", "src/deep/c", "link"]
NAMES = [*TRACKED, "src", "new", "é ü/名前", "-dash", "line\nbreak", os.fsdecode(b"latin-\xe9"), "a/inside"]
IGNORED = ["x.log", "out/y", "out/deep/z", "src/w.log"]


class Hand:
    """Does random things in a worktree, as an agent or a person might."""

    def __init__(self, spwn, folder, seed):
        self.spwn, self.folder, self.random = spwn, folder, random.Random(seed)

    def git(self, *arguments, cwd=""):
        command = ["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *arguments]
        return subprocess.run(command, cwd=self.folder / cwd, env=self.spwn.env, capture_output=True).stdout

    def clear(self, name):
        path = self.folder / name
        for above in (self.folder / each for each in reversed(Path(name).parents[:-1])):
            if above.is_symlink() or above.is_file():
                above.unlink()
        shutil.rmtree(path, ignore_errors=True)
        path.unlink(missing_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write(self, names=NAMES):
        path = self.clear(self.random.choice(names))
        path.write_bytes(self.random.randbytes(self.random.choice([0, 5, 300_000])))
        path.chmod(self.random.choice([0o644, 0o755]))

    def ignore(self):
        self.write([*IGNORED, ".env"])

    def link(self):
        self.clear(self.random.choice(NAMES + IGNORED)).symlink_to(self.random.choice(["nowhere/", "/usr", "../a"]))

    def delete(self):
        self.clear(self.random.choice(NAMES))

    def stage(self):
        self.git("add", "-A", "--", ".", ":!inner", ":!sub", ":!.env")

    def commit(self):
        self.stage()
        self.git("commit", "-qm", "Work")

    def nest(self):
        self.git("init", "-q", "inner")
        self.write(["inner/file"])
        self.git("add", ".", cwd="inner")
        self.git("commit", "-qm", "Inner", cwd="inner")

    def work_in_the_submodule(self):
        self.random.choice([self.clear, lambda name: self.write([name])])("sub/README.md")

    def overlook(self):
        self.git("update-index", self.random.choice(["--skip-worktree", "--assume-unchanged"]), "settings")
        self.write(["settings"])

    def act(self, times):
        acts = [self.write] * 3 + [self.ignore, self.link, self.delete, self.stage] * 2
        for act in self.random.choices(
            [*acts, self.commit, self.nest, self.work_in_the_submodule, self.overlook], k=times
        ):
            act()

    def state(self):
        said = (self.git(*each.split()) for each in ("rev-parse HEAD", "ls-files --stage -v", "status -s -uall"))
        files = {(name, hash(content)) for name, content in files_in(self.folder, but=["sub/.git"]).items()}
        return files | {line for each in said for line in each.splitlines()}


def differences(hands, before):
    return [each for hand, state in zip(hands, before, strict=True) for each in hand.state() ^ state]


def test_gc_and_a_restore_give_back_every_byte(spwn, origin, new_home):
    sessions = 6
    spwn.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(origin), "sub")
    spwn.commit({".gitignore": "*.log\n/out\n", "settings": "", **dict.fromkeys(TRACKED, "tracked\n")})
    made = spwn.result(f"return Promise.all({json.dumps([{}] * sessions)}.map((each) => spwn.sessions.create(each)));")
    seed = int(os.environ.get("SPWN_TEST_SEED", "1"))
    hands = [Hand(spwn, Path(each["cwd"]), f"{seed} {n}") for n, each in enumerate(made)]
    for hand in hands:
        hand.act(14)
        hand.commit()
    before = [hand.state() for hand in hands]

    assert spwn.json("gc")["notes"] == spwn.worktrees() == []
    for session in made[1:]:  # the first is backed up while it is shelved
        request(spwn, "PUT", f"/sessions/{session['id']}/folder")
    assert differences(hands[1:], before[1:]) == []

    for hand in hands[1:]:
        hand.act(14)
    before[1:] = [hand.state() for hand in hands[1:]]
    file = spwn.scratch / "backup"
    assert spwn.json("backup", str(file))["notes"] == []
    assert differences(hands[1:], before[1:]) == []

    new = new_home(clone_of=spwn.dir)
    new.git("-c", "protocol.file.allow=always", "submodule", "-q", "update", "--init")
    new("restore", str(file), "--project", f"{spwn.dir}={new.dir}")
    folders = [request(new, "PUT", f"/sessions/{session['id']}/folder")["cwd"] for session in made]
    assert all(Path(folder).is_relative_to(new.home) for folder in folders)
    assert differences([Hand(new, Path(folder), 0) for folder in folders], before) == []
    new.git("fsck", "--no-dangling")
