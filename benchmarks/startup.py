"""An empty script, from the shell's point of view, beside zx and tsx.

Each peer is timed both by its usual command and by the fastest way found to start it, and targets use the faster,
except that of the first run, which is set against the `tsx` command.
"""

import subprocess

from benchmarks.harness import milliseconds, report, scratch_project, side_by_side
from tests.support.project import NODE_PROGRAMS, ScratchProject

PACKAGES = NODE_PROGRAMS.parent
ZX_COMMONJS = PACKAGES / "zx/build/cli.cjs"  # the `zx` command is an ES module that wraps this file
TSX_HOOK = PACKAGES / "tsx/dist/cjs/index.cjs"  # `tsx/cjs`, which needs no second process and no loader thread


def empty_script(spwn: ScratchProject) -> None:
    spwn.workflow("empty.ts", "export default function main(): void {}")
    spwn.write("empty.ts", "export {};")
    spwn.write("empty.mjs", "")
    spwn.write("empty.cjs", "")

    def timed(*command: object) -> float:
        argv = list(map(str, command))
        return milliseconds(lambda: subprocess.run(argv, cwd=spwn.dir, env=spwn.env, check=True))

    def with_no_server() -> float:
        spwn("shutdown")
        return timed("spwn", "run", "empty")

    spwn("run", "empty", "--allow")
    warm, zx, zx_commonjs, node = side_by_side(
        30,
        lambda: timed("spwn", "run", "empty"),
        lambda: timed(NODE_PROGRAMS / "zx", "empty.mjs"),
        lambda: timed("node", ZX_COMMONJS, "empty.mjs"),
        lambda: timed("node", "empty.cjs"),
    )
    cold, tsx, tsx_hook = side_by_side(
        15,
        with_no_server,
        lambda: timed(NODE_PROGRAMS / "tsx", "empty.ts"),
        lambda: timed("node", "--require", TSX_HOOK, "empty.ts"),
    )
    beside = f"zx {zx:.0f} ms, node zx/build/cli.cjs {zx_commonjs:.0f} ms, node empty.cjs {node:.0f} ms"
    report("spwn run, server up", warm, "ms", min(zx, zx_commonjs) / 2, beside)
    beside = f"tsx {tsx:.0f} ms, node --require tsx/cjs {tsx_hook:.0f} ms"
    report("spwn run, no server up", cold, "ms", min(tsx, tsx_hook) * 1.25, beside)


def first_run(_: ScratchProject) -> None:
    """Each round has a new SPWN_HOME, and for tsx a new temporary folder, which is where it keeps what it compiles."""

    def in_a_new_project(*command: object) -> float:
        with scratch_project() as spwn:
            spwn.workflow("first.ts", "export default function main(): void {}")
            env = {**spwn.env, "TMPDIR": str(spwn.scratch)}
            return milliseconds(lambda: subprocess.run(list(map(str, command)), cwd=spwn.dir, env=env, check=True))

    ours, tsx, tsx_hook = side_by_side(
        11,
        lambda: in_a_new_project("spwn", "run", "first", "--allow"),
        lambda: in_a_new_project(NODE_PROGRAMS / "tsx", ".spwn/workflows/first.ts"),
        lambda: in_a_new_project("node", "--require", TSX_HOOK, ".spwn/workflows/first.ts"),
    )
    beside = f"{ours / tsx:.2f} times tsx, {tsx:.0f} ms; node --require tsx/cjs {tsx_hook:.0f} ms"
    report("spwn run, the first ever: no store, nothing compiled", ours, "ms", tsx * 1.5, beside)


MEASURES = [empty_script, first_run]
