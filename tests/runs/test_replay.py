"""A wake takes the path that the run took."""

import contextlib
import sqlite3
import time

import pytest

from tests.runs.test_durable import emit, event_workflow, ran, rests_as
from tests.runs.test_replay_property import query
from tests.support.project import wait_until

pytestmark = pytest.mark.shared_server

PAUSE = "const pause = (name) => spwn.wait(name, { events: ['end'] });\n"
FAILS_ONCE = """const failsOnce = (name) => spwn.step(name, async () => {
  if (!(await spwn.sh(`echo ${name} >> ran; [ -e ${name} ] || { touch ${name}; false; }`)).ok) throw new Error(name);
});
"""


def result_after_wakes(spwn, body, wakes=1):
    event_workflow(spwn, PAUSE + body)
    emit(spwn, "go")
    for _ in range(wakes):
        rests_as(spwn, "parked")
        emit(spwn, "end")
    return rests_as(spwn, "finished")["result"]


def test_a_failure_that_main_catches_is_replayed_and_its_step_is_not_run_again(spwn):
    first, last = result_after_wakes(spwn, """
        class Refused extends TypeError { code = "mine"; }
        const seen = await spwn.step("risky", async () => {
          await spwn.sh("echo risky >> ran");
          throw new Refused(`no ${Math.random()}`, { cause: new RangeError("why") });
        }).catch((e) => [e instanceof Refused, e instanceof TypeError, e instanceof RangeError, e.code, e.cause instanceof RangeError, e.message, e.stack]);
        const first = await spwn.step("first", () => seen);
        for (const name of "abc") await pause(name);
        return [first, seen];
    """, wakes=3)  # fmt: skip
    assert first == last and last[:5] == [True, True, False, "mine", True] and "w.js:" in last[6]
    assert ran(spwn) == ["risky"]
    assert [step["name"] for step in spwn.json("runs", "w")[0]["steps"]] == ["first", "a", "b", "c"]


def test_a_throw_drops_only_the_failures_and_readings_that_the_run_has_not_gone_past(spwn):
    event_workflow(spwn, FAILS_ONCE + """
        await failsOnce("caught").catch(() => {});
        const kept = crypto.randomUUID();
        await count("after");
        await spwn.map(["item", "other"], async (item) => {
          if (item === "item") return failsOnce(item);
          await spwn.step("late", async () => { while (!(await spwn.fs.exists("item"))) await spwn.sleep(5); await spwn.sleep(200); });
          await count("beside");
        }).catch((error) => { error.message += ` ${kept} ${crypto.randomUUID()}`; throw error; });
        return [kept, crypto.randomUUID()];
    """)  # fmt: skip
    emit(spwn, "go")
    error = wait_until(lambda: spwn.json("runs", "w")[0]["error"])
    spwn("stop", "w")
    kept, fresh = spwn.json("resume", "w")["result"]
    assert ran(spwn) == ["caught", "after", "item", "beside", "item"] and kept in error and fresh not in error


@pytest.mark.own_server
def test_a_failure_shows_in_the_timeline_and_can_be_resumed_from_but_readings_do_neither(spwn, served):
    event_workflow(spwn, PAUSE + FAILS_ONCE + "Date.now(); await failsOnce('a').catch(Math.random); await pause('b');")
    emit(spwn, "go")
    rests_as(spwn, "parked")
    spwn("stop", "w")
    shown = served.request("GET", "/api/runs/w/r/timeline")[1]["timeline"]
    assert [(each["name"], each["kind"], each["outcome"]) for each in shown if each["kind"] != "attempt"] == [
        ("a", "step", "failed"),
        ("b", "wait", "interrupted"),
    ]
    assert spwn("resume", "w", "--from", "zzz", code=2).stderr.strip().endswith("choose from a")
    spwn("resume", "w", "--from", "a")
    assert ran(spwn) == ["a", "a"]


def test_the_clock_and_chance_replay_and_are_live_past_the_record_and_in_steps(spwn):
    first, again, later, inside = result_after_wakes(spwn, """
        const read = () => [Date.now(), +new Date(), performance.now(), Math.random(), crypto.randomUUID(), crypto.getRandomValues(new Uint32Array(2)).join()];
        for (const end = Date.now() + 20; Date.now() < end; );
        const again = read(), first = await spwn.step("first", () => again);
        await pause("a");
        for (const end = Date.now() + 20; Date.now() < end; );
        return [first, again, read(), await spwn.step("inside", read)];
    """)  # fmt: skip
    assert first == again and 0 <= first[3] < 1 and first[4][14] == "4"
    for live in (later, inside):
        assert all(now > then for now, then in zip(live[:3], first, strict=False)) and not {*live[3:]} & {*first}


