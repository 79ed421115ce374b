"""`spwn service ...`."""

import plistlib
import shlex
import subprocess
import sys

import pytest

from spwn.cli.service import Launchd
from spwn.core.home import Home
from tests.support.project import wait_until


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
    assert {("Restart", "=", "always"), ("OOMPolicy", "=", "continue")} <= {*lines} and "GITHUB_TOKEN" not in env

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
