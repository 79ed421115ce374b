"""Tools, policies, forks and steering, on the simulated agent."""

import json

import pytest

from tests.support.packages import install_zod
from tests.support.project import wait_until
from tests.support.sessions import on, session_with

pytestmark = pytest.mark.shared_server

ECHO = "{ echo: { description: 'Echoes', run: (input) => input } }"


def test_a_tool_gives_its_result_or_its_throw_and_cannot_wait_for_its_own_turn(spwn):
    said = spwn.result("""
        const tool = (run) => ({ description: "A tool", run });
        const session = await spwn.sessions.create({ tools: {
          where: tool(async ({ word }, { session }) => ({ word, id: session.id.length, has: await session.sh("ls").then((ran) => ran.stdout) })),
          quiet: tool(() => {}),
          throws: tool(() => { throw new Error("no such thing"); }),
          loops: tool((_, { session }) => session.prompt("say never")),
        } });
        return spwn.map(["where", "quiet", "throws", "loops", "lacking"], async (name) => (await session.prompt(`call ${name} with x`)).text);
    """)
    assert said[:3] == [
        'where gave: {"word":"x","id":36,"has":"README.md\\n"}',
        "quiet gave: Done.",
        "throws failed: no such thing",
    ]
    assert "failed: session.prompt would wait" in said[3] and "failed: there is no tool 'lacking'" in said[4]


@pytest.mark.parametrize("meta", [{}, {"events": {}}])
def test_a_tool_cannot_wait_for_its_own_turn_by_another_name_but_main_can_meanwhile(spwn, meta):
    said = spwn.result(
        """
        const begun = Promise.withResolvers(), awaited = Promise.withResolvers();
        const tool = (run) => ({ description: "A tool", run });
        const helper = await spwn.sessions.ensure({ key: "helper", tools: {
          loops: tool(async () => { await spwn.sleep(1), await null; return spwn.map([1], () => helper.prompt("say never")); }),
          tells: tool(async () => { await spwn.sleep(1); begun.resolve(); return awaited.promise; }),
        } });
        return spwn.step("all", async () => {
          const looped = await helper.prompt("call loops with x");
          await helper.send("call tells with x");
          await begun.promise;
          const turn = helper.waitForTurn();
          awaited.resolve("told");
          return [looped.text, (await turn).text];
        });
        """,
        meta=meta,
    )
    assert "failed: session.prompt would wait" in said[0] and said[1] == "tells gave: told"


@pytest.mark.own_server
def test_a_tool_whose_run_has_gone_fails_and_a_later_run_can_give_it_again(spwn):
    spwn.result("""
        const { promise, resolve } = Promise.withResolvers();
        const tools = { echo: { description: "Hangs", run: () => (resolve(), spwn.sleep(1e6)) } };
        await spwn.sessions.create({ key: "k", tools, prompt: "call echo with a" });
        await promise;
    """)
    for call in ("waitForTurn()", "prompt('call echo with b')"):
        assert "failed: the run that gave this tool has ended" in on(spwn, f"return session.{call}")["text"]
    spwn("shutdown")
    again = spwn.result(f"return (await spwn.sessions.find('k', {{ tools: {ECHO} }})).prompt('call echo with c')")
    assert again["text"] == 'echo gave: {"word":"c"}'


def test_a_tool_in_an_event_workflow_needs_no_step_and_is_not_called_at_a_wake(spwn):
    spwn.main(
        """
        const tools = { count: { description: "Counts", run: async () => { await null; await spwn.sh("echo x >> calls"); } } };
        const session = await spwn.sessions.ensure({ key: "k", tools });
        const turn = await session.prompt("call count with a", { key: "first" });
        await spwn.wait("go");
        return turn.text;
        """,
        meta={"events": {"go": {}}},
    )
    spwn("run", "w", "--allow", "--detach", "--id", "r")
    wait_until(lambda: spwn.json("runs")[0]["status"] == "parked"), spwn("emit", "w", "r", "go")
    assert spwn.wait_for_end()["result"] == "count gave: Done." and (spwn.dir / "calls").read_text() == "x\n"


