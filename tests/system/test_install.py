"""spwn as people get it: installed outside the checkout, and by `make demo`."""

import shutil
import subprocess
import sys

import pytest

from tests.support.project import ROOT


def copy_of_the_checkout(spwn):
    """A repository of the files as they are now, committed or not."""
    copy = spwn.scratch / "source"
    ignored = (".git", ".venv", "node_modules", "__pycache__", ".*_cache", ".hypothesis", "dist")
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(*ignored))
    spwn.git("init", "-q", cwd=copy)
    spwn.git("add", ".", cwd=copy)
    spwn.git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-q", "-m", "All", cwd=copy)
    return copy


@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_spwn_runs_typescript_with_no_node(spwn, source):
    copy, venv = copy_of_the_checkout(spwn), spwn.scratch / "venv"
    target = f"git+file://{copy}"
    if source == "wheel":  # by way of the sdist, as a release is built
        subprocess.run([sys.executable, "-m", "build", copy], check=True, capture_output=True)
        target = next(copy.glob("dist/*.whl"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    subprocess.run([sys.executable, "-m", "pip", "--python", venv, "install", "-q", target], check=True)
    shutil.rmtree(copy)
    spwn.add_to_path(venv / "bin" / "spwn")
    assert shutil.which("node", path=spwn.env["PATH"]) is None

    spwn("new", "hello")
    spwn("new", "example", "--example", "triage")

    assert "I was asked: Summarise" in spwn("run", "hello", "--allow").stderr
    assert [workflow["error"] for workflow in spwn.json("list")] == [None, None]


def test_the_demo_runs_and_says_that_its_agent_is_simulated(spwn):
    demo = subprocess.run([sys.executable, ROOT / "examples/demo/run.py"], env=spwn.env, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stderr
    assert "simulated" in demo.stdout.splitlines()[0] and "a conflict in greet.py" in demo.stdout
    assert demo.stdout.count("Landed") == 3 and "Hello, {name}!" in demo.stdout
    assert not (spwn.home / "spwn.db").exists()
