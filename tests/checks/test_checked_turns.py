"""`schema`, `verify` and `recovery` on a prompt."""

import json

import pytest

from tests.support.mock_model import script
from tests.support.project import alive, wait_until
from tests.support.real_agents import Claude

pytestmark = pytest.mark.shared_server

SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer", "description": "How many"}}}
AT_ONCE = {"retry": {"base_delay_ms": 0}}


def play(spwn, **steps_by_pattern):
    """`first` is played for the prompt "Go", and `repair` for a correction."""
    patterns = {"first": "^Go", "repair": "^(These checks|Your last turn failed)", "resume": "Continue"}
    rules = [f"[[turn]]\nwhen = '{patterns[name]}'\nsteps = [{steps}]\n" for name, steps in steps_by_pattern.items()]
    spwn.env["SPWN_SIMULATED_SCRIPT"] = str(spwn.write(spwn.scratch / "script.toml", "".join(rules)))


def prompt(spwn, **options):
    """The result or the error, with the prompts that the agent was sent."""
    return spwn.result(f"""
        const session = await spwn.sessions.ensure({{ key: "k" }});
        const turn = await session.prompt("Go", {json.dumps(options)}).catch((e) => ({{ ...e, message: e.message }}));
        const sent = (await session.transcript()).filter((m) => m.role === "user" && m.blocks[0].kind === "text");
        return {{ ...turn, cwd: session.cwd, sent: sent.map((m) => m.blocks[0].text) }};
    """)


def modes(turn):
    return [attempt["mode"] for attempt in turn["attempts"]]


def test_a_misfit_goes_back_by_field_and_the_answer_is_found_in_prose(spwn):
    play(
        spwn,
        first="""{ say = '{"n": "three"}', tokens = 0 }, { tokens = 5 }""",
        repair="""{ say = 'Sorry: {"n": 3}.' }, { tokens = 7 }""",
    )
    turn = prompt(spwn, schema=SCHEMA)
    assert (turn["value"], modes(turn), turn["usage"]["tokens"]) == ({"n": 3}, ["run", "repair"], 12)
    assert json.dumps(SCHEMA, indent=2) in turn["sent"][0]
    assert "n: 'three' is not of type 'integer'" in turn["sent"][1]


def test_a_repair_holds_only_the_failures(spwn):
    play(spwn, first="""{ write = "a" }, { say = '{"n": 1}' }""", repair='{ write = "b" }, { say = "Done" }')
    turn = prompt(spwn, verify={"files_exist": ["a", "b"]}, schema=SCHEMA)
    assert turn["report"]["ok"] and turn["value"] == {"n": 1}
    assert "file_exists b" in turn["sent"][1] and "file_exists a" not in turn["sent"][1] and "Go" not in turn["sent"][1]
    assert spwn.git("ls-tree", "--name-only", turn["commit"]).split() == ["README.md", "a", "b"]


@pytest.mark.parametrize(
    ("options", "code", "turns"),
    [
        ({"schema": SCHEMA}, "schema", 3),
        ({"verify": {"files_exist": "b"}, "recovery": {"repair": {"max_attempts": 1}}}, "verify", 2),
        ({"verify": {"files_exist": "b"}, "recovery": {"repair": {"enabled": False}}}, "verify", 1),
        ({"verify": {"files_exist": "b", "commands": {"exec": "no-such-program"}}}, "check-fault", 1),
    ],
)
def test_repairs_are_bounded_and_nothing_is_discarded(spwn, options, code, turns):
    play(spwn, first='{ write = "a" }')
    error = prompt(spwn, **options)
    assert (error["code"], len(error["sent"]), len(error["attempts"])) == (code, turns, turns)
    assert "a" in spwn.git("ls-tree", "--name-only", "HEAD", cwd=error["cwd"]).split()


def test_a_mistake_is_refused_before_any_prompt_is_paid_for(spwn):
    mistakes = [
        {"verify": {"exists": "a"}},
        {"verify": {"matches": {"path": "a", "pattern": "("}}},
        {"schema": {"type": "text"}},
        {"schema": {"$ref": "#/$defs/gone"}},
        {"recovery": {"retries": 1}},
        {"recovery": {"retry": {"class_attempts": {"capacity": 1}}}},
    ]
    assert [(found["code"], found["sent"]) for found in (prompt(spwn, **each) for each in mistakes)] == [
        ("invalid", [])
    ] * 6


def test_changed_paths_are_counted_from_before_the_prompt(spwn):
    play(spwn, first='{ write = "wanted" }, { write = "stray" }', repair='{ run = "rm stray" }')
    turn = prompt(spwn, verify={"changed_paths_only": ["wanted"]})
    assert modes(turn) == ["run", "repair"] and "stray" in turn["sent"][1]


def test_a_persons_uncommitted_files_are_not_the_agents_to_undo(spwn):
    spwn.write("mine.txt", "mine")
    result = spwn.result('return spwn.agents.run("write a A", { cwd: ".", verify: { changed_paths_only: "a" } });')
    assert result["ok"] and modes(result) == ["run"]


