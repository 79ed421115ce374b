"""The last release's own code, from the repository's history, to use a scratch project as that release did."""

import shlex
import subprocess
import sys

import pytest

from tests.support.project import ROOT

VERSION, COMMIT = "0.1.0", "0a2bbcfde56b4efc4cdc42751a7452feffee223c"


def unpack(folder):
    """Skips the test, even under CI, in a copy of the source that has no such commit."""
    if subprocess.run(["git", "-C", ROOT, "cat-file", "-e", COMMIT], capture_output=True).returncode:
        pytest.skip(f"needs release {VERSION}, whose commit {COMMIT[:7]} is not in this clone's history")
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", COMMIT])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def install(spwn, source):
    """Puts a `spwn` command that runs the code in `source` first on the PATH. Removing the file that it gives upgrades."""
    spwn.add_program(
        "spwn", f'PYTHONPATH={shlex.quote(str(source))} exec {shlex.quote(sys.executable)} -P -m spwn "$@"'
    )
    assert spwn("--version").stdout.split()[-1] == VERSION
    return spwn.scratch / "bin" / "spwn"
