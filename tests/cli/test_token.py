"""`spwn token set` at a terminal."""

import os
import pty
import subprocess


def test_ctrl_d_at_the_prompt_is_refused_as_an_empty_token(spwn):
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        ["spwn", "token", "set"],
        cwd=spwn.dir,
        env=spwn.env,
        stdin=terminal,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as command:
        assert command.stderr.read(len("GitHub token: ")) == b"GitHub token: "
        os.write(keyboard, b"\x04")
        said = command.stderr.read().decode()
    os.close(keyboard)
    os.close(terminal)
    assert command.returncode == 2 and "does not hold a GitHub token" in said
