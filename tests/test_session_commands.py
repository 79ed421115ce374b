"""`spwn session ...` and `spwn service ...`."""

import plistlib
import shlex
import subprocess
import sys

import pytest

from spwn.cli.service import Launchd
from spwn.core.home import Home
from tests.support.mock_model import script
from tests.support.project import NODE_PROGRAMS, wait_until
from tests.support.real_agents import Claude


def test_a_person_starts_follows_unblocks_and_deletes_a_session(spwn):
    started = spwn(
        "session", "new", "think first; write a.txt 1; say Written", "--title", "Mine", "--mode", "default"
    ).stdout
    name = spwn.json("sessions")[0]["id"][:8]
    assert "Starting." in started and "Allow this? Write a.txt" in started and f"spwn session answer {name}" in started

    assert "choose from allow, deny" in spwn("session", "answer", name, "perhaps", code=2).stderr
    answered = spwn("session", "answer", name, "1").stdout
    assert "Written" in answered and "Starting." not in answered and "committed" in answered
    assert "not waiting for an answer" in spwn("session", "answer", name, "allow", code=2).stderr

    assert spwn.json("session", "send", name, "-", input="say From a pipe")["turn"]["text"] == "From a pipe"
    assert "agent-error: " in spwn("session", "send", name, "fail with -1 oops", code=1).stdout
    assert spwn.json("session", "send", name, "sleep 1000", "--detach")["status"] == "thinking"
    following = spwn.popen("session", "show", name, "-f")
    assert spwn.json("session", "interrupt", name)["status"] == "idle"
    assert "Written" in following.communicate()[0]

    assert f"refs/spwn/deleted/{name}" in spwn("session", "delete", name).stdout
    assert "there is no session" in spwn("session", "show", name, code=2).stderr


def test_attach_gives_the_conversation_one_writer_at_a_time(spwn):
    attached = f"echo $0 $GITHUB_TOKEN > by-hand; echo $$ > '{spwn.scratch}/pid'; until [ -e '{spwn.scratch}/go' ]; do sleep 0.02; done"
    definition = (
        f'command = ["{{python}}", "-m", "spwn.agents.simulated"]\nattach = ["sh", "-c", "{attached}", "{{sessionId}}"]'
    )
    spwn.write(spwn.home / "agents" / "simulated.toml", definition)
    spwn.env["GITHUB_TOKEN"] = "ghp_dummy0123456789"
    session = spwn.json("session", "new", "say Hi")

    attachment = spwn.popen("session", "attach", session["id"])
    spwn.pid_from("pid")
    assert "attached elsewhere" in spwn("session", "attach", session["id"], code=2).stderr
    assert "a person is attached" in spwn("session", "delete", session["id"], code=2).stderr
    spwn("session", "send", session["id"], "say Queued", "--detach")
    assert spwn.descendants() == []
    (spwn.scratch / "go").touch()

    attachment.communicate()
    assert attachment.returncode == 0 and spwn.git("show", f"{session['branch']}:by-hand") == session["sessionId"]
    assert spwn.json("session", "show", session["id"], "-f")["turn"]["text"] == "Queued"


def test_claude_codes_own_command_line_takes_the_conversation_and_gives_it_back(spwn, model):
    Claude(spwn, model)
    claude = next((NODE_PROGRAMS.parent / "@anthropic-ai").glob("claude-agent-sdk-*/claude"))
    spwn.add_program("claude", f"exec '{claude}' \"$@\" -p 'TAG_person'")
    session = spwn.json("session", "new", "TAG_workflow")
    spwn("session", "attach", session["id"])
    assert (
        spwn.json("session", "send", session["id"], script({"recall": True}))["turn"]["text"]
        == "TAG_person TAG_workflow"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")
def test_the_service_takes_over_from_a_server_that_dies(spwn):
    """The unit's own command and variables are run. systemd itself is not there in a container, so a stub records."""
    assert "your own supervisor" in spwn("service", "install", code=2).stderr
    for program in ("systemctl", "loginctl"):
        spwn.add_program(program, f"echo {program} \"$@\" >> '{spwn.scratch}/calls'")
    path = spwn.json("service", "install", env={"GITHUB_TOKEN": "secret"})["path"]
    lines = [line.partition("=") for line in (spwn.dir / path).read_text().splitlines()]
    command = next(shlex.split(value) for key, _, value in lines if key == "ExecStart")
    env = dict(shlex.split(value)[0].split("=", 1) for key, _, value in lines if key == "Environment")
    assert ("Restart", "=", "always") in lines and "GITHUB_TOKEN" not in env

    spwn.start("spwn.log('up'); await spwn.untilStopped()", meta={"keepAlive": True}, until="up")
    with subprocess.Popen(command, env=env) as service:
        spwn.kill_server()
        wait_until(lambda: spwn.json("status")["pid"] == service.pid)
        spwn.wait_for_log("w", "up", times=2)
        service.terminate()
    assert service.returncode == 0

    spwn("service", "remove")
    calls = [line.split()[2] for line in (spwn.scratch / "calls").read_text().splitlines()]
    assert calls == ["daemon-reload", "enable", "enable-linger", "disable"] and not (spwn.dir / path).exists()


def test_the_launchd_unit_keeps_the_server_alive(tmp_path):
    unit = plistlib.loads(Launchd(Home(tmp_path / "a & b")).unit())
    assert unit["KeepAlive"] and unit["RunAtLoad"] and unit["ProgramArguments"][-1] == "spwn.server"
    assert unit["EnvironmentVariables"]["SPWN_HOME"].endswith("a & b")
