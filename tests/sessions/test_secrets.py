"""Secrets stay out of child processes, logs and transcripts."""

import json

from tests.support.project import wait_until


def test_tokens_stay_out_of_children_logs_and_transcripts(spwn):
    token, key = "ghp_dummy0123456789", "sk-dummy0123456789"
    spwn.write("../token", token)
    leak = f"env; cat '{spwn.scratch}/token'"
    spwn.write(".spwn/hooks/session-created.sh", leak)
    inherited = spwn.result(
        f"""
        const session = await spwn.sessions.create();
        await session.prompt({json.dumps(f"run `{leak}`")});
        spwn.log((await spwn.sh({json.dumps(leak)})).stdout, await session.transcript());
        return (await spwn.sh("env; cat /proc/$PPID/environ")).stdout.includes("ghp_");
        """,
        env={"GITHUB_TOKEN": token, "GH_TOKEN": token, "ANTHROPIC_API_KEY": key},
    )
    log = "\n".join(spwn.log())
    assert not inherited and "GITHUB_TOKEN" not in log and log.count("ANTHROPIC_API_KEY=***") == 3
    spwn("shutdown")
    stored = (spwn.home / "spwn.db").read_bytes()
    assert token.encode() not in stored and key.encode() not in stored


def test_the_next_prompts_sender_is_not_given_the_last_ones_secret(spwn):
    session = spwn.result("return spwn.sessions.create()", env={"FOO_API_KEY": "sk-dummy0123456789"})
    assert "[result] none" in spwn("session", "send", session["id"], "run `echo ${FOO_API_KEY:-none}`").stdout


def test_secrets_are_masked_wherever_they_are_shown_but_not_for_workflow_code(spwn):
    secrets = {"DB_PASSWORD": "hunter2hunter2", "STRIPE_SECRET": 'sk_"quoted"_1', "URL": "pg://app:s3cr3t-pass@host/a"}
    spwn.env |= secrets
    result = spwn.result("""
        const out = (await spwn.sh("echo $DB_PASSWORD $STRIPE_SECRET $URL")).stdout.trim();
        const session = await spwn.sessions.create({ prompt: `say ${out}` }), { text } = await session.waitForTurn();
        spwn.log(out, { out }); await spwn.post(out); spwn.state.set("out", out);
        return { out, isTrue: text === out && (await session.lastMessage()) === out && !out.includes("*") };
    """)
    assert result == {"out": "***DB_PASSWORD*** ***STRIPE_SECRET*** pg://app:***URL***@host/a", "isTrue": True}
    spwn.result("throw new Error((await spwn.sh('echo $DB_PASSWORD')).stdout)", name="throws", code=1)
    for name in secrets:
        del spwn.env[name]
    spwn("shutdown")
    session = spwn.json("sessions")[0]["id"]
    shown = [
        spwn.json(*command)
        for command in (["state", "w"], ["runs"], ["logs", "w"], ["inbox"], ["session", "show", session])
    ]
    for each in map(json.dumps, shown):
        assert "***DB_PASSWORD***" in each and not any(part in each for part in ("hunter2", "quoted", "s3cr3t"))


def test_a_questions_options_are_masked_and_the_workflow_gets_the_true_one(spwn):
    spwn.env["DB_PASSWORD"] = "hunter2hunter2"
    spwn.start("return (await spwn.ask('q', 'Which?', { options: ['use hunter2hunter2', 'none'] })).length")
    (item,) = wait_until(lambda: spwn.json("inbox"))
    assert item["options"] == ["use ***DB_PASSWORD***", "none"]
    spwn("reply", item["id"], item["options"][0])
    assert spwn.wait_for_end()["result"] == len("use hunter2hunter2")


def test_a_stored_secret_stays_masked_for_those_whose_variables_lack_it(spwn):
    secrets = {
        "STEP_KEY": 'from-a-"stép"',
        "STATE_KEY": "from-state-1",
        "INPUT_KEY": "from-an-input",
        "REPLY_KEY": "from-a-reply",
    }
    spwn.main(
        """
        const step = await spwn.step("read", async () => (await spwn.sh("printf %s $STEP_KEY")).stdout);
        await spwn.step("keep", async () => spwn.state.set("kept", (await spwn.sh("printf %s $STATE_KEY")).stdout));
        const reply = await (await spwn.sessions.ensure({ key: "s" })).prompt("say from-a-reply", { key: "k" });
        const all = [step, spwn.state.get("kept"), inputs.key, reply.text];
        spwn.log(...all, all);
        if (!(await spwn.fs.exists("mended"))) throw new Error("not yet");
        return all;
        """,
        meta={"inputs": {"key": {}}},
    )
    spwn("allow"), spwn("run", "w", "-i", "key=from-an-input", env=secrets, code=1), spwn("shutdown")
    spwn.write("mended", "")
    spwn("resume", "w")
    assert spwn.json("runs")[0]["result"] == [f"***{name}***" for name in secrets]
    assert "from-" not in json.dumps([spwn.json("runs"), spwn.json("logs", "w"), spwn.json("state", "w")])
