"""`spwn.call`: what a child is given, what its parent gets back, and what is refused."""

import json

import pytest

from tests.support.project import wait_until

SECRET = "s3cr3t-Value-0042"
EVENTS = {"events": {"go": {}}}


def statuses(spwn):
    return sorted((run["workflow"], run["status"]) for run in spwn.json("runs"))


def test_a_call_gives_the_result_or_throws_the_error_with_secrets_masked_only_where_shown(spwn):
    spwn.main(
        """
        const token = (await spwn.sh("printf $DEPLOY_TOKEN")).stdout;
        if (inputs.how === "throw") throw Object.assign(new RangeError(`no ${token}`, { cause: 7 }), { code: "mine", n: 1 });
        if (inputs.how === "stall") await new Promise(() => {});
        return { token };
        """,
        name="child",
        meta={"inputs": {"how": {}}},
    )
    found = spwn.result(
        f"""
        const found = [], hidden = (text) => text.replace({json.dumps(SECRET)}, "the real one");
        for (const options of [undefined, {{ key: "a" }}]) found.push(hidden((await spwn.call("child", {{}}, options)).token));
        const error = await spwn.call("child", {{ how: "throw" }}, {{ key: "b" }}).catch((error) => error);
        found.push([error instanceof RangeError, hidden(error.message), error.code, error.n, error.cause, error.run.split("/")[0]]);
        return [...found, (await failure(() => spwn.call("child", {{ how: "stall" }}))).message.slice(0, 29)];
        """,
        env={"DEPLOY_TOKEN": SECRET},
    )
    thrown = [True, "no the real one", "mine", 1, 7, "child"]
    assert found == ["the real one", "the real one", thrown, "main is waiting for a promise"]
    *children, parent = spwn.json("runs")
    assert [run["parent"] for run in children] == [parent["ref"]] * 4 and parent["parent"] is None
    assert SECRET not in json.dumps(children) and f"called by {parent['ref']}" in spwn("runs").stdout


@pytest.mark.shared_server
def test_children_run_side_by_side_and_beside_a_run_of_their_own_workflow(spwn):
    meet = """
        if (inputs.alone) await spwn.untilStopped();
        spwn.state.set(spwn.workflow.runId, true);
        while (Object.keys(spwn.state.all()).length < 3) await spwn.sleep(5);
        return (await spwn.agents.run({ prompt: `say ${inputs.n}`, key: "same", cwd: "." })).text;
    """
    spwn.main(meet, name="child", meta={"inputs": {"alone": {"default": False}, "n": {}}})
    spwn("run", "child", "--allow", "--detach", "-i", "alone=true")
    assert spwn.result('return spwn.map(["1", "2", "3"], (n) => spwn.call("child", { n }));') == ["1", "2", "3"]


@pytest.mark.shared_server
def test_more_children_than_may_be_live_at_once_take_turns(spwn):
    spwn.main("await spwn.wait('go'); return 1;", name="child")
    spwn.start('await Promise.all([...Array(66)].map(() => spwn.call("child")));')
    wait_until(lambda: len(spwn.json("runs", "child")) == 64)
    spwn("emit", "child", spwn.json("runs", "child")[0]["id"], "go")
    wait_until(lambda: len(spwn.json("runs", "child")) == 65)
    spwn("stop", "w")
    assert statuses(spwn) == [("child", "finished"), *[("child", "stopped")] * 64, ("w", "stopped")]


@pytest.mark.shared_server
def test_a_key_names_one_child(spwn):
    spwn.main("return spwn.workflow.runId;", name="child", meta={"inputs": {"n": {"type": "number"}}})
    refused, ids, other = spwn.result("""
        const call = (inputs, more) => spwn.call("./child.js", inputs, { key: 1, ...more });
        const refused = await failure(() => call({ n: "one" }));
        const ids = [...await Promise.all([call({ n: 1 }), call({ n: 1 })]), await call({ n: 1 })];
        await failure(() => call({ n: 1 }, { misspelt: true }));
        return [refused.code, ids, (await failure(() => call({ n: 2 }))).code];
    """)
    assert (refused, other) == ("invalid", "duplicate-key")
    assert ids == [run["id"] for run in spwn.json("runs", "child")] * 3