@pytest.mark.own_server
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("tools: { 'a b': { description: 'd', run() {} } }", "letters, digits"),
        ("tools: { a: { run() {} } }", "description is required"),
        ("tools: { a: { description: 'd' } }", "needs a function"),
        ("tools: { a: { description: 'd', run() {}, schema: { type: 'string' } } }", "that of an object"),
        ("tools: { a: { description: 'd', run() {}, schema: { required: 1 } } }", "schema"),
        ("mcpServers: { spwn: { command: 'sh' } }", "is taken"),
        ("mcpServers: { a: { command: 'no-such-program' } }", "no program"),
        ("mcpServers: { a: { command: 'sh', url: 'http://a' } }", "either"),
        ("mcpServers: { a: { url: 'http://a' } }", "takes a command"),
        ("allow: ['a; b']", "not one command"),
        ("deny: ['rm'], permissionMode: 'bypassPermissions'", "asks nothing"),
        ("onPermission: 'allow'", "not a function"),
        ("env: { 'A=B': 'c' }", "cannot be a variable"),
        ("prompt: 'hi', files: ['binary']", "neither UTF-8 text nor"),
    ],
)
def test_bad_equipment_is_refused_and_leaves_nothing(spwn, options, words):
    spwn.write("binary", b"\xff\xfe\0")
    error = spwn.result(f"return failure(() => spwn.sessions.create({{ {options} }}))")
    assert error["code"] == "invalid" and words in error["message"], error
    assert spwn.branches() == spwn.worktrees() == spwn.json("sessions") == [] and not list(spwn.home.glob("*.mcp"))


@pytest.mark.own_server
def test_its_variables_outlive_the_server_beside_the_store_and_are_masked_and_held_back(spwn):
    secret = "sk-4f9a0c7e1b2d"
    spwn.result("await spwn.sessions.create({ key: 'k', env: { MY_TOKEN: 'sk-4f9a' + '0c7e1b2d' } })"), spwn("shutdown")
    turn, transcript = on(
        spwn, "return [await session.prompt('run `echo $MY_TOKEN | tee leak`'), await session.transcript()]"
    )
    assert turn["heldBack"] == ["leak"] and "MY_TOKEN" in transcript[-1]["blocks"][0]["text"]
    assert not any(secret.encode() in file.read_bytes() for file in spwn.home.glob("spwn.db*"))
    on(spwn, "await session.delete()")
    assert not list((spwn.home / "variables").iterdir())


@pytest.mark.own_server
def test_the_policy_comes_first_then_the_workflow_and_then_a_person(confining):
    turns, asked = confining.result("""
        const asked = [], answers = ["allow", "deny", new Error("broken")];
        function onPermission({ command }) {
          const answer = answers[asked.push(command) - 1];
          if (answer instanceof Error) throw answer;
          return answer;
        }
        const session = await spwn.sessions.create({ allow: ["touch *"], deny: ["touch no"], onPermission }), turns = [];
        for (const each of ["touch yes", "touch no", "echo > a", "echo > b", "echo > c"]) turns.push(await session.prompt(`run \\`${each}\\``));
        return [turns, asked];
    """)
    assert [bool(each.get("commit")) for each in turns] == [True, False, True, False, False]
    assert asked == ["echo > a", "echo > b", "echo > c"] and turns[4]["request"]["command"] == "echo > c"
    assert [[each["command"] for each in turn["refused"]] for turn in turns[:4]] == [[], ["touch no"], [], ["echo > b"]]


def test_ensure_gives_an_existing_session_its_new_policy(spwn):
    session_with(spwn, "true")
    turn = spwn.result("return (await spwn.sessions.ensure({ key: 'k', deny: ['touch'] })).prompt('run `touch a`')")
    assert turn["refused"] == [{"title": "touch a", "command": "touch a"}] and turn["commit"] is None


@pytest.mark.own_server
def test_a_fork_waits_for_the_turn_has_the_tools_and_is_made_once_for_its_key(confining):
    same, files, heard, called, length = confining.result(f"""
        const source = await spwn.sessions.create({{ system: "Be brief", tools: {ECHO}, prompt: "run `sleep 0.2; touch a`" }});
        const [fork, again] = await Promise.all([source.fork({{ key: "f" }}), source.fork({{ key: "f" }})]);
        const length = (await fork.transcript()).length;
        await source.delete();
        return [fork.id === again.id && fork.confined, (await fork.sh("ls")).stdout, (await fork.prompt("recall")).text,
          (await fork.prompt("call echo with a")).text, length];
    """)
    assert same and "a" in files.split() and heard == "Be brief\nrun `sleep 0.2; touch a`\nrecall"
    assert called == 'echo gave: {"word":"a"}' and length == 3


