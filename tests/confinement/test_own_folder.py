"""`agents.run({ cwd })` writes in the person's folder, but not to what spwn runs or trusts there."""

import json
import subprocess
import sys

from tests.support.sessions import on, session_with


def in_folder(spwn, script, cwd="."):
    return spwn.result(f"return spwn.agents.run({json.dumps(f'run `{script}; true`')}, {{ cwd: '{cwd}' }})")


def test_an_activated_virtual_environment_there_is_read_only(confining):
    spwn, key = confining, confining.write("../user/.ssh/id", "CANARY").resolve()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", str(spwn.dir / ".venv")], check=True)
    spwn.env |= {"PATH": f"{spwn.dir}/.venv/bin:{spwn.env['PATH']}", "VIRTUAL_ENV": f"{spwn.dir}/.venv"}
    in_folder(spwn, f"touch made .venv/bin/git; ln -s '{key.parent}' .venv/share; mv .venv moved")
    assert (spwn.dir / "made").exists() and (spwn.dir / ".venv").exists()
    assert not (spwn.dir / ".venv/bin/git").exists() and not (spwn.dir / ".venv/share").exists()


def test_a_path_in_read_that_has_been_made_a_link_shows_nothing(confining):
    spwn, key = confining, confining.write("../user/.ssh/id", "CANARY").resolve()
    spwn.write(".spwn/config.toml", '[confine]\nread = ["data"]\n')
    (spwn.dir / "data").symlink_to(key.parent)
    session_with(spwn, "true")
    assert on(spwn, f"return (await session.sh(`cat '{key}' || echo unseen`)).stdout") == "unseen\n"


def test_a_project_in_a_subfolder_keeps_its_own_files(confining):
    spwn = confining
    spwn.commit({"app/x": "1"})
    spwn.dir /= "app"
    in_folder(spwn, "touch made; mv app old; mkdir -p app/.spwn/hooks; touch app/.spwn/hooks/session-ready.sh", "..")
    assert (spwn.dir.parent / "made").exists() and not (spwn.dir / ".spwn/hooks/session-ready.sh").exists()
