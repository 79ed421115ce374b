"""`make demo`: runs a workflow on the simulated agent, in a scratch repository and a scratch SPWN_HOME."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def main() -> int:
    print("The agent in this demo is simulated: it follows a script, and needs no model and no key.")
    print("Everything else is real: the workflows, the worktrees and the commits.\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="spwn-demo-") as scratch:
        project = Path(shutil.copytree(Path(__file__).with_name("project"), Path(scratch, "greeter")))
        env = {
            **{name: os.environ[name] for name in ("PATH", "TERM", "LANG", "NO_COLOR") if name in os.environ},
            "HOME": scratch,
            "SPWN_HOME": str(Path(scratch, "home")),
            "SPWN_AGENT": "simulated",
        }

        def run(*command: str) -> None:
            subprocess.run(command, cwd=project, env=env, check=True)

        def spwn(*arguments: str) -> None:
            print(f"$ spwn {' '.join(arguments)}", flush=True)
            run(sys.executable, "-m", "spwn", *arguments)
            print(flush=True)

        run("git", "init", "-q", "-b", "main")
        run("git", "config", "user.name", "spwn demo")
        run("git", "config", "user.email", "demo@localhost")
        run("git", "add", ".")
        run("git", "commit", "-q", "-m", "Start the greeter")
        try:
            spwn("run", "demo", "--allow")
            spwn("sessions")
        except subprocess.CalledProcessError as failed:
            return failed.returncode
        finally:
            spwn("shutdown")
    return 0


if __name__ == "__main__":
    sys.exit(main())
