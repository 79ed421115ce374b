"""The samples in the README and in the pages about agents and sessions."""

import re
import subprocess
import sys

from tests.support.docs import run_lines, samples
from tests.support.project import ROOT
from tests.support.served import Served

COVERED = {"README sh": 2, "agents toml": 3, "tutorial sh": 14}  # the last in test_tutorial.py


def test_the_readmes_first_steps(spwn):
    """`tests/system/test_install.py` runs the demo and the installation."""
    getting_it, first_steps = samples("README.md", "sh")
    for target in re.findall(r"^make (\w+)", getting_it, re.MULTILINE):
        subprocess.run(["make", "--dry-run", target], cwd=ROOT, check=True, capture_output=True)
    *steps, serve = first_steps.splitlines()
    assert "1 passed" in run_lines(spwn, "\n".join(steps)) and serve.startswith("spwn serve ")
    served = Served(spwn)
    assert served.request("GET", "/api/runs")[1][0]["status"] == "finished"
    served.close()
    spwn.workflow("fix.ts", samples("README.md", "ts")[0])
    assert spwn("run", "fix", "-i", "task=say Done").stdout.endswith(": Done\n")
    assert "needs you" in spwn("run", "fix", "-i", "task=ask to look", code=1).stderr


def test_the_confined_agents_definition(confining):
    spwn = confining
    spwn.write(".spwn/agents/mine.toml", samples("docs/agents.md", "toml")[1])
    (
        spwn.write("../user/.my/config.toml", "model = 'big'\ntoken = 'CANARY'"),
        spwn.write("../user/.my/skills/a", "A skill"),
    )
    spwn.add_program(
        "my-agent",
        f"(env; cat ~/.my/config.toml ~/.my/skills/a) > ~/seen; exec '{sys.executable}' -m spwn.agents.simulated",
    )
    spwn.env |= {"MY_API_KEY": "CANARY", "MY_OPT_A": "passed", "MY_OPT_TOKEN": "CANARY-token-1"}
    seen = spwn.result("return (await spwn.sessions.create({ agent: 'mine' })).sh('cat ~/seen')")["stdout"]
    address = re.search(r"^MY_BASE_URL=(http://127.0.0.1:\d+/v1)$", seen, re.MULTILINE)[1]
    assert (
        f'model = "big"\nbase_url = "{address}"A skill' in seen and "MY_OPT_A=passed" in seen and "CANARY" not in seen
    )


def test_the_agent_definition_and_the_simulated_script(spwn):
    definition, _, script = samples("docs/agents.md", "toml")
    spwn.write(".spwn/agents/mine.toml", definition)
    spwn.write(".spwn/simulated.toml", script)
    spwn.add_program("my-agent", f"exec '{sys.executable}' -m spwn.agents.simulated")
    del spwn.env["SPWN_SIMULATED_SCRIPT"]
    body = "return spwn.agents.run('Add tests', { agent: 'mine', permissionMode: 'bypassPermissions' })"
    turn = spwn.result(body)
    assert (turn["text"], spwn.git("show", f"{turn['commit']}:tests.txt")) == ("Added tests.", "new")
