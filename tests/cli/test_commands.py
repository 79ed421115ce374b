"""The command line itself."""

import pytest

from spwn import Client
from tests.support.project import wait_until

pytestmark = pytest.mark.shared_server


@pytest.mark.parametrize(("flags", "file"), [([], "hello.ts"), (["--js"], "hello.js")])
def test_the_starter_runs_as_it_is_written(spwn, flags, file):
    assert "spwn run hello --allow" in spwn("new", "hello", *flags).stdout
    written = {path.name for path in (spwn.dir / ".spwn" / "workflows").iterdir()}
    assert written == {file, "spwn.d.ts", "AGENTS.md", "tsconfig.json"}
    assert "I was asked: Summarise" in spwn("run", "hello", "--allow").stderr


def test_an_example_is_not_said_to_need_only_a_bare_run(spwn):
    said = spwn("new", "queue", "--example", "merge-queue").stdout
    assert "The top of .spwn/workflows/queue.ts says how" in said and "`spwn allow`" in said and "spwn run" not in said


def test_the_starter_fails_when_its_agent_is_blocked(spwn):
    spwn("new", "hello")
    assert "needs you" in spwn("run", "hello", "--allow", "-i", "question=ask to look", code=1).stderr


def test_new_replaces_nothing_that_a_person_wrote(spwn):
    mine = [spwn.workflow("taken.js", "mine"), spwn.workflow("AGENTS.md", "mine")]
    assert "taken.js exists already" in spwn("new", "taken", code=2).stderr
    for name in ("../escape", "_hidden", "a/b", "types.d"):
        assert "cannot name a workflow" in spwn("new", name, code=2).stderr
    assert "there is no example 'nope'" in spwn("new", "a", "--example", "nope", code=2).stderr
    spwn("new", "fresh")
    assert [file.read_text() for file in mine] == ["mine", "mine"]


@pytest.mark.own_server
def test_the_project_is_found_from_any_folder_in_it_and_from_its_worktrees(spwn):
    worktree = spwn.result("return (await spwn.sessions.create()).cwd")
    for folder in (spwn.write("a/b/c", "").parent, worktree):
        assert [workflow["name"] for workflow in spwn.json("list", cwd=folder)] == ["w"]
    assert "not in a git repository" in spwn("list", cwd=spwn.scratch, code=2).stderr


@pytest.mark.own_server
def test_unknown_names_are_refused_with_the_nearest(spwn):
    spwn.main("", name="triage")
    spwn("allow")
    for command in ("run", "state", "runs", "autostart"):
        assert "did you mean 'triage'?" in spwn(command, "Triage", code=2).stderr
    for command in ("stop", "logs"):
        assert "there is no run of 'triage'" in spwn(command, "triage", code=2).stderr
    assert spwn.json("run", ".spwn/workflows/triage.js", "--id", "abc123")["workflow"] == "triage"
    for typed in ("abc123", "triage/abc", "triag/abc123"):
        assert "did you mean 'triage/abc123'?" in spwn("logs", typed, code=2).stderr
    assert "did you mean 'spwn run triage'?" in spwn("triage", code=2).stderr
    assert spwn("stop", "triage").stdout == "triage/abc123 had ended already: finished\n"
    assert "at least 1 character" in spwn("stop", "", code=2).stderr
    assert "there is no session 'triage/abc123'" in spwn("session", "show", "triage/abc123", code=2).stderr


def test_logs_follows_a_run_to_its_end(spwn):
    spwn.start("spwn.log('one'); while (!(await spwn.fs.exists('go'))) await spwn.sleep(10); spwn.log('two');")
    following = spwn.popen("logs", "w", "-f")
    assert following.stdout.readline().endswith(" one\n")
    spwn.write("go", "")
    assert following.communicate()[0].endswith(" two\n") and following.returncode == 0


@pytest.mark.own_server
@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("rnu w", "did you mean 'run'?"),
        ("session list", "did you mean 'spwn sessions'?"),
        ("stop --all", "spwn stop NAME --all"),
        ("packet lnit", "did you mean 'lint'?"),
        ("run w --detatch", "the nearest is --detach"),
        ("run w --question=why", "an input is given as -i question=why"),
    ],
)
def test_a_misspelt_command_is_corrected(spwn, words, said):
    assert said in spwn(*words.split(), code=2).stderr


def test_stop_names_the_sessions_that_go_on(spwn):
    spwn.start(
        "await spwn.sessions.create({ prompt: 'sleep 1000' }); spwn.log('up'); await spwn.sleep(1e6)", until="up"
    )
    spwn("stop", "w")
    assert f"`spwn session interrupt {spwn.json('sessions')[0]['id'][:8]}`" in spwn.log()[-2]


@pytest.mark.own_server
def test_a_question_shows_where_and_how_to_answer_it(spwn):
    spwn.start("await spwn.ask('a', 'How many?', { schema: { type: 'integer' } })", until="in `spwn inbox`: How many?")
    (item,) = wait_until(Client(spwn.dir, home=spwn.home).inbox)
    assert item.schema == {"type": "integer"} and '[JSON that fits {"type": "integer"}]' in spwn("inbox").stdout
    assert 'Give JSON that fits {"type": "integer"}' in spwn("reply", item.id, "many", code=2).stderr
