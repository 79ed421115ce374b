"""A person's machine in a scratch folder, and real bubblewrap to look at it from inside."""

import shutil
import subprocess
import textwrap

from spwn.confinement.system import ids_inside
from spwn.confinement.variables import is_inherited
from spwn.confinement.view import view_for

BWRAP = shutil.which("bwrap")
CANARY = "canary-7f3a9c"


class Machine:
    def __init__(self, scratch):
        self.scratch = scratch.resolve()
        self.user = self.scratch / "the user"
        self.project = self.user / "project"
        self.spwn_home = self.user / ".spwn"
        self.home, self.settings, self.worktree = (self.spwn_home / name for name in ("home", "settings", "worktree"))
        for folder in (self.project, self.home, self.settings, self.worktree):
            folder.mkdir(parents=True)
        self.variables = {"HOME": str(self.user), "PATH": "/usr/bin:/bin"}
        self.programs, self.read, self.hidden = [], [], [self.spwn_home]
        self.plant(".ssh/id_rsa", "project/.env", ".spwn/secrets")

    def write(self, path, text, mode=0o644):
        path = self.user / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        path.chmod(mode)
        return path

    def script(self, path, body):
        return self.write(path, f"#!/bin/sh\n{body}\n", 0o755)

    def link(self, path, target):
        path = self.user / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(target)
        return path

    def plant(self, *paths):
        for path in paths:
            self.write(path, CANARY)

    def add_to_path(self, *folders):
        self.variables["PATH"] = ":".join([*(str(self.user / folder) for folder in folders), self.variables["PATH"]])

    def view(self):
        places = {name: getattr(self, name) for name in ("project", "home", "settings", "programs", "read", "hidden")}
        return view_for(self.variables, **places)

    def run(self, script, *, check=True, more=()):
        view, (user, group) = self.view(), ids_inside()
        command = [
            *f"bwrap --unshare-all --unshare-user --uid {user} --gid {group} --cap-drop ALL --die-with-parent".split(),
            *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
            *(argument for mount in view.mounts for argument in mount),
            *("--bind", self.home, self.home, "--bind", self.worktree, self.worktree),
            *("--ro-bind", self.settings, self.settings, *more, "--remount-ro", "/", "--chdir", self.worktree),
            *("/bin/sh", "-ec", script),
        ]
        inherited = {name: value for name, value in self.variables.items() if is_inherited(name, value)}
        variables = {**inherited, **view.variables, "HOME": str(self.home), "TMPDIR": "/tmp"}
        done = subprocess.run(command, executable=BWRAP, env=variables, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def canaries_seen(self):
        """The files that hold a canary inside, and `variables` if any of those does."""
        script = f"grep -rlsD skip {CANARY} '{self.scratch}' /etc /.[a-z]* || true; ! env | grep -q {CANARY} || echo variables"
        return self.run(script).splitlines()
