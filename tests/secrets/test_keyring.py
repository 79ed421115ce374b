"""Secrets in a real keyring: GNOME's, on a bus of the test's own."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.secrets.test_secrets import NEW, OLD, READS, files_holding, set_secret
from tests.support.project import wait_until


@pytest.fixture
def keyring(spwn):
    """Gives the function that starts and unlocks it, and which returns its process."""
    if not (shutil.which("gnome-keyring-daemon") and shutil.which("dbus-daemon")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs gnome-keyring and dbus-daemon")
    policy = (
        '<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>'
    )
    config = spwn.write("../bus.conf", f"<busconfig><listen>unix:tmpdir=/tmp</listen>{policy}</busconfig>")
    bus = subprocess.Popen(
        ["dbus-daemon", "--config-file", config, "--print-address"], stdout=subprocess.PIPE, text=True
    )
    spwn.env["DBUS_SESSION_BUS_ADDRESS"], started = bus.stdout.readline().strip(), [bus]

    def start():
        command = ["gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        started.append(daemon := subprocess.Popen(command, env=spwn.env, **pipes))
        daemon.stdin.write(b"a password"), daemon.stdin.close()
        ask = "import secretstorage as s; assert not s.Collection(s.dbus_init()).is_locked()"

        wait_until(
            lambda: subprocess.run([sys.executable, "-c", ask], env=spwn.env, capture_output=True).returncode == 0
        )
        return daemon

    yield start
    for process in reversed(started):
        process.terminate(), process.wait()
    bus.stdout.close()


def test_a_keyring_holds_the_values_and_runs_wait_while_it_does_not_give_them(spwn, keyring):
    daemon = keyring()
    set_secret(spwn, "DEPLOY_KEY", OLD)
    assert "in the keyring" in set_secret(spwn, "DEPLOY_KEY", NEW).stdout
    spwn("shutdown")
    assert spwn.result("return spwn.secrets.DEPLOY_KEY.length;", meta=READS) == len(NEW)
    assert files_holding(spwn, OLD, NEW) == []

    spwn("shutdown"), daemon.terminate(), daemon.wait()
    assert "the keyring does not give DEPLOY_KEY" in spwn("run", "w", code=2).stderr
    spwn.start("return 1;", name="other")
    assert "the keyring does not give DEPLOY_KEY" in wait_until(lambda: spwn.json("inbox"))[0]["text"]

    keyring()
    assert [each["isReadable"] for each in spwn.json("secret", "list")] == [True]
    assert spwn.wait_for_end("other")["result"] == 1
