"""The samples in the pages about running spwn, and about driving it from other programs."""

import json
import re
import shlex
import shutil
import subprocess

import yaml

from tests.support.docs import run_lines, run_python, samples
from tests.support.mock_service import MockService
from tests.support.programs import required
from tests.support.project import ROOT, wait_until
from tests.support.served import run_with_atp_client

COVERED = {
    "CONTRIBUTING python": 1,
    "atp js": 1,
    "ci yaml": 1,
    "client python": 3,
    "cluster sh": 1,  # run by tests/cluster
    "cluster yaml": 1,  # the page says that it has not been tried
    "durable sh": 1,
    "http sh": 1,
    "mcp json": 1,
    "money sh": 1,
    "money toml": 1,
    "notifications toml": 1,
    "packets markdown": 1,
    "packets python": 1,
    "packets sh": 1,
    "secrets sh": 1,
    "upkeep sh": 1,
}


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


def test_the_packets_prompt(spwn):
    simulated = "simulate: {attempts: [{writes: [{path: parser.py, text: pass}]}]}\nverify:"
    spwn.commit({"Makefile": "test:\n\ttest -s parser.py\n"})
    spwn("packet", "new", "plan", "--provider", "simulated"), spwn("packet", "repo", "plan", "app", ".")
    spwn.write(
        "plan/prompts/01_port.prompt.md", samples("docs/packets.md", "markdown")[0].replace("verify:", simulated)
    )
    spwn("packet", "run", "plan")
    assert spwn.git("show", "--format=%s", "--name-only").split("\n\n") == ["feat: port the parser", "parser.py"]


def test_the_fake_client():
    exec(samples("docs/client.md", "python")[2], {})


def test_the_secret_and_the_workflow_that_reads_it(spwn):
    spwn.workflow("deploy.ts", samples("docs/secrets.md", "ts")[0])
    spwn.write("deploy.sh", '#!/bin/sh\nprintf %s "$DEPLOY_TOKEN" > given', executable=True)
    run_lines(spwn, f"echo a-dummy-token | {samples('docs/secrets.md', 'sh')[0]}")
    spwn("run", "deploy", "--allow")
    assert (spwn.dir / "given").read_text() == "a-dummy-token"


def test_the_machines_budget_and_the_usage_report(spwn):
    (spwn.home / "config.toml").write_text(samples("docs/money.md", "toml")[0])
    assert spwn.result("return (await spwn.agents.run('say Done')).text") == "Done"
    (group,) = json.loads(run_lines(spwn, f"{samples('docs/money.md', 'sh')[0].strip()} --json", **{"2027": "2020"}))
    assert group["turns"] == 1


def test_the_http_requests_and_the_atp_script(spwn, served):
    spwn.workflow("word-count.ts", samples("docs/atp.md", "ts")[0])
    spwn.main("return 'Hello'", name="hello"), spwn("allow")
    required("curl")
    spwn.env |= {"URL": served.about["url"], "TOKEN": served.about["token"]}
    answers = run_lines(spwn, samples("docs/http.md", "sh")[0].replace("\n", "; echo\n"))
    assert json.loads(answers.strip().splitlines()[-1])["result"] == "Hello"

    script = json.dumps(samples("docs/atp.md", "js")[0])
    executed = run_with_atp_client(served, f"return (await connect()).execute({script})")
    assert executed["result"] == "The README is short."
