"""Sessions, on the simulated agent."""

import shutil

import pytest

from tests.support.processes import processes_of
from tests.support.project import alive, wait_until

pytestmark = pytest.mark.shared_server


@pytest.mark.own_server
def test_sessions_are_found_again_after_a_restart(spwn):
    made = spwn.result("""
        await spwn.sessions.create({ key: "first" });
        const session = await spwn.sessions.create({ key: "k", prompt: "say Kept" });
        await session.waitForStatus("done");
        return session;
    """)
    spwn.kill_server()
    assert spwn.result("""
        const session = await spwn.sessions.find("k");
        const before = session.awaitingTurn, turn = await session.waitForTurn(), after = session.awaitingTurn;
        await session.prompt("say Again");
        const keys = (await spwn.sessions.list()).map((each) => each.key);
        return [before, turn.text, after, session.sessionId, keys, await spwn.sessions.find("absent")];
    """) == [True, "Kept", False, made["sessionId"], ["first", "k"], None]
    assert spwn.result(
        f"""
        const theirs = await spwn.sessions.get("{made["id"]}");
        return [await spwn.sessions.find("k"), await spwn.sessions.list(), theirs.key, await spwn.sessions.get("no")];
        """,
        name="other",
    ) == [None, [], "k", None]


def test_a_turn_that_asks_for_permission_comes_back_blocked(spwn):
    blocked, status, refused, allowed = spwn.result("""
        const session = await spwn.sessions.create({ permissionMode: "default" });
        const blocked = await session.prompt("write a.txt x; say Written");
        const status = await session.status();
        await session.answer("deny");
        const refused = await session.waitForTurn();
        await session.prompt("write a.txt x; say Written");
        await session.answer("allow");
        return [blocked, status, refused, await session.waitForTurn()];
    """)
    assert blocked["blocked"] and blocked["status"] == status == "blockedPermission"
    assert blocked["request"]["title"] == "Write a.txt" and "> 1. Allow" in blocked["screen"]
    assert refused["commit"] is None and allowed["commit"] and allowed["text"] == "Written"


def test_a_blocked_session_outlives_its_run(spwn):
    spwn.result("await (await spwn.sessions.create()).prompt('ask to deploy')")
    (session,) = spwn.json("sessions")
    assert (session["status"], session["request"]["title"]) == ("blockedPermission", "deploy")


def test_the_transcript_has_every_kind_of_block(spwn):
    text, last, transcript = spwn.result("""
        const session = await spwn.sessions.create();
        const { text } = await session.prompt("think first; run `echo out; false`; say Ended.");
        return [text, await session.lastMessage(), await session.transcript()];
    """)
    assert text == last == "Starting.\n\nEnded."
    assert [(turn["role"], [block["kind"] for block in turn["blocks"]]) for turn in transcript] == [
        ("user", ["text"]),
        ("assistant", ["thinking", "text", "toolUse"]),
        ("user", ["toolResult"]),
        ("assistant", ["text"]),
    ]
    assert [turn["parentUuid"] for turn in transcript] == [None, *(turn["uuid"] for turn in transcript[:-1])]
    use, result = transcript[1]["blocks"][2], transcript[2]["blocks"][0]
    assert (result["id"], result["isError"], result["text"], use["name"]) == (use["id"], True, "out\n", "Bash")


def test_prompts_queue_and_a_draft_waits_for_the_next(spwn):
    assert spwn.result("""
        const session = await spwn.sessions.create();
        await session.send("say One", { submit: false });
        const status = await session.status();
        const turns = await Promise.all([session.prompt(" and two; sleep 0.1"), session.prompt("say Three")]);
        return [status, ...turns.map((turn) => turn.text)];
    """) == ["idle", "One and two", "Three"]


def test_a_timeout_leaves_the_turn_going_and_an_interrupt_ends_it(spwn):
    error, status, turn, later = spwn.result("""
        const session = await spwn.sessions.create({ prompt: "write half done; sleep 1000" });
        while ((await session.transcript()).length < 3) await spwn.sleep(10);
        const error = await failure(() => session.waitForTurn({ timeoutMs: 20 })), status = await session.status();
        await session.interrupt();
        return [error, status, await session.waitForTurn(), await session.prompt("say Back")];
    """)
    assert (error["code"], status, turn["status"], later["text"]) == ("timeout", "thinking", "idle", "Back")
    assert spwn.git("show", f"{turn['commit']}:half") == "done"


def test_a_failed_turn_rejects_and_the_session_goes_on(spwn):
    error, status, turn = spwn.result("""
        const session = await spwn.sessions.create();
        const error = await failure(() => session.prompt("write a 1; fail with -32603 overloaded"));
        return [error, await session.status(), await session.prompt("say Better")];
    """)
    assert (error["code"], status) == ("agent-error", "error") and "overloaded" in error["message"]
    assert spwn.git("show", f"{turn['commit']}:a") == "1"


