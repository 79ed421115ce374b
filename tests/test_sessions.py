"""Sessions, on the simulated agent."""

import shutil
from pathlib import Path

import pytest

from tests.support.project import alive, wait_until


def test_a_turn_is_committed_on_the_sessions_own_branch(spwn):
    spwn.write("mine.txt", "a person's uncommitted work")
    session, first, second = spwn.result("""
        const session = await spwn.sessions.create({ key: 7, title: "Add é", prompt: "write dir/é.txt one; say Done" });
        const fields = { ...session };
        return [fields, await session.waitForTurn(), await session.prompt("say Nothing to do")];
    """)
    branch = f"spwn/{session['id'][:8]}"
    expected = {"title": "Add é", "kind": "agent", "agent": "simulated", "workflow": "w", "key": "7", "branch": branch}
    assert session.items() >= {**expected, "baseBranch": "main", "awaitingTurn": True}.items()
    assert Path(session["cwd"]).is_relative_to(spwn.home / "worktrees")
    assert (first["text"], first["status"], first["commit"]) == ("Done", "done", spwn.git("rev-parse", branch))
    assert first["usage"] == {"tokens": None, "usd": None} and second["commit"] is None
    assert spwn.git("show", f"{branch}:dir/é.txt") == "one"
    assert spwn.git("log", "--format=%s by %an", f"main..{branch}") == "Add é by Test"
    assert spwn.git("status", "--short", cwd=session["cwd"]) == ""
    assert spwn.git("status", "--short") == "?? mine.txt"
    assert [(each["id"], each["status"]) for each in spwn.json("sessions")] == [(session["id"], "done")]


def test_a_commit_holds_deletions_renames_modes_and_odd_names(spwn):
    spwn.commit({"gone": "1", "moved": "2", "tool": "3", "becomes-a-folder": "4", ".gitignore": "*.log\n"})
    script = "rm gone becomes-a-folder; git mv moved there; chmod +x tool; mkdir becomes-a-folder; touch becomes-a-folder/x ./-f '*' a.log"
    cwd = spwn.result(f"""
        const session = await spwn.sessions.create();
        await session.prompt("run `{script}`");
        return session.cwd;
    """)
    assert spwn.git("status", "--short", "--ignored", cwd=cwd) == "!! a.log"
    assert len(spwn.git("diff", "--name-only", "--no-renames", "main", cwd=cwd).splitlines()) == 8


def test_a_commit_needs_no_identity(spwn):
    spwn.git("config", "--remove-section", "user")
    spwn.git("config", "user.useConfigOnly", "true")
    commit = spwn.result("return (await spwn.agents.run('write a b')).commit")
    assert spwn.git("log", "-1", "--format=%an", commit) == "spwn"


def test_work_on_a_branch_of_the_agents_own_still_reaches_the_sessions(spwn):
    branch = spwn.result("""
        const session = await spwn.sessions.create();
        await session.prompt("run `git checkout -qb own; touch a; git add a; git commit -qm a; touch b`");
        return session.branch;
    """)
    assert spwn.git("ls-tree", "--name-only", branch).split() == ["README.md", "a", "b"]
    assert spwn.git("log", "-1", "--format=%s", "own") == "a"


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


def test_delete_removes_the_worktree_and_branch_and_ends_waits(spwn):
    assert spwn.result("""
        const session = await spwn.sessions.create({ key: "k", prompt: "sleep 1000" });
        const waiting = failure(() => session.waitForTurn());
        await Promise.all([session.delete(), session.delete()]);
        return [(await waiting).code, (await failure(() => session.send("x"))).code, await spwn.sessions.find("k")];
    """) == ["not-found", "not-found", None]
    assert spwn.branches() == spwn.worktrees() == []
    assert len(spwn.git("worktree", "list").splitlines()) == 1 and spwn.git("for-each-ref", "refs/spwn") == ""


def test_agents_run_is_one_turn_with_nobody_to_ask(spwn):
    refused, wrote, failed, sessions = spwn.result("""
        const refused = await spwn.agents.run({ prompt: "ask to deploy", key: "k" });
        const wrote = await spwn.agents.run({ prompt: "write a 1; spend 5 tokens; spend $0.25; say Yes", key: "k" });
        return [refused, wrote, await spwn.agents.run("exit with 3"), await spwn.sessions.list()];
    """)
    assert refused["ok"] and refused["text"] == "I was not allowed to: deploy"
    assert (wrote["ok"], wrote["error"], wrote["text"], wrote["sessionId"]) == (True, None, "Yes", sessions[1]["id"])
    assert (failed["ok"], failed["code"]) == (False, "agent-exited") and "code 3" in failed["error"]
    assert [session["key"] for session in sessions] == [None, "k", None]
    assert spwn.branches() == [sessions[1]["branch"]] and len(spwn.worktrees()) == 1
    assert spwn.json("runs")[0]["usage"] == wrote["usage"] == {"tokens": 5, "usd": 0.25}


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


def test_the_simulated_agent_is_never_used_unasked(spwn):
    error = spwn.result("return failure(() => spwn.sessions.create())", env={"SPWN_AGENT": ""})
    assert error["code"] == "agent-missing" and "no coding agent is installed" in error["message"]
    spwn.configure(default_agent="simulated")
    assert spwn.result("return (await spwn.sessions.create()).agent", env={"SPWN_AGENT": ""}) == "simulated"


def test_an_agent_is_a_file(spwn):
    definition = """
        name = "Né"
        command = ["{python}", "-m", "spwn.agents.simulated"]
        [env]
        WORD = "mine"
        [modes]
        acceptEdits = "bypassPermissions"
    """
    spwn.write(spwn.home / "agents" / "own.toml", definition.replace("\n", "\r\n").encode("utf-8-sig"))
    agents, output = spwn.result("""
        const session = await spwn.sessions.create();
        await session.prompt("ask to go on; run `echo $WORD`");
        return [await spwn.agents.list(), (await session.transcript()).at(-1).blocks[0].text];
    """, env={"SPWN_AGENT": ""})  # fmt: skip
    assert output == "mine\n" and agents[0] == {"id": "own", "name": "Né", "installed": True}
    assert {"id": "claude", "name": "Claude Code", "installed": False} in agents


def test_without_the_adapter_the_pinned_one_is_run_through_npx(spwn):
    spwn.add_program("claude", "")
    spwn.add_program("npx", 'echo "$@" >&2')
    error = spwn.result("return failure(() => spwn.sessions.create())", env={"SPWN_AGENT": ""})
    assert "--yes @agentclientprotocol/claude-agent-acp@0." in error["message"]


def test_sessions_need_a_repository_with_a_commit(spwn):
    shutil.rmtree(spwn.dir / ".git")
    error = spwn.result("return failure(() => spwn.sessions.create())")
    assert error["code"] == "git" and "is not a git repository" in error["message"]
    spwn.git("init", "-q")
    error = spwn.result("return failure(() => spwn.sessions.create())")
    assert error["code"] == "git" and "has no commit yet" in error["message"]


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


def test_turns_past_max_agents_queue_and_a_blocked_one_holds_no_place(spwn):
    spwn.configure(max_agents=1)
    results = spwn.result(f"""
        await (await spwn.sessions.create()).prompt("ask to wait");
        const alone = "run `mkdir '{spwn.scratch}/busy' && sleep 0.1 && rmdir '{spwn.scratch}/busy' && touch alone`";
        return Promise.all([1, 2, 3].map(() => spwn.agents.run(alone)));
    """)
    assert all(result["commit"] for result in results)
