"""`make demo`: three simulated sessions, one real conflict, and the merge queue landing all three.

It all happens in a scratch repository, with a scratch SPWN_HOME.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SPWN = (sys.executable, "-m", "spwn")


class Demo:
    def __init__(self, scratch: str) -> None:
        self.project = Path(shutil.copytree(Path(__file__).with_name("project"), Path(scratch, "greeter")))
        self.env = {
            **{name: os.environ[name] for name in ("TERM", "LANG", "NO_COLOR") if name in os.environ},
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": scratch,
            "GIT_PAGER": "cat",
            "SPWN_HOME": str(Path(scratch, "home")),
            "SPWN_AGENT": "simulated",
        }

    def start(self, *command: str) -> subprocess.Popen[bytes]:
        print(f"\n$ {' '.join(command)}", flush=True)
        argv = [*SPWN, *command[1:]] if command[0] == "spwn" else command
        return subprocess.Popen(argv, cwd=self.project, env=self.env)

    def show(self, *command: str) -> None:
        if self.start(*command).wait() != 0:
            sys.exit("The demo failed.")

    def quietly(self, *command: str) -> str:
        return subprocess.check_output(command, cwd=self.project, env=self.env, text=True)

    def play(self) -> None:
        self.quietly("git", "init", "-q", "-b", "main")
        self.quietly("git", "config", "user.name", "spwn demo")
        self.quietly("git", "config", "user.email", "demo@localhost")
        self.quietly(*SPWN, "new", "merge-queue", "--example", "merge-queue")
        self.quietly("git", "add", ".")
        self.quietly("git", "commit", "-q", "-m", "Start the greeter")

        self.show("spwn", "run", "features", "--allow")
        self.show("spwn", "run", "merge-queue", "--detach")
        following = self.start("spwn", "logs", "merge-queue", "-f")
        give_up = time.monotonic() + 60
        while self.quietly(*SPWN, "logs", "merge-queue").count("Landed") < 3:
            if time.monotonic() > give_up:
                sys.exit("The queue did not land all three sessions.")
            time.sleep(0.2)
        self.quietly(*SPWN, "stop", "merge-queue")
        following.wait()
        self.show("git", "log", "--graph", "--oneline", "main")
        self.show("cat", "greet.py")


if __name__ == "__main__":
    print("The agent in this demo is simulated: it follows a script, and needs no model and no key.")
    print("The workflows, the worktrees, the conflict and the merges are real.")
    with tempfile.TemporaryDirectory(prefix="spwn-demo-") as folder:
        demo = Demo(folder)
        try:
            demo.play()
        finally:
            demo.quietly(*SPWN, "shutdown")
