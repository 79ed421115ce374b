"""The samples in the README and in the pages about agents and sessions."""

import re
import subprocess
import sys

from tests.support.docs import run_lines, samples
from tests.support.project import ROOT
from tests.support.served import Served

COVERED = {
    "README sh": 2,
    "agents toml": 3,
    "cli sh": 1,
    "configuration toml": 1,
    "confinement toml": 1,
    "hooks sh": 1,
    "landing sh": 1,
    "sessions sh": 1,
    "tutorial sh": 14,  # in test_tutorial.py
}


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


def test_the_command_lines_first_example(spwn):
    assert "I was asked: What is in here?" in run_lines(spwn, samples("docs/cli.md", "sh")[0])


def test_a_session_from_a_terminal(spwn):
    spwn("allow")
    prompts = {"Fix the typo in README.md": "write README.md Fixed", "Now fix it in the docs too": "write docs.md Too"}
    assert "+Fixed" in run_lines(spwn, samples("docs/sessions.md", "sh")[0], **prompts)
    assert [(spwn.dir / name).read_text() for name in ("README.md", "docs.md")] == ["Fixed", "Too"]


def test_the_hooks_and_the_merge_queue(spwn):
    spwn("allow"), spwn.write(".env", "A=1"), spwn.commit({"Makefile": "test:\n\tgrep A=1 copied\n"})
    run_lines(spwn, samples("docs/hooks.md", "sh")[0] + samples("docs/landing.md", "sh")[0])
    spwn.result("await spwn.agents.run('run `cp .env copied`')")
    spwn.wait_for_log("queue", "Landed")
    assert spwn.git("show", "main:copied") == "A=1" and "grep A=1 copied" in "".join(spwn.log("queue"))


def test_the_machines_settings_and_those_for_confinement(confining):
    spwn = confining
    settings = samples("docs/configuration.md", "toml")[0] + samples("docs/confinement.md", "toml")[0]
    spwn.write(spwn.home / "config.toml", settings), spwn.write("../user/datasets/a", "data")
    del spwn.env["SPWN_AGENT"]
    body = """
        const session = await spwn.sessions.create();
        const inside = await session.exec("sh", ["-c", 'echo $RAILS_ENV; cat "$0"', `${(await spwn.sh("printf %s ~")).stdout}/datasets/a`]);
        return [session.agent, session.confined, inside.stdout, (await spwn.sh("echo $CI")).stdout];
    """
    assert spwn.result(body, env={"RAILS_ENV": "test"}) == ["simulated", True, "test\ndata", "1\n"]
