"""How the server starts, is replaced and exits."""

import subprocess
import sys

import pytest

from tests.support.project import alive, wait_until


def test_status_and_shutdown_start_no_server(spwn):
    assert spwn.json("status")["pid"] is None
    spwn("shutdown")
    assert spwn.json("status")["pid"] is None
    spwn("list")
    pid = spwn.json("status")["pid"]
    assert alive(pid)
    spwn("shutdown")
    assert spwn.json("status")["pid"] is None
    wait_until(lambda: not alive(pid))


def test_commands_at_once_start_one_server(spwn):
    for n in range(6):
        spwn.main("return (await spwn.sh('echo $PPID')).stdout", name=f"w{n}")
    commands = [spwn.popen("run", f"w{n}", "--allow") for n in range(6)]
    assert {command.communicate()[0] for command in commands} == {f"{spwn.json('status')['pid']}\n"}


def test_the_home_is_private(spwn):
    spwn.home.chmod(0o755)
    spwn.result("spwn.log('x')")
    files = [spwn.home, *(file for file in spwn.home.iterdir() if file.is_file())]
    assert len(files) > 4 and [file.name for file in files if file.stat().st_mode & 0o077] == []


def test_a_home_too_deep_for_a_socket_works(spwn):
    spwn.env["SPWN_HOME"] = str(spwn.scratch / ("deep" * 30))
    assert spwn.result("return 1") == 1


def test_the_server_exits_only_when_it_has_nothing_to_wait_for(spwn):
    spwn.configure(server_idle_seconds=0.5)
    spwn.result("await spwn.sleep(700); await (await spwn.sessions.create({ key: 'k' })).prompt('ask to go on')")
    pid = spwn.json("status")["pid"]
    with pytest.raises(AssertionError):
        wait_until(lambda: not alive(pid), seconds=1)
    spwn.result("await (await spwn.sessions.find('k')).answer('allow')")
    wait_until(lambda: not alive(pid))


def test_a_newer_command_replaces_an_idle_server_but_not_a_busy_one(spwn):
    newer = "import spwn; spwn.__version__ = '99.0'; from spwn.cli.main import main; main()"

    def newer_list():
        return subprocess.Popen(
            [sys.executable, "-c", newer, "list"], cwd=spwn.dir, env=spwn.env, stderr=subprocess.PIPE, text=True
        )

    spwn.start("await spwn.untilStopped()")
    pid = spwn.json("status")["pid"]
    assert "it is busy; let its work end, or run `spwn shutdown`" in newer_list().communicate()[1]
    spwn("stop", "w")
    # Only the command claims to be newer, so the server that it starts is outdated too, and it must then give up.
    assert "older than this command's 99.0" in newer_list().communicate()[1]
    assert not alive(pid)


def test_a_mistake_in_the_settings_is_named_and_stops_only_new_work(spwn):
    spwn.start("await spwn.untilStopped()")
    spwn.configure(max_agent=2)
    spwn("stop", "w")
    assert "config.toml: unknown key 'max_agent': did you mean 'max_agents'?" in spwn("run", "w", code=2).stderr


def test_a_follower_is_told_when_the_server_dies(spwn):
    spwn.main("spwn.log('up'); await spwn.untilStopped()")
    following = spwn.popen("run", "w", "--allow")
    following.stderr.readline()
    spwn.kill_server()
    assert "the server went away" in following.communicate()[1] and following.returncode == 1
