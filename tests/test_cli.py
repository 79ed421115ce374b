"""The command line itself."""

import os
import pty
import subprocess

import pytest

from tests.support.loopback import Reply


def on_a_terminal(spwn, *arguments, until=None):
    """What a terminal is sent. With `until`, the run is stopped once that text has appeared."""
    ours, theirs = pty.openpty()
    env = {**spwn.env, "TERM": "xterm", "COLUMNS": "120"}
    command = subprocess.Popen(["spwn", *arguments], cwd=spwn.dir, env=env, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    try:
        while chunk := os.read(ours, 65536):
            shown += chunk
            if until and until.encode() in shown:
                spwn("stop", "w")
                until = None
    except OSError:  # how Linux reports the end of a terminal
        pass
    command.wait()
    os.close(ours)
    return shown.decode()


@pytest.mark.parametrize(("flags", "file"), [([], "hello.ts"), (["--js"], "hello.js")])
def test_the_starter_runs_as_it_is_written(spwn, flags, file):
    assert "spwn run hello --allow" in spwn("new", "hello", *flags).stdout
    written = {path.name for path in (spwn.dir / ".spwn" / "workflows").iterdir()}
    assert written == {file, "spwn.d.ts", "AGENTS.md", "tsconfig.json"}
    assert "I was asked: Summarise" in spwn("run", "hello", "--allow").stderr


def test_new_replaces_nothing_that_a_person_wrote(spwn):
    mine = [spwn.workflow("taken.js", "mine"), spwn.workflow("AGENTS.md", "mine")]
    assert "taken.js exists already" in spwn("new", "taken", code=2).stderr
    for name in ("../escape", "_hidden", "a/b", "types.d"):
        assert "cannot name a workflow" in spwn("new", name, code=2).stderr
    assert "there is no example 'nope'" in spwn("new", "a", "--example", "nope", code=2).stderr
    spwn("new", "fresh")
    assert [file.read_text() for file in mine] == ["mine", "mine"]


def test_the_project_is_found_from_any_folder_in_it_and_from_its_worktrees(spwn):
    worktree = spwn.result("return (await spwn.sessions.create()).cwd")
    for folder in (spwn.write("a/b/c", "").parent, worktree):
        assert [workflow["name"] for workflow in spwn.json("list", cwd=folder)] == ["w"]
    assert "not in a git repository" in spwn("list", cwd=spwn.scratch, code=2).stderr


def test_unknown_names_are_refused_with_the_nearest(spwn):
    spwn.main("", name="triage")
    spwn("allow")
    for command in ("run", "state", "runs", "autostart"):
        assert "did you mean 'triage'?" in spwn(command, "Triage", code=2).stderr
    for command in ("stop", "logs"):
        assert "there is no run of 'triage'" in spwn(command, "triage", code=2).stderr
    assert spwn.json("run", ".spwn/workflows/triage.js")["workflow"] == "triage"


def test_a_terminal_gets_colour_and_a_line_for_what_is_waited_on(spwn):
    spwn.main("spwn.warn('careful'); await spwn.exec('sleep', ['1000'])")
    shown = on_a_terminal(spwn, "run", "w", "--allow", until="waiting for sleep 1000")
    assert "\x1b[33mwarn: careful" in shown and "stopped" in shown
    table = on_a_terminal(spwn, "runs")
    assert "STATUS" in table and "\x1b[" in table
    assert "\x1b" not in "".join(spwn(*command).stdout for command in (["runs"], ["list"], ["status"], ["logs", "w"]))


def test_control_codes_from_a_workflow_stay_text(spwn):
    spwn.main(r"spwn.log('a\x1b]0;title\x07\rb'); return '\x1b[2J'", meta={"description": "[red]\x1b[2J"})
    shown = on_a_terminal(spwn, "run", "w", "--allow") + on_a_terminal(spwn, "list")
    assert r"a\x1b]0;title\x07\rb" in shown and r"[red]\x1b[2J" in shown and "\x1b[2J" not in shown


def test_logs_follows_a_run_to_its_end(spwn):
    spwn.start("spwn.log('one'); while (!(await spwn.fs.exists('go'))) await spwn.sleep(10); spwn.log('two');")
    following = spwn.popen("logs", "w", "-f")
    assert following.stdout.readline().endswith(" one\n")
    spwn.write("go", "")
    assert following.communicate()[0].endswith(" two\n") and following.returncode == 0


def test_doctor_checks_git_the_agents_and_the_token(spwn, github):
    def findings(**options):
        return {check["name"]: check["status"] for check in spwn.json("doctor", **options)["checks"]}

    github.routes["GET /rate_limit"] = Reply(200, {})
    spwn("allow")
    assert findings().items() >= {"git": "ok", "project": "ok", "GitHub": "ok", "agent claude": "warn"}.items()
    broken = findings(env={"GITHUB_TOKEN": "stale", "SPWN_AGENT": ""}, code=1)
    assert (broken["GitHub"], broken["default agent"]) == ("fail", "fail")
    assert findings(env={"GITHUB_TOKEN": ""}, cwd=spwn.scratch).items() >= {"GitHub": "warn", "project": "warn"}.items()
