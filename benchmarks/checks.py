"""Packets, contracts over large trees, and workflow tests."""

import shlex
import statistics
import subprocess
from functools import partial

import spwn as client_module
from benchmarks.harness import GIT_SETTINGS, milliseconds, report, report_settings, side_by_side, with_git_settings
from tests.support.project import ScratchProject

PROMPTS = 200
FILES = 50_000

# What the runner asks of git for each prompt.
GIT_ALONE = """
for n in $(seq {count}); do
  git status --porcelain=v2 -z --branch --untracked-files=all; echo $n > by-hand-$n.txt
  git status --porcelain=v2 -z --branch --untracked-files=all
  git update-index --add by-hand-$n.txt; git commit -qm $n; git rev-parse HEAD
done
"""

POLLER = """
    export default async function (spwn, { everyMs }) {
      while (!spwn.stopping) {
        await spwn.github.rest("GET", "/repos/o/r/releases/latest");
        await spwn.sleep(everyMs);
      }
    }
    export const meta = { keepAlive: true, inputs: { everyMs: { type: "number" } } };
"""


def packet(spwn: ScratchProject) -> None:
    folder = spwn.scratch / "packet"
    spwn.write(
        folder / "prompt_runner_packet.md", f"---\nprovider: simulated\nrepos: {{app: {{path: '{spwn.dir}'}}}}\n---\n"
    )
    for n in range(1, PROMPTS + 1):
        matter = f"verify: {{contains: {{path: {n}.txt, text: done}}}}\nsimulate: {{attempts: [writes: [{{path: {n}.txt, text: done}}]]}}"
        spwn.write(folder / f"prompts/{n:03}_step.prompt.md", f"---\n{matter}\n---\n# Step {n}\n")
    events: list[client_module.PacketEvent] = []
    assert (
        client_module.Client(spwn.dir, home=spwn.home).run_packet(folder, on_event=events.append).status == "finished"
    )
    ends = [event.at for event in events if event.type == "prompt_completed"]
    script = ["sh", "-c", GIT_ALONE.format(count=PROMPTS)]
    git = (
        milliseconds(
            lambda: subprocess.run(
                script, cwd=spwn.dir, env=with_git_settings(spwn.env), check=True, capture_output=True
            )
        )
        / PROMPTS
    )
    whole, first, last = (ends[-1] - ends[0]) / (PROMPTS - 1), (ends[50] - ends[0]) / 50, (ends[-1] - ends[-51]) / 50
    report_settings("git by hand", GIT_SETTINGS)
    report(
        f"a prompt of {PROMPTS}: the runner's own time", whole - git, "ms", 2 * git, f"its git commands: {git:.1f} ms"
    )
    report("a prompt, in all: the last 50", last, "ms", beside=f"the first 50: {first:.1f} ms")


def trees(spwn: ScratchProject) -> None:
    for n in range(FILES):
        spwn.write(f"src/{n // 100}/{n}.py", f"def function_{n}(argument):\n    return argument + {n}\n" * 10)
    # Each contract is beside the command that does the same job.
    contracts = {
        "source_absent": (
            "{ source_absent: { path: 'src', patterns: ['TODO|FIXME', 'print\\\\('] } }",
            ["grep", "-rE", r"TODO|FIXME|print\(", "src"],
        ),
        "glob": ("{ glob: { path: 'src/**/*.py' } }", ["find", "src", "-name", "*.py"]),
        "glob, non_empty": (
            "{ glob: { path: 'src/**/*.py', non_empty: true } }",
            ["find", "src", "-name", "*.py", "-empty"],
        ),
    }

    def by_hand(command: list[str]) -> float:
        env = {**spwn.env, "LC_ALL": "C"}
        return milliseconds(lambda: subprocess.run(command, cwd=spwn.dir, env=env, stdout=subprocess.DEVNULL))

    for name, (contract, command) in contracts.items():
        body = f"const at = performance.now(), {{ ok }} = await spwn.verify({contract}); return ok && performance.now() - at;"
        ours, theirs = side_by_side(5, partial(spwn.result, body), partial(by_hand, command))
        report(
            f"{name} over {FILES:,} files", ours, "ms", 3 * theirs, f"LC_ALL=C {shlex.join(command)}: {theirs:.0f} ms"
        )


def workflow_tests(spwn: ScratchProject) -> None:
    spwn("new", "hello")
    spwn.workflow("poller.js", POLLER)
    week = """t.github("GET /repos/o/r/releases/latest", {{}}); await t.start("poller", {{ everyMs: {} }}); await t.advance({{ weeks: 1 }});"""
    bodies = {
        "a session and a turn": 't.agent({ say: "Hi", writes: { a: "a" } }); await t.run("hello");',
        "a week of polling each hour": week.format(3_600_000),
    }
    tests = [
        f'for (let n = 0; n < 20; n++) test("{name}", async (t) => {{ {body} }});' for name, body in bodies.items()
    ]
    tests.append(f'test("a week of polling each minute", async (t) => {{ {week.format(60_000)} }});')
    spwn.write(".spwn/tests/timed.test.js", "\n".join(['import { test } from "spwn:test";', *tests]))
    results = spwn.json("test", "--allow", "timed")["tests"]
    for name in dict.fromkeys(result["name"] for result in results):
        report(
            f"a workflow test: {name}",
            statistics.median(each["ms"] for each in results if each["name"] == name),
            "ms",
            100,
        )
    spwn("test", "hello")
    report("spwn test, whole, with the starter's one test", milliseconds(lambda: spwn("test", "hello")), "ms")


MEASURES = [packet, trees, workflow_tests]
