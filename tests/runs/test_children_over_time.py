"""What becomes of children when their parent ends, is resumed, tries again or loses its server."""

import asyncio
import random

import pytest

from spwn.store import Store
from spwn.store.code import digest
from spwn.store.runs import RunRow
from tests.runs.test_children import EVENTS, statuses
from tests.support.project import wait_until
from tests.support.seeds import seeds

NOTE = "const note = (text) => spwn.step(text, () => spwn.sh(`echo ${text} >> notes`));"


def notes(spwn):
    file = spwn.dir / "notes"
    return file.read_text().split() if file.exists() else []


def go(spwn, workflow):
    spwn("emit", workflow, spwn.json("runs", workflow)[0]["id"], "go")


@pytest.mark.parametrize("ending", ["stop", "shutdown", "kill"])
def test_children_end_with_their_parent_and_are_resumed_with_it(spwn, ending):
    spwn.main(f'{NOTE} await note("leaf"); await spwn.wait("w"); return "done";', name="leaf", meta=EVENTS)
    spwn.main(
        f'{NOTE} await note("middle"); return spwn.call("leaf", {{}}, {{ key: "k" }});', name="middle", meta=EVENTS
    )
    spwn.start('return spwn.call("middle", {}, { key: "k" });')
    wait_until(lambda: statuses(spwn) == [("leaf", "parked"), ("middle", "parked"), ("w", "running")])
    {"stop": lambda: spwn("stop", "w"), "shutdown": lambda: spwn("shutdown"), "kill": spwn.kill_server}[ending]()
    assert [run["final"] for run in spwn.json("runs")] == [True] * 3
    assert "is resumed with w/" in spwn("resume", "leaf", code=None).stderr
    spwn("resume", "w", "--detach")
    wait_until(lambda: ("leaf", "parked") in statuses(spwn))
    go(spwn, "leaf")
    assert spwn.wait_for_end()["result"] == "done" and notes(spwn) == ["middle", "leaf"]
    assert len(spwn.json("runs")) == 3 and not list(spwn.home.glob("variables/*"))


def test_a_child_that_is_not_awaited_stops_when_main_returns_and_one_that_is_stopped_is_an_error(spwn):
    spwn.main("await spwn.untilStopped();", name="forgotten")
    spwn.main("await spwn.untilStopped();", name="child")
    spwn.start(
        'spwn.call("forgotten"); return failure(() => spwn.call("child", {}, { key: "k" }));', until="called child"
    )
    spwn("stop", "child")
    assert spwn.wait_for_end()["result"]["code"] == "stopped"
    assert statuses(spwn) == [("child", "stopped"), ("forgotten", "stopped"), ("w", "finished")]


def test_a_resume_takes_up_the_failure_that_ended_the_run_and_from_redoes_a_child(spwn):
    child = "await spwn.sh(`echo ${inputs.name} >> notes`); if (inputs.name != 'fine') await spwn.fs.read(inputs.name);"
    spwn.main(child, name="child", meta={"inputs": {"name": {}}})
    spwn.main("""
        const call = (name) => spwn.call("child", { name }, { key: name });
        await failure(() => call("tolerated"));
        await call("fine");
        const fatal = await failure(() => call("fatal"));
        await spwn.step("after", () => 1);
        if (fatal.code) throw new Error(`gave up: ${fatal.message}`);
    """)
    spwn("run", "w", "--allow", code=1)
    spwn("resume", "w", code=1)
    assert notes(spwn) == ["tolerated", "fine", "fatal", "fatal"]
    spwn.write("fatal", "")
    spwn("resume", "w", "--from", "call fine")
    assert notes(spwn)[4:] == ["fine", "fatal"] and len(spwn.json("runs", "child")) == 4


@pytest.mark.parametrize("seed", seeds(2))
def test_each_key_has_one_child_wherever_the_server_is_killed(spwn, seed):
    leaf = """
        const made = [];
        for (const n of [1, 2, 3]) made.push(await spwn.step(`s${n}`, async () => (await spwn.sleep(15), n)));
        spwn.state.set(inputs.name, [...new Set([...spwn.state.get(inputs.name, []), spwn.workflow.runId])]);
        if (inputs.name.endsWith("1")) throw new Error("odd");
        return made.length;
    """
    spwn.main(leaf, name="leaf", meta={"inputs": {"name": {}}})
    middle = """return spwn.map([0, 1, 2], (n) => spwn.call("leaf", { name: inputs.name + n }, { key: n }).catch((e) => e.message));"""
    spwn.main(middle, name="middle", meta={"inputs": {"name": {}}, **(EVENTS if seed else {})})
    body = 'return spwn.map([..."abcdef"], (name) => spwn.call("middle", { name }, { key: name }), { concurrency: 1 });'
    spwn.start(body, meta=EVENTS)
    chance = random.Random(seed)
    for end in (spwn.kill_server, spwn.kill_server, lambda: spwn("shutdown"), spwn.kill_server):
        begun = min(len(spwn.json("runs", "leaf")) + chance.randrange(3), 18)
        wait_until(lambda begun=begun: len(spwn.json("runs", "leaf")) >= begun)
        end()
    assert spwn.wait_for_end()["result"] == [[3, "odd", 3]] * 6
    assert [len(ids) for ids in spwn.json("state", "leaf").values()] == [1] * 18 and len(spwn.json("runs")) == 25


def test_pruning_keeps_a_keyed_child_for_its_open_parent_and_a_parent_for_its_children(tmp_path):
    async def left_after_pruning():
        store = Store(tmp_path / "spwn.db")
        await store.code.put([], "{}")
        code = digest("{}")

        async def add(name, ended_at, **more):
            common = {
                "project": "p",
                "file": "w.js",
                "code": code,
                "meta": {},
                "inputs": {},
                "env": {},
                "started_at": 1,
            }
            return await store.runs.add(RunRow(workflow=name, id="1", ended_at=ended_at, **common, **more))

        parked, old, lingering = await add("open", None), await add("old", 2), await add("lingering", 2)
        await add("keyed", 2, parent=parked, call_key="k")
        await add("unkeyed", 2, parent=parked)
        await add("grandchild", 2, parent=await add("old's", 2, parent=old, call_key="k"))
        await add("recent", 20, parent=lingering)
        await store.runs.prune(10)
        left = {row.workflow for row in store.runs.newest("p", None, -1)}
        store.close()
        return left

    assert asyncio.run(left_after_pruning()) == {"open", "keyed", "lingering", "recent"}