def test_steering_waits_for_a_turn_that_is_starting_and_refuses_when_there_is_none(spwn):
    turn, late, transcript = spwn.result("""
        const session = await spwn.sessions.create({ prompt: "await steering" });
        await session.steer("say Left");
        return [await session.waitForTurn(), await failure(() => session.steer("say Late")), await session.transcript()];
    """)
    assert turn["text"] == "Left\n\nSteered" and late["code"] == "conflict"
    assert ("user", "say Left") in [(each["role"], each["blocks"][0]["text"]) for each in transcript]


def test_a_prompt_attaches_files_follows_no_link_out_and_names_its_commit(spwn):
    outside = spwn.write("../user/key", "CANARY")
    (
        spwn.write("notes.md", "\ufeffIn ``` the project\r\n"),
        session_with(spwn, f"echo Mine > README.md; ln -s '{outside}' link"),
    )
    heard, link, lacking, made = on(
        spwn,
        """return [(await session.prompt("recall", { files: ["README.md", "notes.md"] })).text,
        await failure(() => session.prompt("recall", { files: ["link"] })), await failure(() => session.prompt("recall", { files: ["no"] })),
        await session.prompt("write a b", { commitMessage: "Add a\\n\\nIt was missing." })]""",
    )
    assert "```\nMine\n```" in heard and "````\nIn ``` the project\n````" in heard
    assert (link["code"], lacking["code"]) == ("denied", "not-found")
    assert spwn.git("log", "-1", "--format=%B", made["commit"]).startswith("Add a\n\nIt was missing.\n\nTurn ")


@pytest.mark.own_server
def test_a_session_in_another_project_is_found_by_its_key_and_lands_there(spwn):
    other = spwn.scratch / "other"
    spwn.git("clone", "-q", "-c", "user.name=T", "-c", "user.email=t@example.com", ".", str(other))
    create = (
        "const session = await spwn.sessions.ensure({ key: 'k', repo: '../other' }); await session.prompt('write a b')"
    )
    assert "not an allowed project" in spwn.result(f"return failure(async () => {{ {create} }})")["message"]
    spwn("allow", cwd=other)
    denied = spwn.result(f"return failure(async () => {{ {create} }})", meta={"permissions": {"sessions": True}})
    assert denied["code"] == "denied" and "projects" in denied["message"]
    spwn.result(create), spwn("shutdown")
    found = on(
        spwn,
        "await session.merge(); return [(await spwn.sessions.list()).length, !!await spwn.sessions.get(session.id)]",
    )
    assert found == [1, True] and (other / "a").read_text() == "b" and not (spwn.dir / "a").exists()
    assert len(spwn.json("sessions", cwd=other)) == 1 and spwn.branches() == []
    spwn.neighbour("third")
    assert (
        spwn.result("return failure(() => spwn.sessions.ensure({ key: 'k', repo: '../third' }))")["code"]
        == "duplicate-key"
    )


def test_an_agent_says_what_it_supports(spwn):
    supports = {each["id"]: each["supports"] for each in spwn.result("return spwn.agents.list()")}
    assert {"system", "tools", "fork"} <= set(supports["claude"]) and "fork" not in json.dumps(supports["gemini"])


def test_an_abort_interrupts_its_own_turn_and_no_other(spwn):
    first, queued, own, status = spwn.result("""
        const session = await spwn.sessions.create({ prompt: "await steering" });
        const aborted = (text) => session.prompt(text, { signal: AbortSignal.timeout(300) }).catch((error) => error.name);
        const queued = await aborted("await steering");
        await session.steer("say Go"), await session.waitForStatus(["idle", "done"]);
        return [await session.lastMessage(), queued, await aborted("sleep 600"), await session.mergeStatus()];
    """)
    assert (first, queued, own) == ("Go\n\nSteered", "TimeoutError", "TimeoutError")
    assert status["changedFiles"] == [] and not status["midTurn"]