def test_stop_leaves_sessions_alone_and_ends_headless_agents(spwn):
    spwn.start(f"""
        const session = await spwn.sessions.create({{ key: "k" }});
        await session.send("run `until [ -e '{spwn.scratch}/go' ]; do sleep 0.02; done`; say Finished");
        await spwn.agents.run("write kept 1; run `echo $$ > '{spwn.scratch}/pid'; sleep 1000`");
    """)
    headless = spwn.pid_from("pid")
    spwn("stop", "w")
    assert not alive(headless)
    assert spwn.git("show", f"{spwn.json('sessions')[1]['branch']}:kept") == "1"
    (spwn.scratch / "go").touch()
    assert spwn.result("return (await (await spwn.sessions.find('k')).waitForTurn()).text") == "Finished"


@pytest.mark.own_server
def test_agents_run_is_one_turn_with_nobody_to_ask(spwn):
    refused, wrote, failed, sessions = spwn.result("""
        const refused = await spwn.agents.run({ prompt: "ask to deploy" });
        const wrote = await spwn.agents.run({ prompt: "write a 1; spend 5 tokens; spend $0.25; say Yes", key: "k" });
        return [refused, wrote, await spwn.agents.run("exit with 3"), await spwn.sessions.list()];
    """)
    assert refused["ok"] and refused["text"] == "I was not allowed to: deploy"
    assert (wrote["ok"], wrote["error"], wrote["text"], wrote["sessionId"]) == (True, None, "Yes", sessions[1]["id"])
    assert (failed["ok"], failed["code"]) == (False, "agent-exited") and "code 3" in failed["error"]
    assert [session["key"] for session in sessions] == [None, "k", None]
    assert spwn.branches() == [sessions[1]["branch"]] and len(spwn.worktrees()) == 1
    assert spwn.json("runs")[0]["usage"] == wrote["usage"] == {"tokens": 5, "usd": 0.25}


@pytest.mark.own_server
@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("{ agent: 'cluade' }", "agent-missing", "did you mean 'claude'?"),
        ("{ agent: 'claude' }", "agent-missing", "npm install -g"),
        ("{ agent: 'broken' }", "agent-exited", "exited with code 7. Its last words: no licence"),
        ("{ agent: 'mute', readyTimeoutMs: 200 }", "timeout", "not ready within 0.2 s"),
        ("{ agent: 'misspelt' }", "invalid", "misspelt.toml: unknown key 'comand': did you mean 'command'?"),
        ("{ permissionMode: 'acceptedits' }", "invalid", "did you mean 'acceptEdits'?"),
        ("{ promt: 'x' }", "invalid", "did you mean 'prompt'?"),
    ],
)
def test_a_failed_create_leaves_nothing(spwn, options, code, words):
    spwn.write(".spwn/agents/broken.toml", "command = ['sh', '-c', 'echo no licence >&2; exit 7']")
    spwn.write(".spwn/agents/mute.toml", "command = ['sleep', '1000']")
    spwn.write(".spwn/agents/misspelt.toml", "comand = ['x']")
    error, found = spwn.result(
        f"return [await failure(() => spwn.sessions.create({{ key: 'k', ...{options} }})), await spwn.sessions.find('k')]"
    )
    assert error["code"] == code and words in error["message"]
    assert found is None and spwn.branches() == spwn.worktrees() == []


def test_sessions_need_a_repository_with_a_commit(spwn):
    shutil.rmtree(spwn.dir / ".git")
    error = spwn.result("return failure(() => spwn.sessions.create())")
    assert error["code"] == "git" and "is not a git repository" in error["message"]
    spwn.git("init", "-q")
    error = spwn.result("return failure(() => spwn.sessions.create())")
    assert error["code"] == "git" and "has no commit yet" in error["message"]


@pytest.mark.own_server
def test_an_idle_agent_is_closed_and_comes_back_with_its_conversation(spwn):
    spwn.configure(agent_idle_seconds=0.1)
    conversation = spwn.result(f"""
        const session = await spwn.sessions.create({{ key: "k" }});
        await session.prompt("run `echo $PPID > '{spwn.scratch}/pid'`");
        return session.sessionId;
    """)
    wait_until(lambda: not alive(spwn.pid_from("pid")))
    body = "const session = await spwn.sessions.find('k'); await session.prompt('say Hi'); return session.sessionId;"
    assert spwn.result(body) == conversation


@pytest.mark.own_server
def test_turns_past_max_agents_queue_and_a_blocked_one_holds_no_place(spwn):
    spwn.configure(max_agents=1)
    results = spwn.result(f"""
        await (await spwn.sessions.create()).prompt("ask to wait");
        const alone = "run `mkdir '{spwn.scratch}/busy' && sleep 0.1 && rmdir '{spwn.scratch}/busy' && touch alone`";
        return Promise.all([1, 2, 3].map(() => spwn.agents.run(alone)));
    """)
    assert all(result["commit"] for result in results)


