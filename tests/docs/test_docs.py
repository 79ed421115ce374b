"""The manual matches the tree, and its samples run. `tests/stubs` type-checks those in TypeScript."""

import re
import shlex
import shutil
import subprocess
import sys

import yaml

from tests.support.mock_service import MockService
from tests.support.programs import required
from tests.support.project import ROOT, wait_until
from tests.support.served import Served

PAGES = [*ROOT.glob("*.md"), ROOT / "stubs" / "AGENTS.md", *(ROOT / "docs").glob("*.md")]


def samples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_lines(spwn, sample, **instead):
    """Gives what they print. `instead` has the words that stand for something."""
    for old, new in instead.items():
        sample = sample.replace(old, new)
    done = subprocess.run(["sh", "-ec", sample], cwd=spwn.dir, env=spwn.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_python(spwn, sample):
    return run_lines(spwn, shlex.join([sys.executable, "-c", sample]))


def test_no_sample_is_without_a_test():
    found = [
        f"{page.stem} {language}"
        for page in PAGES
        for language in re.findall(r"^```(\w+)", page.read_text(), re.MULTILINE)
        if language not in ("ts", "mermaid")
    ]
    assert sorted(found) == [
        *(
            "CONTRIBUTING python",
            "README sh",
            "README sh",
            "agents toml",
            "agents toml",
            "agents toml",
            "ci yaml",
            "client python",
            "client python",
        ),
        *("cluster sh", "cluster yaml"),  # tests/cluster runs the first, and the second is marked as not tried
        *("durable sh", "mcp json", "notifications toml", "packets python", "packets sh", "upkeep sh"),
    ]


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"]\((?!https:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower(), f"{path}#{anchor}"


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


def test_the_durable_workflow_and_its_commands(spwn):
    spwn.workflow("deploy.ts", samples("docs/durable.md", "ts")[0])
    spwn.write("Makefile", "dist deploy:\n\techo $@ $(SHA) >> made\n")
    emit, inbox, reply = samples("docs/durable.md", "sh")[0].splitlines()
    spwn("allow"), run_lines(spwn, emit)
    run_lines(spwn, reply, ITEM=wait_until(lambda: run_lines(spwn, inbox)).split()[0])
    spwn.wait_for_end("deploy")
    assert (spwn.dir / "made").read_text() == "dist 1a2b3c4\ndeploy\n"


def test_the_github_actions_job(spwn):
    (job,) = samples("docs/ci.md", "yaml")
    linted = subprocess.run([required("actionlint"), "-"], input=job, cwd=spwn.dir, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout + linted.stderr
    *_, install, run = yaml.safe_load(job)["jobs"]["run"]["steps"]
    assert install["run"].split()[-1] in (ROOT / "spwn/agents/builtin/claude.toml").read_text()
    spwn.main("return (await spwn.agents.run({ prompt: 'write a b; say Done' })).text", name="nightly")
    assert run_lines(spwn, run["run"]) == "Done\n" and spwn.json("status")["pid"] is None


def test_the_settings_for_notifications(spwn):
    with MockService() as service:
        sample = samples("docs/notifications.md", "toml")[0]
        on_loopback = re.sub(r"(\w+)s://[\w.-]+", rf"\1{service.url.removeprefix('http')}", sample)
        (spwn.home / "config.toml").write_text(on_loopback)
        assert spwn.json("notify", "test")["ok"] and service.first_lines == ["Notifications from spwn reach you here."]


def test_the_commands_for_upkeep(spwn):
    *old_machine, restore, resume = samples("docs/upkeep.md", "sh")[0].splitlines()
    spwn.start("await spwn.wait('for ever')", name="orders", meta={"events": {}})
    run_lines(spwn, "\n".join([*old_machine, "spwn shutdown"]))
    spwn.git("clone", "-q", ".", "../shop"), shutil.copytree(spwn.dir / ".spwn", spwn.scratch / "shop/.spwn")
    folders = {"/home/me/shop": shlex.quote(str(spwn.dir)), "/srv/shop": "."}
    spwn.dir, spwn.env["SPWN_HOME"] = spwn.scratch / "shop", str(spwn.scratch / "new home")
    assert run_lines(spwn, f"{restore}\n{resume}", **folders).endswith(" resumed\n")


def test_the_sample_operation_is_the_real_one():
    assert samples("CONTRIBUTING.md", "python")[0] in (ROOT / "spwn/api/operations/landing.py").read_text()


def test_the_client(spwn, github):
    for example in ("pr-review", "release"):
        spwn("new", example, "--example", example)
    spwn("allow")
    assert run_python(spwn, samples("docs/client.md", "python")[0].replace("path/to/project", ".")) == "parked\n"


def test_the_clients_sessions(spwn):
    sample = samples("docs/client.md", "python")[1].replace("Fix the typo in README.md", "write README.md Fixed")
    assert run_python(spwn, sample).startswith("Landed spwn/")
    assert (spwn.dir / "README.md").read_text() == "Fixed"


def test_the_packet_commands_and_the_packet_from_python(spwn):
    assert "completed" in run_lines(spwn, samples("docs/packets.md", "sh")[0], claude="simulated")
    spwn("packet", "add", "plan", "Another")
    assert "prompt_completed 02\n" in run_python(spwn, samples("docs/packets.md", "python")[0])