def test_a_zod_schema_checks_and_shapes_a_tools_input_and_a_turns_value(spwn):
    install_zod(spwn)
    good, bad, value = spwn.result("""
        const { z } = await import("zod");
        const schema = z.object({ word: z.string().refine((word) => word !== "bad", "not that"), count: z.number().default(2) });
        const session = await spwn.sessions.create({ tools: { echo: { description: "Echoes", schema, run: (input) => input } } });
        const called = await spwn.map(["good", "bad"], async (word) => (await session.prompt(`call echo with ${word}`)).text);
        return [...called, (await session.prompt('say {"word": "a"};', { schema })).value];
    """)
    assert good == 'echo gave: {"word":"good","count":2}' and "word: not that" in bad
    assert value == {"word": "a", "count": 2}


def test_a_person_steers_and_forks_from_a_terminal(spwn):
    spwn("session", "new", "await steering", "--detach")
    (source,) = spwn.json("sessions")
    spwn("session", "steer", source["id"], "say Left")
    fork = spwn.json("session", "fork", source["id"])
    assert (
        fork["id"] != source["id"]
        and "await steering\nsay Left" in spwn("session", "send", fork["id"], "recall").stdout
    )


WAITS_IN_A_TOOL = """
    const ready = () => spwn.fs.exists("go").then((has) => has || (spwn.log("inside"), spwn.sleep(1e6)));
    const tools = { t: { description: "A tool", run: () => ready().then(() => "REAL") } };
    const session = await spwn.sessions.ensure({ key: "k", tools, onPermission: () => ready().then(() => "allow") });
    return session.prompt(%r, { key: "p" });
"""


@pytest.mark.own_server
@pytest.mark.parametrize("how", [["stop", "w"], ["shutdown"]])
def test_a_turn_whose_tool_was_cut_off_is_carried_on_by_a_resume(spwn, how):
    steps = "steps = [{ call = 't' }]"
    spwn.env["SPWN_SIMULATED_SCRIPT"] = str(spwn.write("../script.toml", f"[[turn]]\n{steps}"))
    spwn.start(WAITS_IN_A_TOOL % "Go", until="inside"), spwn(*how)
    wait_until(lambda: spwn.json("sessions")[0]["status"] == ("done" if "stop" in how else "idle"))
    spwn.write("go", ""), spwn("resume", "w")
    assert spwn.wait_for_end()["result"]["text"] == "t gave: REAL"


def test_a_request_that_a_stop_left_open_goes_to_the_resumed_runs_handler(spwn):
    spwn.start(WAITS_IN_A_TOOL % "ask to go; say Did", until="inside"), spwn("stop", "w")
    wait_until(lambda: spwn.json("inbox"))
    spwn.write("go", ""), spwn("resume", "w")
    assert spwn.wait_for_end()["result"]["text"] == "Did"


def test_a_run_that_ends_leaves_another_runs_tools_and_an_interrupt_aborts_a_call(spwn):
    spwn.main(f"await spwn.sessions.get(inputs.id, {{ tools: {ECHO} }})", name="other", meta={"inputs": {"id": {}}})
    said = spwn.result("""
        const { promise, resolve } = Promise.withResolvers();
        const run = (_, { session, signal }) => (session.interrupt(), spwn.sleep(1e6, { signal }).catch((error) => resolve(error.name)));
        const session = await spwn.sessions.create({ tools: { mine: { description: "Mine", run } } });
        await spwn.call("other", { id: session.id });
        await session.send("call mine with a");
        return promise;
    """)
    assert said == "AbortError"


def test_ensure_keeps_nothing_that_the_agent_refuses_and_says_a_new_system(spwn):
    refused, heard = spwn.result("""
        await (await spwn.sessions.ensure({ key: "k", system: "Old" })).prompt("say Hi");
        const refused = await failure(() => spwn.sessions.ensure({ key: "k", mcpServers: { a: { url: "http://a" } } }));
        const session = await spwn.sessions.ensure({ key: "k", system: "New" });
        return [refused, (await session.prompt("say Hi"), await session.prompt("recall")).text];
    """)
    assert refused["code"] == "invalid" and "standing instructions:\n\nNew\n\nsay Hi" in heard
