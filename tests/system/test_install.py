"""spwn as people get it: installed outside the checkout, and by `make demo`."""

import shutil
import subprocess
import sys

import pytest

from tests.support.confining import confine_the_simulated_agent
from tests.support.programs import required
from tests.support.project import ROOT

# The agent, the relay to its tool, and spwn's own git each run inside the sandbox, from the installed files.
CONFINED = """
    const tools = { echo: { description: "Echoes", run: ({ word }) => word } };
    const session = await spwn.sessions.create({ confine: true, tools });
    const { text: reply } = await session.prompt("write a.txt 1; call echo with hello");
    const { ok: seesTheCheckout } = await session.exec("test", ["-e", `${spwn.project.dir}/README.md`]);
    await session.merge();
    return { confined: session.confined, reply, landed: await spwn.fs.read("a.txt"), seesTheCheckout };
"""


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
def test_spwn_installed_from_a_wheel_or_from_git_runs_typescript_with_no_node_and_confines_a_session(spwn):
    """The two ways install the same files, so what one of them runs, the other does."""
    copy, venv = copy_of_the_checkout(spwn), spwn.scratch / "venv"
    subprocess.run([sys.executable, "-m", "build", copy], check=True, capture_output=True)  # by way of the sdist
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = [sys.executable, "-m", "pip", "--python", venv, "install", "-q", "--no-compile"]

    def installed_files():
        package = next(venv.glob("lib/*/site-packages/spwn"))
        return {path: path.read_bytes() for path in package.rglob("*") if path.is_file()}

    subprocess.run([*install, "--no-deps", f"git+file://{copy}"], check=True)
    from_git = installed_files()
    subprocess.run([*install, "--force-reinstall", next(copy.glob("dist/*.whl"))], check=True)
    assert installed_files() == from_git
    shutil.rmtree(copy)
    spwn.add_to_path(venv / "bin" / "spwn")
    assert shutil.which("node", path=spwn.env["PATH"]) is None

    spwn("new", "hello")
    spwn("new", "example", "--example", "triage")

    assert "I was asked: Summarise" in spwn("run", "hello", "--allow").stderr
    assert [workflow["error"] for workflow in spwn.json("list")] == [None, None]

    required("bwrap")
    confine_the_simulated_agent(spwn)
    assert spwn.result(CONFINED) == {
        "confined": True,
        "reply": "echo gave: hello",
        "landed": "1",
        "seesTheCheckout": False,
    }
    assert str(venv) in spwn.server().cmdline()[0]


def test_the_demo_runs_and_says_that_its_agent_is_simulated(spwn):
    demo = subprocess.run([sys.executable, ROOT / "examples/demo/run.py"], env=spwn.env, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stderr
    assert "simulated" in demo.stdout.splitlines()[0] and "a conflict in greet.py" in demo.stdout
    assert demo.stdout.count("Landed") == 3 and "Hello, {name}!" in demo.stdout
    assert not (spwn.home / "spwn.db").exists()
