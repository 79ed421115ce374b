"""Defining an agent, and choosing which one is started."""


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
    assert output == "mine\n" and agents[0].items() >= {"id": "own", "name": "Né", "installed": True}.items()
    assert ("claude", "Claude Code", False) in [(each["id"], each["name"], each["installed"]) for each in agents]


def test_without_the_adapter_the_pinned_one_is_run_through_npx(spwn):
    spwn.add_program("claude", "")
    spwn.add_program("npx", 'echo "$@" >&2')
    error = spwn.result("return failure(() => spwn.sessions.create())", env={"SPWN_AGENT": ""})
    assert "--yes @agentclientprotocol/claude-agent-acp@0." in error["message"]
