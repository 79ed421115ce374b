"""Sessions on a repository of 5,000 files, beside the same work done by hand."""

import itertools
import json
import subprocess
import time
from pathlib import Path

from benchmarks.harness import GIT_SETTINGS, git_by_hand, milliseconds, report, report_settings, side_by_side
from tests.support.mock_model import MockModel
from tests.support.project import ScratchProject, wait_until
from tests.support.real_agents import Claude

FILES = 5000


def fill(spwn: ScratchProject, files: int = FILES) -> None:
    for n in range(files):
        spwn.write(f"src/{n % 100}/{n}.txt", f"line {n}\n" * 100)
    spwn.git("add", ".")
    spwn.git("commit", "-q", "-m", "Many files")


def create_by_hand(spwn: ScratchProject, folder: Path) -> float:
    """Times a new worktree and an open conversation, with no spwn. As in spwn, the agent starts during the checkout."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}

    def send(method: str, **params: object) -> None:
        print(
            json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}),
            file=agent.stdin,
            flush=True,
        )

    def wait_for(method: str) -> None:
        next(line for line in agent.stdout if json.loads(line).get("id") == method)

    started = time.perf_counter()
    git_by_hand(spwn, "worktree", "add", "-q", "--no-checkout", folder)
    with subprocess.Popen([Claude.program], cwd=folder, env=spwn.env, text=True, **pipes) as agent:
        send("initialize", protocolVersion=1)
        git_by_hand(spwn, "reset", "-q", "--hard", cwd=folder)
        wait_for("initialize")
        send("session/new", cwd=str(folder), mcpServers=[])
        wait_for("session/new")
        took = (time.perf_counter() - started) * 1000
        agent.terminate()
    return took


def create(spwn: ScratchProject) -> None:
    fill(spwn)
    folders = (spwn.scratch / f"by-hand-{n}" for n in itertools.count())
    report_settings("git by hand", GIT_SETTINGS)
    with MockModel() as model:
        Claude(spwn, model)
        spwn.configure(agent_idle_seconds=0)
        body = "const at = performance.now(); await spwn.sessions.create(); return performance.now() - at;"
        ours, theirs = side_by_side(7, lambda: spwn.result(body), lambda: create_by_hand(spwn, next(folders)))
        report(
            "sessions.create, Claude Code",
            ours,
            "ms",
            theirs * 1.25,
            f"worktree add and its start, overlapped: {theirs:.0f} ms",
        )
        body = "return (await Promise.all(Array.from({ length: 20 }, () => spwn.sessions.create()))).length"
        report("20 sessions created at once, all started", milliseconds(lambda: spwn.result(body)), "ms")


def end_of_turn(spwn: ScratchProject) -> None:
    """The agent's last act is to write the time into a file, and its last word follows at once."""
    fill(spwn)
    body = """
        const session = await spwn.sessions.ensure({ key: KEY });
        await session.prompt("run `date +%s%3N > stamp`");
        const ended = Date.now();
        return ended - (await session.exec("cat", ["stamp"])).stdout;
    """
    numbers = itertools.count()

    def by_hand(name: str) -> float:
        folder = spwn.scratch / name
        if not folder.exists():
            git_by_hand(spwn, "worktree", "add", "-q", folder)
        (folder / "stamp").write_text(str(next(numbers)))
        return milliseconds(
            lambda: (git_by_hand(spwn, "add", "-A", cwd=folder), git_by_hand(spwn, "commit", "-qm", "Turn", cwd=folder))
        )

    for which, name in (("first", lambda: f"new-{next(numbers)}"), ("later", lambda: "same")):
        ours, theirs = side_by_side(
            15, lambda name=name: spwn.result(body.replace("KEY", repr(name()))), lambda name=name: by_hand(name())
        )
        report(
            f"last word to waitForTurn, a session's {which} turn",
            ours,
            "ms",
            theirs * 1.25,
            f"add and commit {theirs:.0f} ms",
        )


def idle_sessions(spwn: ScratchProject) -> None:
    body = "await spwn.map([...Array(200).keys()], async () => (await spwn.sessions.create()).prompt('write a 1'))"
    spwn.result(body)
    report("200 idle sessions: processes, at once", len(spwn.descendants()), "")
    wait_until(lambda: not spwn.descendants(), seconds=70)
    report("200 idle sessions: processes, after a minute", len(spwn.descendants()), "", 0)


MEASURES = [create, end_of_turn, idle_sessions]
