"""What the command line sends to a terminal."""

import os
import pty
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from spwn.core.control_codes import escape_control_codes


def on_a_terminal(spwn, *arguments, until=None, then=None):
    """What a terminal is sent. Once the text `until` has appeared, `then` is called, or else the run is stopped."""
    ours, theirs = pty.openpty()
    env = {**spwn.env, "TERM": "xterm", "COLUMNS": "120"}
    command = subprocess.Popen(["spwn", *arguments], cwd=spwn.dir, env=env, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    try:
        while chunk := os.read(ours, 65536):
            shown += chunk
            if until and until.encode() in shown:
                then() if then else spwn("stop", "w")
                until = None
    except OSError:  # how Linux reports the end of a terminal
        pass
    command.wait()
    os.close(ours)
    return shown.decode()


def test_a_terminal_gets_colour_and_a_line_for_what_is_waited_on(spwn):
    spwn.main("spwn.warn('careful'); await spwn.exec('sleep', ['1000'])")
    shown = on_a_terminal(spwn, "run", "w", "--allow", until="waiting for sleep 1000")
    assert "\x1b[33mwarn: careful" in shown and "stopped" in shown
    table = on_a_terminal(spwn, "runs")
    assert "STATUS" in table and "\x1b[" in table
    assert "\x1b" not in "".join(spwn(*command).stdout for command in (["runs"], ["list"], ["status"], ["logs", "w"]))


def test_a_long_command_says_what_it_is_doing(spwn):
    gate = spwn.scratch / "gate"
    for event in ("session-created", "session-integrate"):
        spwn.write(f".spwn/hooks/{event}.sh", f"until rm '{gate}' 2> /dev/null; do sleep 0.02; done")
    spwn("allow")
    assert "done" in on_a_terminal(spwn, "session", "new", "write a b", until="making a worktree", then=gate.touch)
    session = spwn.json("sessions")[0]["id"]
    assert "Landed" in on_a_terminal(spwn, "session", "merge", session, until="verifying and landing", then=gate.touch)


def test_control_codes_from_a_workflow_stay_text(spwn):
    spwn.main(r"spwn.log('a\x1b]0;title\x07\rb'); return '\x1b[2J'", meta={"description": "[red]\x1b[2J"})
    shown = on_a_terminal(spwn, "run", "w", "--allow") + on_a_terminal(spwn, "list")
    assert r"a\x1b]0;title\x07\rb" in shown and r"[red]\x1b[2J" in shown and "\x1b[2J" not in shown


@given(st.text(st.sampled_from("\x1b[];0m1a\r\n\x07\x9b\x08")))
def test_no_control_code_reaches_a_terminal(text):
    assert escape_control_codes(text).replace("\n", "").isprintable()


@given(st.lists(st.text("[];0m1aé \n"), max_size=4), st.sampled_from(["", "\x1b[0m", "\x1b[1;31m"]))
def test_plain_text_reaches_a_terminal_whole_and_without_its_colours(pieces, colour):
    assert escape_control_codes(colour.join(pieces)) == "".join(pieces)
