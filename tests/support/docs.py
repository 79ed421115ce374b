"""The manual's pages, and ways to run their samples."""

import re
import shlex
import subprocess
import sys

from tests.support.project import ROOT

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
