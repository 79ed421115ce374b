"""The usual mistakes of a newcomer are named, with what to do about them."""

import pytest

from spwn import Client, ClientError
from tests.support.project import wait_until


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("spwn.sh('sleep 1000');", "main returned, which cut spwn.sh short. Is an await missing?"),
        ("[1, 2].forEach(async () => await spwn.exec('sleep', ['1000']));", "cut spwn.exec short"),
        ("return { ran: spwn.fs.exists('a') };", "[a Promise: is an await missing?]"),
        ("await spwn.exce('ls');", "not a function, in: await spwn.exce('ls');"),
        ("await spwn.agents.run('ask to push')", "has nobody to ask, so refused: push"),
    ],
)
def test_a_slip_in_a_workflow_is_named(spwn, body, said):
    spwn.main(body)
    ran = spwn("run", "w", "--allow", code=None)
    assert said in ran.stdout + ran.stderr


def test_a_timer_or_a_read_that_is_left_behind_is_no_slip(spwn):
    spwn.result("await Promise.race([spwn.sh('true'), spwn.sleep(1e6), spwn.wait('w')]);")
    assert spwn.log() == []


@pytest.mark.parametrize("declaration", ["const meta", "export const Meta", "const meta: object"])
def test_permissions_that_would_not_be_read_are_a_load_error(spwn, declaration):
    spwn.workflow("w.ts", f"{declaration} = {{ permissions: {{}} }};\nexport default () => 1;")
    assert "write `export const meta`" in spwn("run", "w", "--allow", code=2).stderr


@pytest.mark.parametrize(
    "header",
    ["/*\nconst meta = { inputs: {} };\n*/", "const meta = { author: 'me' };", "`\nconst meta = { events: {} }`;"],
)
def test_what_only_looks_like_meta_is_left_alone(spwn, header):
    spwn.workflow("w.js", f"{header}\nexport default () => 1;")
    assert spwn.json("run", "w", "--allow")["result"] == 1


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("rnu w", "did you mean 'run'?"),
        ("session list", "did you mean 'spwn sessions'?"),
        ("packet lnit", "did you mean 'lint'?"),
        ("run w --detatch", "the nearest is --detach"),
        ("run w --question=why", "an input is given as -i question=why"),
    ],
)
def test_a_misspelt_command_is_corrected(spwn, words, said):
    assert said in spwn(*words.split(), code=2).stderr


def test_a_reply_from_a_bare_terminal_leaves_a_run_its_variables(spwn):
    (spwn.home / "config.toml").write_text("[env]\nKEPT = 'a default'")
    body = "await spwn.ask('a', 'Go?'); return spwn.step('s', async () => (await spwn.sh('echo $KEPT $NEWER $A_TOKEN $B_TOKEN')).stdout);"
    spwn.main(body, meta={"events": {"go": {}}, "starts": ["go"]})
    (
        spwn("allow"),
        spwn(
            "emit", "w", "r", "go", env={"KEPT": "kept", "NEWER": "old", "A_TOKEN": "a", "A_URL": "1", "B_TOKEN": "b"}
        ),
    )
    wait_until(lambda: spwn.json("runs")[0]["status"] == "parked")
    spwn("reply", spwn.json("inbox")[0]["id"], "yes", env={"NEWER": "new", "A_URL": "1", "B_URL": "elsewhere"})
    assert spwn.wait_for_end()["result"] == "kept new a\n"


def test_a_runs_token_does_not_follow_it_to_another_server(spwn, github):
    body = "await spwn.wait('w', { events: ['on'] }); return (await failure(() => spwn.github.rest('GET', '/'))).code;"
    spwn.main(body, meta={"events": {"go": {}, "on": {}}, "starts": ["go"]})
    del spwn.env["GITHUB_TOKEN"]
    (
        spwn("allow"),
        spwn("emit", "w", "r", "go", env={"GITHUB_TOKEN": "first-token", "GITHUB_API_URL": f"{github.url}/a"}),
    )
    wait_until(lambda: spwn.json("runs")[0]["status"] == "parked")
    spwn("emit", "w", "r", "on")
    assert (spwn.wait_for_end()["result"], github.requests) == ("denied", [])


def test_a_scheduled_run_that_fails_says_so_in_the_inbox_once(spwn):
    spwn.main("throw new Error(`It broke at ${Date.now()}`)", meta={"schedule": "* * * * * *"})
    spwn("allow"), spwn("autostart", "w")
    wait_until(lambda: len(spwn.json("runs")) > 2)
    (note,) = spwn.json("inbox")
    assert note["text"].startswith("w failed: Error: It broke at") and note["text"].endswith("See `spwn logs w`")


def test_a_failure_that_a_key_replays_says_so(spwn):
    body = "await (await spwn.sessions.ensure({ key: 'k' })).prompt('fail with -1 No', { key: 'fix' })"
    spwn.main(body)
    first, second = (spwn("run", "w", "--allow", code=1).stderr for _ in range(2))
    assert "recorded" not in first and "as recorded for the key 'fix': to try again, give another key" in second


def test_stop_names_the_sessions_that_go_on(spwn):
    spwn.start(
        "await spwn.sessions.create({ prompt: 'sleep 1000' }); spwn.log('up'); await spwn.sleep(1e6)", until="up"
    )
    spwn("stop", "w")
    assert f"`spwn session interrupt {spwn.json('sessions')[0]['id'][:8]}`" in spwn.log()[-2]


def test_a_question_shows_where_and_how_to_answer_it(spwn):
    spwn.start("await spwn.ask('a', 'How many?', { schema: { type: 'integer' } })", until="in `spwn inbox`: How many?")
    (item,) = wait_until(Client(spwn.dir, home=spwn.home).inbox)
    assert item.schema == {"type": "integer"} and '[JSON that fits {"type": "integer"}]' in spwn("inbox").stdout
    assert 'Give JSON that fits {"type": "integer"}' in spwn("reply", item.id, "many", code=2).stderr


def test_a_misnamed_hook_is_named_by_the_doctor_and_by_a_verification(spwn):
    spwn.write(".spwn/hooks/session_integrate.sh", "true")
    spwn.write(".spwn/hooks/shared-functions.sh", "true")
    spwn.write(".spwn/hooks/session-integrate.sh.off", "true")
    spwn.result("await (await spwn.sessions.create()).verifyMerge()")
    refusal = spwn("session", "merge", spwn.json("sessions")[0]["id"], code=1).stderr
    for said in (spwn.log()[-1], spwn("doctor", code=None).stdout, refusal):
        assert said.count("is never run") == 1 and "did you mean 'session-integrate.sh'?" in said


def test_a_person_does_not_land_what_the_hook_refuses_unless_they_say_so(spwn):
    spwn.write(".spwn/hooks/session-integrate.sh", "! test -e broken")
    session = spwn.json("session", "new", "write a.txt 1")
    assert "is not run until `spwn allow`" in spwn("session", "merge", session["id"], code=1).stderr
    spwn("allow")
    spwn.write(f"{session['cwd']}/broken", "not even committed")
    assert "a check failed" in spwn("session", "merge", session["id"], code=1).stderr
    assert "Landed" in spwn("session", "merge", session["id"], "--no-verify").stdout


def test_a_client_refuses_a_folder_that_is_not_there(spwn):
    with pytest.raises(ClientError, match="there is no folder"):
        Client(spwn.dir / "nope", home=spwn.home)