@pytest.mark.parametrize(
    ("message", "retry", "kind", "retries"),
    [
        ("Overloaded", {}, "provider_capacity", 5),
        ("Oops", {}, "provider_runtime_claim", 3),
        ("Oops", {"max_attempts": 0}, "provider_runtime_claim", 0),
        ("Overloaded", {"max_attempts": 3, "class_attempts": {"provider_capacity": 1}}, "provider_capacity", 1),
    ],
)
def test_retries_go_by_the_class_of_failure(spwn, message, retry, kind, retries):
    play(spwn, first=f'{{ fail = "{message}" }}')
    error = prompt(spwn, recovery={"retry": {"base_delay_ms": 0, **retry}})
    assert (error["code"], error["sent"]) == ("agent-error", ["Go"] * (1 + retries))
    assert {attempt["failureClass"] for attempt in error["attempts"]} == {kind}


def test_an_agent_that_dies_is_resumed_and_spends_no_retry(spwn):
    play(spwn, first="{ exit = 1 }", resume='{ write = "a" }')
    turn = prompt(spwn, verify={"files_exist": "a"}, recovery=AT_ONCE)
    assert [(each["mode"], each["resumes"]) for each in turn["attempts"]] == [("run", 1)] and turn["commit"]


def test_work_that_passes_is_kept_though_the_agent_then_failed(spwn):
    play(spwn, first='{ write = "a" }, { fail = "Oops" }')
    turn = prompt(spwn, verify={"files_exist": "a"})
    assert turn["sent"] == ["Go"] and turn["commit"] and turn["status"] == "done"


def test_what_a_failed_turn_had_said_is_no_answer(spwn):
    play(spwn, first="""{ say = 'For example {"n": 0}' }, { fail = "Oops" }""")
    assert prompt(spwn, schema=SCHEMA, recovery={"retry": {"max_attempts": 0}})["code"] == "agent-error"


@pytest.mark.own_server
def test_what_a_check_writes_is_not_blamed_on_the_agent_and_survives_a_crash(spwn):
    play(spwn, first='{ write = "a" }')
    pid = spwn.scratch / "pid"
    command = {
        "run": f"echo log > out.log; test -e '{pid}' || {{ echo $$ > '{pid}'; exec sleep 600; }}; echo new > README.md",
        "regenerates": "README.md",
    }
    options = {"key": "once", "verify": {"commands": command, "changed_paths_only": ["a", "out.log"]}}
    spwn.start(f'await (await spwn.sessions.ensure({{ key: "k" }})).prompt("Go", {json.dumps(options)});')
    spwn.pid_from("pid")
    spwn.kill_server()
    turn = prompt(spwn, **options)
    assert modes(turn) == ["run"] and spwn.git("show", f"{turn['commit']}:README.md") == "new"
    assert "backup" not in spwn.git("log", "--name-only", turn["commit"])


def test_a_blocked_turn_is_still_checked_once_it_is_answered(spwn):
    play(spwn, first='{ permission = "make" }', repair='{ write = "a" }')
    turn = spwn.result("""
        const session = await spwn.sessions.create();
        if (!(await session.prompt("Go", { verify: { files_exist: "a" } })).blocked) return null;
        await session.answer("allow");
        return session.waitForTurn();
    """)
    assert modes(turn) == ["run", "repair"]


def test_a_key_whose_check_could_not_run_is_checked_again_and_not_sent_again(spwn):
    play(spwn, first='{ write = "a" }')
    options = {"key": "once", "verify": {"commands": {"exec": "checker"}, "changed_paths_only": "a"}}
    assert prompt(spwn, **options)["code"] == "check-fault"
    spwn.add_program("checker", "true")
    for _ in range(2):
        turn = prompt(spwn, **options)
        assert turn["report"]["ok"] and turn["commit"] and turn["sent"] == ["Go"]


@pytest.mark.own_server
@pytest.mark.parametrize("ending", ["stop", "crash"])
def test_a_check_that_is_cut_off_ends_and_is_taken_up_with_its_bounds(spwn, ending):
    play(spwn, first='{ write = "a" }', repair='{ write = "b" }')
    once = f"test -e b && test ! -e '{spwn.scratch}/pid' && echo $$ > '{spwn.scratch}/pid' && exec sleep 600; false"
    options = {"key": "once", "verify": {"commands": once}}
    spwn.start(f'await (await spwn.sessions.ensure({{ key: "k" }})).prompt("Go", {json.dumps(options)});')
    pid = spwn.pid_from("pid")
    spwn("stop", "w") if ending == "stop" else spwn.kill_server()
    spwn("runs")
    wait_until(lambda: not alive(pid))
    error = prompt(spwn, **options)
    assert (error["code"], len(error["sent"]), modes(error)) == ("verify", 3, ["run", "repair", "repair"])


def test_an_interrupt_ends_the_loop(spwn):
    play(spwn, first='{ fail = "Oops" }')
    spwn.start(
        'await (await spwn.sessions.create()).prompt("Go", { recovery: { retry: { base_delay_ms: 1e6 } } });',
        until="attempt 2",
    )
    spwn("session", "interrupt", spwn.json("sessions")[0]["id"])
    assert "interrupted" in spwn.wait_for_end()["error"]


@pytest.mark.own_server
def test_a_real_agent_repairs_its_work(spwn, model):
    agent = Claude(spwn, model)
    check = f"test -e made.txt || {{ echo '{script(agent.write('made.txt'), {'text': '[7]'})}'; false; }}"
    options = {
        "prompt": script({"text": "Done, honestly."}),
        "verify": {"commands": {"exec": "sh", "args": ["check.sh"]}},
        "schema": {"type": "array"},
    }
    spwn.commit({"check.sh": check.replace("\\n", "")})
    result = spwn.result(f"return spwn.agents.run({json.dumps(options)});")
    assert (result["ok"], result["value"], modes(result)) == (True, [7], ["run", "repair"])
