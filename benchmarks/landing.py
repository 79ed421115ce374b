"""The merge queue's own time beside a shell loop, and polling GitHub."""

import subprocess
from functools import partial

from benchmarks.harness import (
    GIT_SETTINGS,
    milliseconds,
    report,
    report_settings,
    scratch_project,
    side_by_side,
    with_git_settings,
)
from benchmarks.sessions import FILES, fill
from tests.support.mock_github import MockGitHub
from tests.support.project import ScratchProject

FEWEST_COMMANDS = """
for worktree in "$SPWN_HOME"/worktrees/*/*; do
  git -C "$worktree" merge -q --no-edit main
  git worktree add -q --detach ../trial "spwn/${worktree##*/}"
  (cd ../trial && sh "$OLDPWD/.spwn/hooks/session-integrate.sh"); git worktree remove --force ../trial
  git merge -q --ff-only "spwn/${worktree##*/}"
done
"""


def make_sessions(spwn: ScratchProject, count: int) -> None:
    spwn.result(
        f"await spwn.map([...Array({count}).keys()], () => spwn.agents.run(`write ${{crypto.randomUUID()}} 1`))"
    )


def land_twenty(files: int, shell_loop: str | None) -> float:
    with scratch_project() as spwn:
        if files:
            fill(spwn, files)
        spwn.write(".spwn/hooks/session-integrate.sh", "true")
        spwn("new", "queue", "--example", "merge-queue")
        make_sessions(spwn, 20)
        spwn("list")
        if shell_loop:
            env = with_git_settings(spwn.env)
            return milliseconds(lambda: subprocess.run(["sh", "-ec", shell_loop], cwd=spwn.dir, env=env, check=True))

        def follow() -> None:
            with spwn.popen("run", "queue") as queue:
                landings = (line for line in queue.stderr if "Landed" in line)
                for _ in range(20):
                    next(landings)
                queue.kill()

        return milliseconds(follow)


def queue(_: ScratchProject) -> None:
    report_settings("git in a shell", GIT_SETTINGS)
    for files, rounds in ((0, 3), (FILES, 1)):
        ours, singly = side_by_side(rounds, *(partial(land_twenty, files, loop) for loop in (None, FEWEST_COMMANDS)))
        beside = f"a shell loop, one at a time and with no checks of its own: {singly:,.0f} ms"
        report(f"the queue lands 20 sessions, {files + 1:,} files", ours, "ms", singly * 2, beside)


def polling(spwn: ScratchProject) -> None:
    with MockGitHub() as github:
        github.routes["GET /issues"] = github.paged(list(range(20)))
        body = "for (let n = 0; n <= 1000; n++) await spwn.github.rest('GET', '/issues');"
        spwn.result(body, env={"GITHUB_API_URL": github.url, "GITHUB_TOKEN": github.token})
    report("1,000 more polls of an unchanged resource: charged", github.charged - 1, "", 0)


MEASURES = [queue, polling]
