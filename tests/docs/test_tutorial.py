"""The tutorial, typed at a terminal as it is written, with the real Claude Code adapter in a real sandbox.

Only the model is a stand-in. Each `text` block must match what the commands before it have printed.
"""

import contextlib
import os
import pty
import re
import select
import subprocess
import time
import tomllib
from pathlib import Path

from tests.support.mock_model import MockModel, script
from tests.support.project import ROOT, wait_until
from tests.support.real_agents import KEY, Claude, with_a_key

BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL | re.MULTILINE)

ADD_SHOUT = """
printf 'from greeter import greet\\n\\ndef shout(name):\\n    return greet(name).upper()\\n' > shout.py
sed 's/greeter import greet/shout import shout/; s/greet(/shout(/; s/Hello, world/HELLO, WORLD/' test_greeter.py > test_shout.py
"""
RENAME = r"sed -i 's/\bgreet\b/hello/' "
# By the start of each prompt: the command that the model has the agent run, and its reply.
TURNS = {
    "Rename greet()": (f"{RENAME} greeter.py test_greeter.py", "I renamed greet() to hello(). The test passes."),
    "Add shout.py": (ADD_SHOUT.strip(), "I added shout() and its test. Both tests pass."),
    "The tests fail": (f"{RENAME} shout.py", "shout.py now calls hello(). Both tests pass."),
}

# What differs from one reader to the next: paths, ids, times, durations and usage.
VARYING = {
    r"/home/you\S*": r"/\S+",
    r"\b(?=[a-f]*\d)[0-9a-f]{8,10}\b": r"[0-9a-f]+",
    r"(?:Jan 05 )?\d\d:\d\d:\d\d": r"(?:\w+ \d\d )?\d\d:\d\d:\d\d",
    r"just now": r"(?:just now|\d+ \w+ ago)",
    r"\d+ s · [\d,]+ tokens, \$[\d.]+": r"[\d.]+ \w+ · [\d,]+ tokens, \$[\d.]+",
    r" ?\.\.\. ?": r".*?",
}
SPINNER_AND_STYLES = re.compile(r"\x1b\[\?7l.*?\x1b\[\?7h|\x1b\[\d*[Km]")


class TutorialsModel(MockModel):
    """The tutorial's prompts are plain words, so this adds the script that a test's own prompt would hold."""

    def next_step(self, history, request):
        return super().next_step([(kind, text + self._script_for(text)) for kind, text in history], request)

    def _script_for(self, text):
        for start, (command, reply) in TURNS.items():
            if text.startswith(start):
                run = {"tool": "Bash", "input": {"command": f"{command} && python3 -m unittest"}}
                return script(run, {"text": reply})
        return ""


def pattern_for(shown):
    """Turns a `text` block into a regular expression for the same output, with its whitespace collapsed."""
    pieces = re.split(f"({'|'.join(VARYING)})", " ".join(shown.split()))
    return "".join(
        next(wide for narrow, wide in VARYING.items() if re.fullmatch(narrow, piece)) if n % 2 else re.escape(piece)
        for n, piece in enumerate(pieces)
    )


def type_at_a_terminal(spwn, commands, pattern):
    """Runs the commands, and returns what they print. It answers a request for the key, and interrupts `logs -f`."""
    ours, theirs = pty.openpty()
    last_folder = spwn.scratch / "folder"
    shell = subprocess.Popen(
        ["setsid", "--ctty", "--wait", "bash", "-ec", f"trap 'pwd > \"$0\"' EXIT\n{commands}", last_folder],
        cwd=spwn.dir,
        env={**spwn.env, "TERM": "xterm", "COLUMNS": "120", "GIT_PAGER": "cat"},
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
    )
    os.close(theirs)
    raw, printed, follows, give_up = b"", "", commands.endswith(" -f\n"), time.monotonic() + 60
    # Closing the terminal ends whatever still runs in it. Linux reports that all of it has ended as an OSError.
    with os.fdopen(ours, "r+b", buffering=0) as terminal, contextlib.suppress(OSError):
        while True:
            assert time.monotonic() < give_up, f"{commands}\nhas printed only\n{printed}"
            raw += terminal.read(65536) if select.select([terminal], [], [], 1)[0] else b""
            printed = " ".join(SPINNER_AND_STYLES.sub("", raw.decode(errors="replace")).split())
            if raw == b"ANTHROPIC_API_KEY: ":
                terminal.write(f"{KEY}\n".encode())
                raw = b""
            if follows and re.fullmatch(pattern, printed):
                terminal.write(b"\x03")
                shell.wait()
                return printed
    assert shell.wait() == 0, f"{commands}\n{printed}"
    spwn.dir = Path(last_folder.read_text().strip())
    return printed


def test_the_tutorial_installs_the_adapter_that_spwn_is_tested_with():
    """`tests/system/test_install.py` installs spwn itself."""
    package = tomllib.loads((ROOT / "spwn/agents/builtin/claude.toml").read_text())["package"]
    assert BLOCKS[0] == ("sh", f"pip install .\nnpm install -g {package}\n")


def test_the_tutorial_works_as_it_is_written(confining):
    spwn = confining
    spwn.write("../user/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
    spwn.dir = spwn.scratch / "user"
    with TutorialsModel() as model:
        with_a_key(Claude, spwn, model).log_out()  # the reader gives the key to `spwn secret set`
        for (language, text), (next_language, shown) in zip(BLOCKS[1:], [*BLOCKS[2:], ("", "")], strict=True):
            if language == "ts":
                spwn.write(text.splitlines()[0].removeprefix("// "), text)
            elif language == "sh":
                if text == "spwn inbox\n":  # the queue logs a failure a moment before it posts it
                    wait_until(lambda: spwn.json("inbox"))
                pattern = pattern_for(shown) if next_language == "text" else ".*"
                printed = type_at_a_terminal(spwn, text, pattern)
                assert re.fullmatch(pattern, printed), f"{text}\nprinted\n{printed}\nand not\n{shown}"
        assert all(request.headers["x-api-key"] == KEY for request in model.requests_with_tools)
    assert spwn.git("branch", "--format=%(refname:short)") == "main" and not spwn.worktrees()
    assert spwn.git("status", "--short") == "" and "hello(name)" in (spwn.dir / "shout.py").read_text()
