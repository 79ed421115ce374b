"""`spwn session ...`."""

from tests.support.mock_model import script
from tests.support.project import NODE_PROGRAMS
from tests.support.real_agents import Claude


def test_a_person_starts_follows_unblocks_and_deletes_a_session(spwn):
    started = spwn(
        "session", "new", "think first; write a.txt 1; say Written", "--title", "Mine", "--mode", "default"
    ).stdout
    name = spwn.json("sessions")[0]["id"][:8]
    assert "Starting." in started and "Allow this? Write a.txt" in started and f"spwn session answer {name}" in started

    assert "choose from allow, deny" in spwn("session", "answer", name, "perhaps", code=2).stderr
    answered = spwn("session", "answer", name, "1").stdout
    assert "Written" in answered and "Starting." not in answered and "committed" in answered
    assert "not waiting for an answer" in spwn("session", "answer", name, "allow", code=2).stderr

    assert spwn.json("session", "send", name, "-", input="say From a pipe")["turn"]["text"] == "From a pipe"
    assert "agent-error: " in spwn("session", "send", name, "fail with -1 oops", code=1).stdout
    assert spwn.json("session", "send", name, "sleep 1000", "--detach")["status"] == "thinking"
    following = spwn.popen("session", "show", name, "-f")
    assert spwn.json("session", "interrupt", name)["status"] == "idle"
    assert "Written" in following.communicate()[0]

    assert f"refs/spwn/deleted/{name}" in spwn("session", "delete", name).stdout
    assert "there is no session" in spwn("session", "show", name, code=2).stderr


def test_attach_gives_the_conversation_one_writer_at_a_time(spwn):
    attached = f"echo $0 $GITHUB_TOKEN > by-hand; echo $$ > '{spwn.scratch}/pid'; until [ -e '{spwn.scratch}/go' ]; do sleep 0.02; done"
    definition = (
        f'command = ["{{python}}", "-m", "spwn.agents.simulated"]\nattach = ["sh", "-c", "{attached}", "{{sessionId}}"]'
    )
    spwn.write(spwn.home / "agents" / "simulated.toml", definition)
    spwn.env["GITHUB_TOKEN"] = "ghp_dummy0123456789"
    session = spwn.json("session", "new", "say Hi")

    attachment = spwn.popen("session", "attach", session["id"])
    spwn.pid_from("pid")
    assert "attached elsewhere" in spwn("session", "attach", session["id"], code=2).stderr
    assert "a person is attached" in spwn("session", "delete", session["id"], code=2).stderr
    spwn("session", "send", session["id"], "say Queued", "--detach")
    assert spwn.descendants() == []
    (spwn.scratch / "go").touch()

    attachment.communicate()
    assert attachment.returncode == 0 and spwn.git("show", f"{session['branch']}:by-hand") == session["sessionId"]
    assert spwn.json("session", "show", session["id"], "-f")["turn"]["text"] == "Queued"


def test_claude_codes_own_command_line_takes_the_conversation_and_gives_it_back(spwn, model):
    Claude(spwn, model)
    claude = next((NODE_PROGRAMS.parent / "@anthropic-ai").glob("claude-agent-sdk-*/claude"))
    spwn.add_program("claude", f"exec '{claude}' \"$@\" -p 'TAG_person'")
    session = spwn.json("session", "new", "TAG_workflow")
    spwn("session", "attach", session["id"])
    assert (
        spwn.json("session", "send", session["id"], script({"recall": True}))["turn"]["text"]
        == "TAG_person TAG_workflow"
    )
