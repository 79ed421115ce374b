"""Hooks, `spwn prompt` and `spwn.on`."""

import shutil

import pytest

from tests.support.project import ROOT, alive

pytestmark = pytest.mark.shared_server

SESSION_EVENTS = ["session-created", "session-ready", "session-turn", "session-deleted"]
ONE_SESSION = """
    const session = await spwn.sessions.create({ key: "k" });
    const turn = await session.prompt("write a 1");
    await session.delete();
    return { ...session, ...turn };
"""


def hook_lines(spwn):
    return [line["msg"].partition(": ")[2] for line in spwn.json("logs", "w") if line["level"] == "hook"]


@pytest.mark.own_server
def test_hooks_run_in_order_and_a_failure_is_only_logged(spwn):
    spwn.write(spwn.home / "hooks/session-created.d/z.sh", "echo home-z")
    spwn.write(spwn.home / "hooks/session-created.sh", "echo home")
    spwn.write(".spwn/hooks/session-created.sh", "echo own >&2; exit 3")
    spwn.write(".spwn/hooks/session-created.d/2-direct", "#!/bin/sh\necho direct", executable=True)
    spwn.write(".spwn/hooks/session-created.d/1.sh", "echo first", executable=True)
    spwn.write(".spwn/hooks/session-created.d/README", "echo never")
    spwn.result("await spwn.sessions.create()")
    assert hook_lines(spwn) == ["home", "home-z", "own", "first", "direct"]
    assert "the hook .spwn/hooks/session-created.sh failed: exit code 3" in spwn.log()


def test_each_event_has_its_folder_and_variables(spwn):
    show = 'echo "$SPWN_EVENT|$(pwd)|$SPWN_WORKTREE|$SPWN_PROJECT_DIR|$SPWN_WORKFLOW/$SPWN_WORKFLOW_RUN_ID|'
    for event in SESSION_EVENTS:
        more = (
            '$SPWN_TERMINAL_ID $SPWN_BRANCH $SPWN_BASE_BRANCH|$SPWN_SESSION_ID|$SPWN_TURN_UUID|$(git status -s)$(ls)"'
        )
        spwn.write(f".spwn/hooks/{event}.sh", show + more)
    for event in ("workflow-started", "workflow-stopped"):
        spwn.write(f".spwn/hooks/{event}.sh", show + '$SPWN_WORKFLOW_STATUS"')
    made = spwn.result(ONE_SESSION)
    run, cwd = spwn.json("runs")[0]["ref"], made["cwd"]
    session = f"{cwd}|{cwd}|{spwn.dir}|{run}|{made['id']} {made['branch']} main"
    assert hook_lines(spwn) == [
        f"workflow-started|{spwn.dir}|{spwn.dir}|{spwn.dir}|{run}|",
        f"session-created|{session}|||README.md",
        f"session-ready|{session}|{made['sessionId']}||README.md",
        f"session-turn|{session}|{made['sessionId']}|{made['turnUuid']}|README.md\na",
        f"session-deleted|{session}|{made['sessionId']}||README.md\na",
        f"workflow-stopped|{spwn.dir}|{spwn.dir}|{spwn.dir}|{run}|ok",
    ]


def test_workflow_stopped_is_told_how_the_run_ended(spwn):
    spwn.write(".spwn/hooks/workflow-stopped.sh", "echo $SPWN_WORKFLOW_STATUS")
    spwn.result("throw new Error()", code=1)
    assert hook_lines(spwn) == ["error"]
    spwn.write(".spwn/hooks/workflow-started.sh", "echo $$ > ../pid; sleep 1000")
    spwn.start("await spwn.fs.write('ran', '')")
    pid = spwn.pid_from("pid")
    spwn("stop", "w")
    assert hook_lines(spwn) == ["stopped"] and not alive(pid) and not (spwn.dir / "ran").exists()


def test_a_worktrees_hooks_never_run_nor_does_a_project_that_is_not_allowed(spwn):
    spwn.write(".spwn/hooks/session-created.sh", f"touch '{spwn.scratch}/ran'")
    spwn("session", "new", f"write .spwn/hooks/session-turn.sh touch '{spwn.scratch}/ran'")
    spwn.result("await (await spwn.sessions.list({ all: true }))[0].prompt('say Hi')")
    assert not (spwn.scratch / "ran").exists()


@pytest.mark.parametrize("first_line", ["", "#!/bin/sh\n", "#!/usr/bin/env bash\n"])
def test_a_hook_saved_on_windows_runs_all_the_same(spwn, first_line):
    script = f'{first_line}if true; then\n  echo "é $(basename "$0")"\nfi\n'.replace("\n", "\r\n")
    spwn.write(".spwn/hooks/workflow-started.sh", script.encode("utf-8-sig"), executable=True)
    spwn.result("")
    assert hook_lines(spwn) == ["é workflow-started.sh"]


@pytest.mark.own_server
def test_a_hook_that_hangs_is_ended_and_the_end_of_its_output_is_kept(spwn):
    spwn.configure(hook_timeout_seconds=2)
    spwn.write(".spwn/hooks/session-created.sh", "seq 100000; sleep 1000")
    assert spwn.result("return (await spwn.agents.run('say Hi')).ok")
    assert hook_lines(spwn)[0].endswith("100000\nit did not finish within 2 s, and was ended")