def test_what_cannot_be_called_is_a_clear_error_and_leaves_no_run(spwn):
    stranger = spwn.neighbour("stranger", allowed=False)
    stranger.main("return 1;", name="child")
    before = sorted(stranger.dir.rglob("*"))
    spwn.main("return 1;", name="child", meta={"inputs": {"n": {"type": "number", "required": True}}})
    spwn.main("", name="daemon", meta={"keepAlive": True})
    cases = {
        '"chlid"': ("not-found", "did you mean 'child'"),
        '"child"': ("invalid", "for child, the input 'n' is required"),
        '"child", { m: 1 }': ("invalid", "unknown input 'm'"),
        '"child", [1]': ("invalid", "spwn.call: inputs"),
        '"child", { n: new Set() }': ("invalid", "is not JSON"),
        '"child", { n: 1 }, { keys: "a" }': ("invalid", "keys"),
        '"child", { n: 1 }, { key: {} }': ("invalid", "key should be"),
        '"child", { n: 1 }, "a"': ("invalid", "options should be an object"),
        '"child", { n: 1 }, { signal: new AbortController().signal }': ("invalid", "takes no signal"),
        'null, {}, { key: "a" }': ("invalid", "spwn.call: workflow"),
        '"w"': ("invalid", "cycle: w > w"),
        '"daemon"': ("invalid", "never give a result"),
        '"child", {}, { project: "../stranger" }': ("denied", "is not an allowed project"),
        '"child", {}, { project: "../nowhere", key: "b" }': ("not-found", "no project at '../nowhere'"),
    }
    errors = spwn.result(f"return [{', '.join(f'await failure(() => spwn.call({call}))' for call in cases)}];")
    for error, (code, words) in zip(errors, cases.values(), strict=True):
        assert error["code"] == code and words in error["message"], error
    assert statuses(spwn) == [("w", "finished")] and sorted(stranger.dir.rglob("*")) == before


@pytest.mark.shared_server
def test_calls_go_sixteen_deep_and_never_round(spwn):
    for n in range(17):
        spwn.main(f'return inputs.last == {n} ? "deep" : spwn.call(inputs.last < 0 && {n} == 2 ? "c0" : "c{n + 1}", inputs);',
                  name=f"c{n}", meta={"inputs": {"last": {"type": "number"}}})  # fmt: skip
    deep, deeper, cycle = spwn.result(
        'return spwn.map([15, 16, -1], (last) => failure(() => spwn.call("c0", { last })));'
    )
    assert deep == {"unexpected": "deep"} and "at most 16 deep" in deeper["message"]
    assert cycle["message"].endswith("cycle: w > c0 > c1 > c2 > c0") and spwn.json("runs", "c16") == []


def test_a_child_has_only_the_permissions_that_all_above_it_have_even_in_another_project(spwn):
    other, third = spwn.neighbour("other"), spwn.neighbour("third")
    third.main("return 1;", name="leaf")
    other.main(
        """
        const tries = [() => spwn.exec("true"), () => spwn.exec("false"), () => spwn.exec("pwd"), () => spwn.fs.read("README.md"),
          () => spwn.fs.write("a.txt", ""), () => spwn.sessions.list(), () => spwn.call("leaf", {}, { project: "../third" })];
        return [spwn.project.name, ...await spwn.map(tries, async (each) => (await failure(each)).message?.split(": add ")[1] ?? "ok")];
        """,
        name="leaf",
        meta={"permissions": {"exec": ["true", "false"], "fs": True, "sessions": True, "projects": True}},
    )
    spwn.main('return spwn.call("leaf", {}, { project: "../other" });', name="middle")
    granted = {"exec": ["true", "pwd"], "fs": {"read": ["*.md"]}}
    body = 'return failure(() => spwn.call("middle"));'
    assert 'add "../other" to projects' in spwn.result(body, meta={"permissions": granted})["message"]
    above = "in meta.permissions of w, which it runs under"
    assert spwn.result(body, meta={"permissions": {**granted, "projects": ["../other"]}})["unexpected"] == [
        *("other", "ok", f'"false" to exec {above}', '"pwd" to exec in meta.permissions', "ok"),
        *(f'"a.txt" to fs.write {above}', f"sessions: true {above}", f'"{third.dir}" to projects {above}'),
    ]


