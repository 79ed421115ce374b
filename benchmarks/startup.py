"""An empty script, from the shell's point of view, beside zx and tsx."""

import subprocess

from benchmarks.harness import milliseconds, report, side_by_side
from tests.support.project import NODE_PROGRAMS, ScratchProject


def empty_script(spwn: ScratchProject) -> None:
    spwn.workflow("empty.ts", "export default function main(): void {}")
    spwn.write("empty.ts", "export {};")
    spwn.write("empty.mjs", "")

    def timed(*command: object) -> float:
        argv = list(map(str, command))
        return milliseconds(lambda: subprocess.run(argv, cwd=spwn.dir, env=spwn.env, check=True))

    def with_no_server() -> float:
        spwn("shutdown")
        return timed("spwn", "run", "empty")

    first = timed("spwn", "run", "empty", "--allow")
    warm, zx, node = side_by_side(
        30,
        lambda: timed("spwn", "run", "empty"),
        lambda: timed(NODE_PROGRAMS / "zx", "empty.mjs"),
        lambda: timed("node", "empty.mjs"),
    )
    cold, tsx = side_by_side(15, with_no_server, lambda: timed(NODE_PROGRAMS / "tsx", "empty.ts"))
    report("spwn run, server up", warm, "ms", zx / 2, f"zx {zx:.0f} ms, node {node:.0f} ms")
    report("spwn run, no server up", cold, "ms", tsx * 1.25, f"tsx {tsx:.0f} ms")
    report("spwn run, the first ever: no store, nothing compiled", first, "ms")


MEASURES = [empty_script]