def test_what_a_hook_leaves_running_lasts_as_long_as_its_session(spwn):
    spwn.write(".spwn/hooks/session-created.sh", f"sleep 1000 & echo $! > '{spwn.scratch}/pid'")
    session = spwn.result("return (await spwn.sessions.create()).id")
    assert alive(spwn.pid_from("pid"))
    spwn("session", "delete", session)
    assert not alive(spwn.pid_from("pid"))


@pytest.mark.parametrize(
    ("handler", "said"),
    [
        ("({ options }) => options[1].label", "b 0"),
        ("async ({ options }) => options.map((each) => each.label)", "a,b 0"),
        (
            "async (p) => [p.event, p.header, p.multiSelect, p.question, (await spwn.sessions.get(p.session)).key].join('|')",
            "session-created|H|true|Which?|k 0",
        ),
        ("() => null", "2"),
        ("() => { throw new Error('no'); }", "2"),
        ("undefined", "2"),
    ],
)
def test_spwn_prompt_reaches_on_hook_prompt(spwn, handler, said):
    spwn.write(
        ".spwn/hooks/session-created.sh",
        'answer=$("$SPWN_BIN" prompt --header H --multi "Which?" a b); echo $answer $?',
    )
    spwn.result(f"await spwn.sessions.create({{ key: 'k', onHookPrompt: {handler} }})")
    assert hook_lines(spwn) == [said]


def test_the_last_run_to_find_a_session_answers_its_hooks(spwn):
    spwn.write(".spwn/hooks/session-turn.sh", "spwn prompt Who || echo declined")
    spwn.result("await spwn.sessions.create({ key: 'k', onHookPrompt: () => 'first' })")
    spwn.result("await (await spwn.sessions.find('k')).prompt('say Hi')")
    assert hook_lines(spwn) == ["declined"]
    spwn.result("await (await spwn.sessions.find('k', { onHookPrompt: () => 'third' })).prompt('say Hi')")
    assert hook_lines(spwn) == ["third"]


def test_spwn_prompt_outside_a_hook_is_misuse(spwn):
    spwn("prompt", "Which?", code=3)
    spwn("prompt", code=3)
    spwn("prompt", "Which?", env={"SPWN_HOOK": "stale"}, code=3)


@pytest.mark.own_server
def test_events_come_after_their_hooks_for_every_session_in_the_project(spwn):
    spwn.write(".spwn/hooks/session-turn.sh", f"touch '{spwn.dir}/hooked'")
    spwn.start(
        f"""
        const seen = [], undone = () => seen.push("undone");
        spwn.on("status", undone)();
        spwn.on("session-ready", () => {{ throw new Error("in a handler"); }});
        for (const name of [...{SESSION_EVENTS}, "status"]) spwn.on(name, (event) => seen.push(event));
        let hooked;
        spwn.on("session-turn", () => (hooked = spwn.fs.exists("hooked")));
        spwn.log("listening");
        await new Promise((done) => spwn.on("session-deleted", done));
        return [seen, await hooked, await failure(() => spwn.on("session-trun", undone))];
        """,
        name="listener",
        until="listening",
    )
    made = spwn.result(ONE_SESSION)
    seen, hooked, error = spwn.wait_for_end("listener")["result"]
    names = [event.get("event") or event["status"] for event in seen]
    assert names == ["session-created", "session-ready", "thinking", "done", "session-turn", "session-deleted"]
    about = {
        "terminalId": made["id"],
        "sessionId": made["sessionId"],
        "turnUuid": made["turnUuid"],
        "branch": made["branch"],
    }
    assert seen[4].items() >= {**about, "worktree": made["cwd"], "workflow": {"name": "w", "key": "k"}}.items()
    assert hooked and error["code"] == "invalid" and "in a handler" in spwn.log("listener")[1]


@pytest.mark.own_server
def test_the_example_hooks(spwn):
    shutil.copytree(ROOT / "examples" / "hooks", spwn.dir / ".spwn" / "hooks")
    spwn.add_to_path(shutil.which("node"), shutil.which("npm"))
    spwn.write("scripts/seed", "#!/bin/sh\ntouch seeded", executable=True)
    package = '{"name": "p", "scripts": {"postinstall": "touch installed"}}'
    lock = '{"name": "p", "lockfileVersion": 3, "packages": {"": {"name": "p"}}}'
    spwn.git("add", "scripts")
    spwn.commit({"package.json": package, "package-lock.json": lock})
    spwn.write(".env", "KEY=secret")
    offline = {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
    body = "return (await spwn.sessions.create({ onHookPrompt: () => 'yes' })).prompt('say Hi')"
    turn = spwn.result(body, env=offline)
    assert turn["heldBack"] == [".env"]
    (worktree,) = spwn.worktrees()
    assert (worktree / "installed").exists() and (worktree / "seeded").exists() and turn["commit"] is None


@pytest.mark.own_server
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