@pytest.mark.shared_server
def test_children_share_every_budget_above_them_and_keep_their_own(spwn):
    spwn.main("return (await spwn.agents.run({ prompt: 'spend $0.3', cwd: '.' })).error;", name="leaf")
    spwn.main('return spwn.call("leaf");', name="middle", meta={"budget": {"usd": 100}})
    body = 'return spwn.map([...Array(6)], () => spwn.call("middle"));'
    errors = spwn.result(body, meta={"budget": {"usd": 0.5, "per": "day"}})
    assert len([each for each in errors if each and each.startswith("w's budget of $0.5 a day is spent")]) >= 4
    assert spwn.json("runs", "w")[0]["usage"]["usd"] == 0.6
    assert all(spwn.json("run", "w")["result"]) and spwn.json("runs", "w")[0]["usage"]["usd"] is None

    spwn.main('await spwn.call("leaf"); return spwn.call("leaf");', name="middle", meta={"budget": {"usd": 0.2}})
    assert spwn.result('return spwn.call("middle");', name="rich", meta={"budget": {"usd": 100}}).startswith("middle's")


def test_one_childs_spending_interrupts_its_siblings_turn(spwn):
    other = spwn.neighbour("other")
    for project in (spwn, other):
        project.main(
            "return (await spwn.agents.run({ ...inputs, cwd: '.' })).code;",
            name="leaf",
            meta={"inputs": {"prompt": {}}},
        )
    body = """
        const slow = spwn.call("leaf", { prompt: "spend $0.1; sleep 1000" });
        await spwn.call("leaf", { prompt: "spend $2" }, { project: "../other" });
        return slow;
    """
    spwn.start(body.replace("await spwn.call", "await spwn.wait('go'); await spwn.call"), meta={"budget": {"usd": 1}})
    run = wait_until(lambda: next((run for run in spwn.json("runs", "w") if run["usage"]["usd"]), None))
    spwn("emit", "w", run["id"], "go")
    assert spwn.wait_for_end()["result"] == "budget"


def test_a_question_from_another_project_is_in_both_inboxes_and_wakes_the_parked_chain(spwn):
    other = spwn.neighbour("other")
    other.main('return [await spwn.ask("q", "Go on?"), (await spwn.step("v", () => spwn.sh("printf $STAGE"))).stdout];', name="child", meta=EVENTS)  # fmt: skip
    spwn.main(
        """
        const refused = await failure(() => spwn.call("child", {}, { project: "../other" }));
        return [refused.code, ...await spwn.call("child", {}, { project: "../other", key: "k" })];
        """,
        meta=EVENTS,
    )
    spwn("run", "w", "--allow", "--detach", env={"STAGE": "staging"})
    wait_until(lambda: statuses(spwn) + statuses(other) == [("w", "parked"), ("child", "parked")])
    assert spwn.json("runs")[0]["waitingFor"] == f"the end of {other.json('runs')[0]['ref']} (call k)"
    spwn.kill_server()
    [item] = spwn.json("inbox")
    assert other.json("inbox") == [item]
    spwn("reply", item["id"], "yes", env={"STAGE": "production"})
    assert spwn.wait_for_end()["result"] == ["needs-step", "yes", "staging"]


def test_a_child_of_a_pinned_run_comes_from_the_same_branch(spwn):
    spwn.main('return spwn.call("child");')
    spwn.main('return "main";', name="child")
    spwn.git("add", "-f", ".spwn")
    spwn.git("commit", "-qm", "Workflows")
    spwn.git("switch", "-qc", "experiment")
    spwn.main('return "experiment";', name="child")
    spwn("allow")
    spwn("autostart", "w", "--branch", "main")
    assert spwn.wait_for_end()["result"] == "main"


@pytest.mark.shared_server
def test_a_child_must_be_confined_if_its_parent_asks_for_that_unless_it_says_otherwise(spwn):
    body = "return (await failure(async () => (await spwn.sessions.create()).confined));"
    spwn.main(body, name="silent")
    spwn.main(body, name="explicit", meta={"confine": False})
    silent, explicit = spwn.result(
        'return spwn.map(["silent", "explicit"], (name) => spwn.call(name));', meta={"confine": True}
    )
    assert silent["code"] == "confine-unavailable" and explicit == {"unexpected": False}


def test_disallowing_a_childs_project_stops_it_and_wakes_its_parent(spwn):
    other = spwn.neighbour("other")
    other.main("await spwn.untilStopped();", name="child")
    spwn.start(
        'return (await failure(() => spwn.call("child", {}, { project: "../other", key: "k" }))).code;', meta=EVENTS
    )
    wait_until(lambda: statuses(spwn) == [("w", "parked")])
    other("disallow")
    assert spwn.wait_for_end()["result"] == "denied" and statuses(other) == [("child", "stopped")]
