"""Completion, in real shells on a terminal."""

import os
import pty
import select
import shlex
import subprocess

import pytest

from spwn.cli.completion import choices_for
from spwn.core.home import Home
from tests.support.programs import required
from tests.support.project import ScratchProject

HOSTILE = "x $(touch pwned) `touch pwned` 'a' \"b\" !c:é\\*"
SHELLS = {
    "bash": (["--norc", "-i"], 'eval "$(spwn completion bash)"'),
    "zsh": (["-f", "-i"], 'autoload -U compinit; compinit -u -D; eval "$(spwn completion zsh)"'),
    "fish": (["--no-config", "-i"], "set fish_autosuggestion_enabled 0; spwn completion fish | source"),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory, programs, compiler_cache):
    """It has a run and a session. Then its server is shut down, and it is given a workflow that must never be read."""
    spwn = ScratchProject(tmp_path_factory.mktemp("completion"), programs, compiler_cache)
    spwn.main("return (await spwn.sessions.create({ title: 'a: $(touch pwned)\\n\\x1b[2J' })).id", name="nightly")
    spwn.session = spwn.json("run", "nightly", "--allow", "--id", "v1:2@x")["result"][:8]
    spwn.close()
    spwn.workflow(f"{HOSTILE}.js", "while (true);"), spwn.workflow("spwn.d.ts", ""), spwn.workflow("_part.js", "")
    spwn.write("plans/a.md", "")
    return spwn


def completed(spwn, shell, lines):
    """Types each line with a Tab after it, and gives the arguments that the shell would then pass to spwn."""
    flags, setup = SHELLS[shell]
    ours, theirs = pty.openpty()
    terminal = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command, env = [required(shell), *flags], {**spwn.env, "TERM": "dumb" if shell == "fish" else "xterm"}
    process = subprocess.Popen(
        command, cwd=spwn.dir, env=env, preexec_fn=lambda: os.login_tty(os.dup(theirs)), **terminal
    )
    record = spwn.scratch / f"{shell}.txt"
    keep = shlex.join(["sh", "-c", f'printf "%s\\t" "$@" >> {record}; echo >> {record}', "-"])
    # Ctrl-A goes to the start of the line, which turns spwn and its arguments into those of `keep`.
    typed = [setup, *(f"spwn {line}\t\x01{keep} " for line in lines), "exit"]
    for number, line in enumerate(typed):
        shown = b""
        while number and (b"ready-" + str(number).encode()) not in shown:
            assert select.select([ours], [], [], 30)[0], shown
            shown += os.read(ours, 65536)
        os.write(ours, f"{line}\nprintf 'ready-%s\\n' {number + 1}\n".encode())
    process.wait(30)
    os.close(ours), os.close(theirs)
    return [line.split("\t")[1:-1] for line in record.read_text().splitlines()]


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes_commands_and_names_and_runs_nothing(project, shell):
    cases = {
        "session int": ["session", "interrupt"],
        "run --allow ni": ["run", "--allow", "nightly"],
        "run nightly --no-i": ["run", "nightly", "--no-input"],
        "run x": ["run", HOSTILE],
        "run 'x": ["run", HOSTILE],
        "logs nightly/v1:": ["logs", "nightly/v1:2@x"],
        "session show ": ["session", "show", project.session],
        "usage --by=ag": ["usage", "--by=agent"],
        "packet lint pl": ["packet", "lint", "plans"],
    }
    found = [[word.removesuffix("/") for word in words] for words in completed(project, shell, cases)]
    assert found == list(cases.values())
    assert not (project.dir / "pwned").exists() and project.json("status")["pid"] is None


@pytest.mark.parametrize(
    ("before", "word", "expected"),
    [
        ("token", "", ["set", "clear"]),
        ("run", "", ["nightly", HOSTILE]),
        ("run -i", "", []),
        ("run -i a=b", "n", ["nightly"]),
        ("run nightly", "", []),
        ("new", "", []),
        ("new a --example", "tri", ["triage"]),
        ("stop", "", ["nightly", "nightly/v1:2@x"]),
        ("completion", "-", ["--json", "--help"]),
        ("reply", "", []),
        ("session restore", "", []),
        ("nonsense", "", []),
    ],
)
def test_the_choices_follow_the_grammar(project, monkeypatch, before, word, expected):
    monkeypatch.chdir(project.dir / "plans")
    assert list(choices_for(before.split(), word, Home(project.home))) == expected


def test_there_are_no_names_outside_a_project_or_before_the_first_command(tmp_path, monkeypatch):
    monkeypatch.chdir("/")
    assert [choices_for([command], "", Home(tmp_path / "home")) for command in ("run", "logs")] == [{}, {}]
    assert not (tmp_path / "home").exists()