def test_a_sleep_that_has_ended_wins_its_race_again_and_is_not_slept_again(spwn):
    event_workflow(spwn, PAUSE + """
        const isWake = await spwn.fs.exists("woken");
        const slow = spwn.step("slow", () => spwn.sh("while [ ! -e lost ]; do sleep 0.01; done"));
        const winner = await Promise.race([slow, spwn.sleep(isWake ? 1e9 : 10).then(() => "sleep")]);
        await spwn.step("release", () => spwn.fs.write("lost", ""));
        await slow, await pause("a");
        return winner;
    """)  # fmt: skip
    emit(spwn, "go")
    rests_as(spwn, "parked")
    spwn.write("woken", "")
    emit(spwn, "end")
    assert rests_as(spwn, "finished")["result"] == "sleep"


@pytest.mark.own_server
def test_a_sleep_that_limits_a_read_gives_it_its_time_again(spwn):
    body = """
        const text = await Promise.race([spwn.fs.read("README.md"), spwn.sleep(1000)]);
        await pause("a");
        return text;
    """
    assert result_after_wakes(spwn, body) == "hello\n"


@pytest.mark.own_server
def test_a_polling_loop_adds_one_short_entry(spwn):
    body = "for (let n = 0; n < 500; n++) await spwn.fs.exists('x'), await spwn.sleep(0); await pause('a'); return 1"
    assert result_after_wakes(spwn, body) == 1
    ((count, size),) = query(spwn, "SELECT count(*), sum(length(value)) FROM journal WHERE kind = 'readings'")
    assert count == 1 and size < 100


def test_a_call_belongs_to_the_step_whose_code_makes_it_whatever_else_is_open(spwn):
    bare, inside = spwn.result(
        """
        const shared = spwn.fs.exists("x"), gate = Promise.withResolvers(), session = await spwn.sessions.ensure({ key: "k" });
        const effect = async () => (await failure(() => spwn.state.set("a", 1))).code ?? "allowed";
        const ways = [
          effect,
          async () => (await null, await 1, effect()),
          async () => (await shared, effect()),
          async () => (await gate.promise, await null, effect()),
          async () => (await { then: (resolve) => resolve() }, effect()),
          () => spwn.sleep(1).then(effect),
          () => new Promise((resolve) => setTimeout(async () => (await null, resolve(effect())))),
          () => new Promise((resolve) => queueMicrotask(() => resolve(effect()))),
          async () => { for await (const _ of (async function* () { yield await null; })()) return effect(); },
          async () => (await spwn.map([1], async () => (await null, effect())))[0],
        ];
        const all = () => Promise.all(ways.map((way) => way())), done = Promise.withResolvers();
        const heard = () => new Promise((resolve) => (spwn.on("marked-ready", () => resolve(effect())), session.markReady()));
        const open = spwn.step("open", async () => (await Promise.all([all(), done.promise]))[0].concat(await heard()));
        const bare = all();
        gate.resolve();
        done.resolve(await bare);
        return [await bare, await open];
        """,
        meta={"events": {}},
    )
    assert (bare, inside) == (["needs-step"] * 10, ["allowed"] * 11)


@pytest.mark.own_server
def test_a_record_waits_for_a_store_that_another_program_has_locked(spwn):
    event_workflow(spwn, "await spwn.step('s', () => spwn.sh('echo s >> ran; until [ -e go ]; do sleep 0.01; done'));")
    emit(spwn, "go")
    wait_until((spwn.dir / "ran").exists)
    spwn("logs", "w")
    with contextlib.closing(sqlite3.connect(spwn.home / "spwn.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        spwn.write("go", "")
        time.sleep(6)  # the lock must outlast the five seconds that one write waits
    assert rests_as(spwn, "finished")["restarts"] == 0 and ran(spwn) == ["s"]


@pytest.mark.parametrize(
    "before",
    ["", "await spwn.sleep(300);", "const off = spwn.on('run-ended', () => {}); await spwn.sleep(1); off();"],
)
def test_a_main_that_nothing_can_settle_fails(spwn, before):
    spwn.start(f"{before} await new Promise(() => {{}});")
    assert "nothing can settle" in rests_as(spwn, "failed")["error"]


def test_a_main_that_listens_for_anything_goes_on(spwn):
    listening = {
        "event": "spwn.on('session-turn', () => {});",
        "stop": "await spwn.untilStopped();",
        "cleanup": "spwn.onStop(() => {});",
        "timer": "setInterval(() => {}, 1e9);",
        "hook": "await spwn.sessions.create({ onHookPrompt: () => 'a' });",
    }
    for name, body in {**listening, "w": ""}.items():
        spwn.start(f"spwn.log('up'); {body} await new Promise(() => {{}});", name=name, until="up")
    rests_as(spwn, "failed")
    assert {run["workflow"] for run in spwn.json("runs") if run["status"] == "running"} == set(listening)
