"""A workflow that imports a package, beside tsx, and what packages cost a workflow that imports none.

tsx is timed both by its usual command and by the fastest way found to start it, and the target uses the faster.
"""

import subprocess

from benchmarks.harness import milliseconds, report, scratch_project, side_by_side
from benchmarks.startup import TSX_HOOK
from tests.support.packages import POPULAR, install_as_npm
from tests.support.project import NODE_PROGRAMS, ScratchProject

USE_ZOD = 'import { z } from "zod";\nconst parse = (): unknown => z.object({ a: z.string() }).parse({ a: "b" });\n'
EMPTY = "export default function main(): void {}"


def timed(spwn: ScratchProject, *command: object) -> float:
    argv = list(map(str, command))
    return milliseconds(lambda: subprocess.run(argv, cwd=spwn.dir, env=spwn.env, check=True, stdout=subprocess.DEVNULL))


def importing_zod(spwn: ScratchProject) -> None:
    install_as_npm(spwn.dir)
    spwn.workflow("zod.ts", f"{USE_ZOD}export default parse;")
    spwn.write("zod.ts", f"{USE_ZOD}parse();")
    spwn("run", "zod", "--allow")

    def with_no_server() -> float:
        spwn("shutdown")
        return timed(spwn, "spwn", "run", "zod")

    warm, tsx, tsx_hook = side_by_side(
        20,
        lambda: timed(spwn, "spwn", "run", "zod"),
        lambda: timed(spwn, NODE_PROGRAMS / "tsx", "zod.ts"),
        lambda: timed(spwn, "node", "--require", TSX_HOOK, "zod.ts"),
    )
    beside = f"tsx {tsx:.0f} ms, node --require tsx/cjs {tsx_hook:.0f} ms"
    report("spwn run that imports zod, server up", warm, "ms", min(tsx, tsx_hook) / 2, beside)
    report("spwn run that imports zod, no server up", side_by_side(5, with_no_server)[0], "ms")


def importing_nothing(spwn: ScratchProject) -> None:
    """Every command checks that the packages which any of the project's workflows imports have not changed."""
    install_as_npm(spwn.dir)
    spwn.workflow("others.js", "".join(f'import "{name}";\n' for name in POPULAR) + "export default () => {};")
    with scratch_project() as bare:
        for project in (spwn, bare):
            project.workflow("empty.ts", EMPTY)
            project("run", "empty", "--allow")
        beside_packages, alone = side_by_side(
            40, lambda: timed(spwn, "spwn", "run", "empty"), lambda: timed(bare, "spwn", "run", "empty")
        )
    report("an empty workflow, in a project with no packages", alone, "ms")
    report(f"the same, beside one that imports {len(POPULAR)} packages", beside_packages, "ms")


MEASURES = [importing_zod, importing_nothing]