def test_a_session_starts_from_any_ref_or_from_another_session(spwn):
    old = spwn.git("rev-parse", "HEAD")
    spwn.git("branch", "release/1")
    spwn.git("tag", "-a", "-m", "v1", "v1")
    spwn.commit({"newer": ""})
    *starts, made, codes = spwn.result("""
        const start = async (options) => {
          const session = await spwn.sessions.create(options);
          return [session.baseBranch, (await session.exec("git", ["rev-parse", "HEAD"])).stdout.trim()];
        };
        const author = await spwn.sessions.create({ base: "release/1" });
        const { commit } = await author.prompt("write a 1");
        const refused = [{ base: "nope" }, { base: "--all" }, { from: "nope" }, { from: author, base: "main" }];
        const codes = await spwn.map(refused, async (options) => (await failure(() => start(options))).code);
        return [await start({ base: "release/1" }), await start({ base: "v1" }), await start({ from: author }), await start({ from: author.id }), commit, codes];
    """)
    assert starts == [["release/1", old], [None, old], ["release/1", made], ["release/1", made]]
    assert codes == ["git", "git", "not-found", "invalid"]


@pytest.mark.own_server
def test_agents_run_can_work_in_a_folder_with_no_worktree_or_commit(spwn):
    spwn.write("docs/old", "")
    result = spwn.result("return spwn.agents.run({ prompt: 'write new 1', cwd: 'docs' })")
    assert result["ok"] and result["commit"] is None and spwn.branches() == []
    spwn("session", "delete", result["sessionId"])
    assert spwn.git("status", "--short", "-uall").split() == ["??", "docs/new", "??", "docs/old"]


def test_keys_choose_refuse_and_interrupt(spwn):
    screen, *texts, status, error = spwn.result("""
        const session = await spwn.sessions.create();
        const after = async (prompt, ...keys) => {
          await session.prompt(prompt);
          for (const key of keys) await (key.startsWith("type ") ? session.send(key.slice(5), { submit: false }) : session.press(key));
          return (await session.waitForTurn()).text;
        };
        await session.prompt("think first; ask which");
        await session.press("Down");
        const screen = await session.screen();
        await session.press("Enter");
        const texts = [
          (await session.waitForTurn()).text,
          await after("ask which", "Down", "Down", "Up", "Enter"), await after("ask which", "2"),
          await after("ask which", "type green", "Enter"), await after("ask to fly", "Escape"),
        ];
        await session.send("sleep 1000", { submit: false });
        await session.press("Enter");
        await session.press("C-c");
        return [screen, ...texts, (await session.waitForTurn()).status, (await failure(() => session.press("rm -rf"))).code];
    """)
    assert screen == "> think first; ask which\n\nStarting.\n\nWhich colour?\n  1. red\n> 2. blue"
    assert [text.split(": ")[1] for text in texts] == ["blue", "red", "blue", "green", "fly"]
    assert (status, error) == ("idle", "invalid")


@pytest.mark.own_server
def test_an_opening_question_is_reported_and_the_prompt_is_not_taken_for_done(spwn):
    body = """
        const session = await spwn.sessions.ensure({ key: "k", prompt: "ask to trust this folder; write a 1" });
        return session.awaitingTurn && session.waitForTurn();
    """
    assert spwn.result(body)["blocked"]
    assert spwn.result(body)["request"]["title"] == "trust this folder"
    spwn.kill_server()
    spwn("session", "show", spwn.json("sessions")[0]["id"])
    assert spwn.result(body)["blocked"]
    spwn("session", "answer", spwn.json("sessions")[0]["id"], "allow")
    assert spwn.result(body)["commit"]


@pytest.mark.own_server
def test_only_so_many_idle_agents_keep_a_process(spwn):
    spwn.configure(max_agents=2)
    spwn.result("await spwn.map([...Array(6).keys()], async () => (await spwn.sessions.create()).prompt('say Hi'))")
    wait_until(lambda: len(processes_of(spwn)) == 2)


def test_half_an_emoji_in_a_reply_ends_the_turn_like_any_other(spwn):
    agent = """
        import json, sys
        for request in map(json.loads, sys.stdin):
            update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "half \\ud83d"}}
            if request["method"] == "session/prompt":
                print(json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": {"update": update}}))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {"sessionId": "s"}}), flush=True)
    """
    spwn.write(".spwn/agents/simulated.toml", f'command = ["{{python}}", "{spwn.write("agent.py", agent)}"]')
    body = "const session = await spwn.sessions.create(); await session.prompt('Hi'); return session.lastMessage();"
    assert spwn.result(body) == "half \ufffd"
