"""What commands do when they, or the server, get a signal."""

import signal

import pytest

pytestmark = pytest.mark.shared_server

WAITS = "spwn.log('going'); await spwn.sh('until [ -e go ]; do sleep 0.05; done'); return 'done';"


@pytest.mark.parametrize("command", ["run", "resume"])
def test_sigterm_stops_the_run_as_ctrl_c_does(spwn, command):
    spwn.main(WAITS)
    if command == "resume":
        spwn("run", "w", "--allow", "--detach")
        spwn("stop", "w")
    with spwn.popen(command, "w", *["--allow"] * (command == "run")) as following:
        assert any("going" in line for line in following.stderr)
        following.terminate()
        assert following.wait() == 130
    assert spwn.json("runs", "w")[0]["status"] == "stopped"


def test_closing_the_terminal_leaves_the_run_going(spwn):
    spwn.main(WAITS)
    with spwn.popen("run", "w", "--allow") as following:
        assert any("going" in line for line in following.stderr)
        following.send_signal(signal.SIGHUP)
    spwn.write("go", "")
    assert spwn.wait_for_end()["status"] == "finished"


@pytest.mark.own_server
def test_a_suspended_server_is_named_and_only_status_and_shutdown_give_up(spwn):
    spwn.main(WAITS)
    following = spwn.popen("run", "w", "--allow")
    assert any("going" in line for line in following.stderr)
    server = spwn.server()
    server.suspend()
    try:
        listing, *giving_up = (spwn.popen(command) for command in ("list", "status", "shutdown"))
        for command in giving_up:
            said = command.communicate(timeout=60)[1]
            assert command.returncode == 2 and f"kill -CONT {server.pid}" in said
        for command in (listing, following):
            assert f"(pid {server.pid}) has not answered" in command.stderr.readline()
    finally:
        server.resume()
    spwn.write("go", "")
    assert (listing.wait(), following.wait(), following.stdout.read().strip()) == (0, 0, "done")
    assert spwn.server().pid == server.pid


def test_a_request_that_is_silent_for_long_is_left_alone(spwn):
    spwn.main("await spwn.sleep(6500); return 'done';")
    finished = spwn("run", "w", "--allow")
    assert finished.stdout.strip() == "done" and "has not answered" not in finished.stderr
