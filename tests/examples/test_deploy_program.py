"""`examples/programs/deploy.ts`, on types that are generated from the OpenAPI document."""

import re
import shutil
import subprocess

from tests.support.docs import samples
from tests.support.project import NODE_PROGRAMS, ROOT

PROGRAM = ROOT / "examples/programs/deploy.ts"


def test_it_passes_tsc_and_takes_a_run_from_its_event_to_its_end(spwn, served):
    folder = spwn.scratch / "program"
    folder.mkdir()
    (folder / "node_modules").symlink_to(NODE_PROGRAMS.parent)
    (folder / "openapi.json").write_text(spwn("openapi").stdout)
    shutil.copy(PROGRAM, folder)
    spwn.workflow("deploy.ts", samples("docs/durable.md", "ts")[0])
    spwn.write("Makefile", "dist deploy:\n\techo $@ $(SHA) >> made\n")

    def node(program, *arguments, **options):
        env = {"SPWN_URL": served.about["url"], "SPWN_TOKEN": served.about["token"]}
        command = [shutil.which("node"), NODE_PROGRAMS / program, *arguments]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=100, **options)
        return done.returncode, done.stdout, done.stderr

    assert node(*re.search(r"npx (openapi-typescript .*)", PROGRAM.read_text())[1].split())[0] == 0
    checks = "--strict --noEmit --module preserve --target es2022 --lib es2022,dom --types node --skipDefaultLibCheck"
    assert node("tsc", *checks.split(), "deploy.ts") == (0, "", "")
    code, _, said = node("tsx", "deploy.ts", "1a2b3c4")
    assert code == 1 and "not allowed yet" in said
    spwn("allow")
    asked = "Deploy 1a2b3c4? [yes/no] "
    assert node("tsx", "deploy.ts", "1a2b3c4", input="yes\n") == (0, "deploy/build-1a2b3c4 finished\n", asked)
    assert (spwn.dir / "made").read_text() == "dist 1a2b3c4\ndeploy\n"
