"""A scratch repository, used through the real `spwn` command."""

import contextlib
import copy
import json
import os
import resource
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
NODE_PROGRAMS = ROOT / "tests" / "node" / "node_modules" / ".bin"
PATH_WITH_SPWN = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

# For workflows' bodies: what a call fails with, as a value.
FAILURE = """const failure = async (call) => {
  try { return { unexpected: (await call()) ?? null }; } catch (e) { return { ...e, message: e.message }; }
};"""


def wait_until(condition, seconds=30):
    """Looks less often as the wait goes on, since a look may start a process, which slows whatever is awaited."""
    started = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, "the condition never came true"
        time.sleep(min(0.02 + waited / 10, 0.25))
    return result


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def let_children_be_interrupted():
    """A shell starts a background job with SIGINT ignored, as `nohup` does with SIGHUP, and every child inherits that.

    A handler is not inherited, so one that does nothing gives children the default and leaves this process as it was.
    """
    for each in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(each) == signal.SIG_IGN:
            signal.signal(each, lambda *_: None)


class ScratchProject:
    def __init__(self, scratch, programs, compiler_cache):
        let_children_be_interrupted()
        self.scratch = scratch.resolve()
        self.dir = self.scratch / "my répo"
        self.env = {
            "PATH": str(programs),
            "HOME": str(self.scratch / "user"),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "SPWN_HOME": str(self.create_home(compiler_cache)),
            "SPWN_AGENT": "simulated",
            "SPWN_SIMULATED_SCRIPT": str(Path(__file__).with_name("simulated.toml")),
        }
        for folder in (self.dir, self.scratch / "user"):
            folder.mkdir()
        self.create_repository()

    def create_home(self, compiler_cache):
        self.home = self.scratch / "spwn home"
        self.home.mkdir()
        (self.home / "cache").symlink_to(compiler_cache)
        return self.home

    def create_repository(self):
        self.git("init", "-q", "-b", "main")
        self.git("config", "user.name", "Test")
        self.git("config", "user.email", "test@example.com")
        self.write(".git/info/exclude", ".spwn/\n")
        self.commit({"README.md": "hello\n"})

    def close(self):
        self("shutdown")
        self.require_no_traceback()

    def require_no_traceback(self):
        log = self.home / "server.log"
        assert "Traceback" not in (log.read_text() if log.exists() else ""), log.read_text()

    def __call__(self, *arguments, code=0, cwd=None, env=None, input=""):
        """Runs `spwn`, and checks its exit code unless `code` is None."""
        done = subprocess.run(
            self.command(arguments),
            cwd=cwd or self.dir,
            env={**self.env, **(env or {})},
            input=input,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert code in (None, done.returncode), f"exit code {done.returncode}\n{done.stdout}\n{done.stderr}"
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def command(self, arguments):
        return ["spwn", *arguments]

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def popen(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        return subprocess.Popen(self.command(arguments), cwd=self.dir, env=self.env, encoding="utf-8", **pipes)

    def git(self, *arguments, cwd=None):
        command = ["git", "-c", "core.quotePath=false", *arguments]
        return subprocess.check_output(command, cwd=cwd or self.dir, env=self.env, encoding="utf-8").strip()

    def write(self, path, content, *, executable=False):
        file = self.dir / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        if executable:
            file.chmod(0o755)
        return file

    def commit(self, files, message="A commit"):
        for path, content in files.items():
            self.write(path, content)
        self.git("add", "--", *files)
        self.git("commit", "-q", "-m", message)
        return self.git("rev-parse", "HEAD")

    def configure(self, **settings):
        (self.home / "config.toml").write_text("".join(f"{key} = {json.dumps(v)}\n" for key, v in settings.items()))

    def workflow(self, file, source):
        return self.write(f".spwn/workflows/{file}", source)

    def main(self, body, *, name="w", meta=None):
        """Writes a workflow whose `main` has this body."""
        header = f"export const meta = {json.dumps(meta or {})};\n{FAILURE}\n"
        self.workflow(f"{name}.js", f"{header}export default async function (spwn, inputs) {{\n{body}\n}}")

    def result(self, body, *, name="w", meta=None, **options):
        """What a `main` with this body returns."""
        self.main(body, name=name, meta=meta)
        return self.json("run", name, "--allow", **options)["result"]

    def start(self, body, *, name="w", meta=None, until=None):
        """Starts a `main` with this body, and waits for a line of its log."""
        self.main(body, name=name, meta=meta)
        run = self.json("run", name, "--allow", "--detach")
        if until:
            self.wait_for_log(name, until)
        return run

    def log(self, run="w"):
        return [line["msg"] for line in self.json("logs", run)]

    def wait_for_log(self, run, text, times=1):
        wait_until(lambda: sum(text in line for line in self.log(run)) >= times)

    def wait_for_end(self, run="w"):
        self("logs", run, "-f")
        return self.json("runs", run)[0]

    def pid_from(self, name):
        """Waits for a command to write its pid into a file in the scratch folder."""
        file = self.scratch / name
        return int(wait_until(lambda: file.exists() and file.read_text().strip()))

    def server(self):
        return psutil.Process(self.json("status")["pid"])

    def descendants(self):
        return self.server().children(recursive=True)

    @contextlib.contextmanager
    def full_disk(self, room=64 << 10):
        """The server can write to no file beyond its first `room` bytes, and the store's journal is longer than that."""
        server = self.server()
        server.rlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        try:
            yield
        finally:
            server.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))

    def kill_server(self):
        pid = self.json("status")["pid"]
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not alive(pid))

    def branches(self):
        return self.git("branch", "--list", "spwn/*", "--format=%(refname:short)").split()

    def worktrees(self):
        return list(self.home.glob("worktrees/*/*"))

    def add_to_path(self, *programs):
        folder = self.scratch / "bin"
        folder.mkdir(exist_ok=True)
        for program in programs:
            (folder / Path(program).name).symlink_to(program)
        self.env["PATH"] = f"{folder}:{self.env['PATH']}"

    def add_program(self, name, script):
        self.add_to_path(self.write(self.scratch / "programs" / name, f"#!/bin/sh\n{script}\n", executable=True))

    def neighbour(self, name, *, allowed=True):
        """Another repository beside this one, with the same server."""
        other = copy.copy(self)
        other.dir = self.scratch / name
        other.dir.mkdir()
        other.create_repository()
        if allowed:
            other("allow")
        return other
