"""Steps, waits, parking and resuming."""

import json
import os
import random
import signal
import threading
import time

import psutil
import pytest

import spwn as package
from tests.support.project import alive, wait_until
from tests.support.seeds import seeds

pytestmark = pytest.mark.shared_server

EVENTS = {
    "events": {
        "go": {},
        "item": {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}},
        "end": {},
    },
    "starts": ["go"],
}
COUNT = "const count = (name) => spwn.step(name, async () => (await spwn.sh(`echo ${name} >> ran; wc -l < ran`)).stdout.trim() + name);\n"


def event_workflow(spwn, body, **meta):
    """Its first line is a read, so that every wake is a replay. `test_warm.py` has the other kind."""
    spwn.main(COUNT.strip() + "spwn.state.get('');\n" + body, meta={**EVENTS, **meta})
    spwn("allow")


def emit(spwn, event, data=None, *flags, run="r", code=0):
    answer = spwn.json("emit", "w", run, event, *([] if data is None else [json.dumps(data)]), *flags, code=code)
    return answer["outcome"], answer["did"], answer["why"]


def rests_as(spwn, status):
    return wait_until(lambda: (run := spwn.json("runs", "w")[0])["status"] == status and run)


def ran(spwn):
    return (spwn.dir / "ran").read_text().split()


@pytest.mark.own_server
def test_an_event_run_parks_and_a_wake_repeats_neither_steps_nor_log_lines(spwn):
    event_workflow(spwn, """
        spwn.log("top", Math.random());
        const got = [await spwn.wait("first")];
        try {
          for (let n = 0; got.at(-1).name !== "end"; n++) {
            spwn.log("did", await count(`s${n}`));
            got.push(await spwn.wait(`next ${n}`, { events: ["item", "end"] }));
          }
        } finally { spwn.log("finally"); }
        return got;
    """)  # fmt: skip
    assert emit(spwn, "go", "hello", "--event-id", "e1", "--source", "test") == ("accepted", "started", None)
    parked = rests_as(spwn, "parked")
    assert parked["waitingFor"] == "item or end (next 0)" and [step["name"] for step in parked["steps"]] == [
        "first",
        "s0",
    ]
    assert "waits for item or end" in spwn("runs").stdout and spwn.json("status")["runs"] == []

    assert emit(spwn, "go", None, "--event-id", "e1") == ("duplicate", "none", "nothing-due")
    assert emit(spwn, "go") == ("accepted", "none", "nothing-due")
    spwn.kill_server()
    spwn.main("return 'edited'", meta=EVENTS)
    assert emit(spwn, "item", {"n": 1}) == ("accepted", "continued", None)
    rests_as(spwn, "parked")
    emit(spwn, "end", None, "--event-id", "last")

    run = spwn.wait_for_end()
    assert run["result"][0] == {"name": "go", "data": "hello", "id": "e1", "source": "test"} and run["result"][1][
        "data"
    ] == {"n": 1}
    assert ran(spwn) == ["s0", "s1"] and run["restarts"] == 0
    said = [line["msg"] for line in spwn.json("logs", "w") if line["level"] == "info"]
    assert said[1:] == ["did 1s0", "did 2s1", "finally"] and any(line.startswith("step s1 took") for line in spwn.log())
    assert emit(spwn, "end", None, "--event-id", "last") == ("duplicate", "none", "returned")
    assert emit(spwn, "end", code=1) == ("refused", "none", "returned")


def test_bad_events_are_errors_and_store_nothing(spwn):
    event_workflow(spwn, "await spwn.wait('a', { events: ['end'] })")
    for arguments, words in [
        (["r", "og"], "takes no event 'og'"),
        (["r", "item", '{"n": "1"}'], "n: '1' is not of type 'integer'"),
        (["r", "go", "{nope"], "not JSON"),
        (["r", "go", "NaN"], "not JSON"),
        (["a/b", "go"], "cannot be a run's id"),
        (["r", "go", "--event-id", "a b"], "cannot be an event's id"),
    ]:
        assert words in spwn("emit", "w", *arguments, code=2).stderr
    assert "8 MB" in spwn("emit", "w", "r", "go", "-", input=json.dumps("x" * (8 << 20)), code=2).stderr
    assert emit(spwn, "end", code=1) == ("refused", "none", "not-a-start")
    assert spwn.json("runs") == []


@pytest.mark.parametrize(
    ("meta", "words"),
    [
        ({"events": {}, "keepAlive": True}, "cannot also be keepAlive"),
        ({"events": {"go": {}}, "starts": ["Go"]}, "did you mean 'go'"),
        ({"events": {"go": {"type": "objekt"}}}, "meta.events.go is not a JSON Schema"),
        ({"schedule": "every day"}, "not a cron expression"),
        ({"schedule": {"cron": "0 9 * * *", "timezone": "Paris"}}, "not a time zone"),
    ],
)
def test_meta_that_cannot_work_is_a_load_error(spwn, meta, words):
    spwn.main("", meta=meta)
    assert words in spwn.json("list")[0]["error"]


def test_effects_need_a_step_and_reads_do_not(spwn, github):
    refused, allowed = spwn.result(
        f"""
        const session = await spwn.sessions.ensure({{ key: "k" }}), url = "{github.url}";
        const codes = (calls) => spwn.map(calls, async (call) => (await failure(call)).code === "needs-step", {{ concurrency: 1 }});
        const effects = [
          () => spwn.exec("true"), () => spwn.fs.write("a", ""), () => spwn.state.set("a", 1), () => spwn.post("a"), () => spwn.emit("w", "x", "end"),
          () => spwn.fetch(url, {{ method: "POST" }}), () => spwn.github.rest("DELETE", "/a"), () => spwn.github.graphql("mutation {{ a }}"),
          () => spwn.sessions.create(), () => spwn.agents.run("say Hi"), () => session.prompt("say Hi"), () => session.merge(),
        ];
        const reads = [
          () => spwn.fs.read("README.md"), () => spwn.state.get("a"), () => spwn.fetch(url), () => spwn.github.rest("GET", "/a"),
          () => spwn.github.graphql("{{ a }}"), () => spwn.sleep(1), () => session.prompt("say Hi", {{ key: "p" }}), () => session.mergeStatus(),
        ];
        return [await codes(effects), [...(await codes(reads)), ...(await spwn.step("all", () => codes(effects)))]];
        """,
        meta=EVENTS,
    )
    assert all(refused) and not any(allowed)


def test_a_step_gives_json_records_no_throw_and_has_one_name(spwn):
    assert spwn.result("""return [
        await spwn.step("date", () => ({ at: new Date(0) })), (await spwn.step("nothing", () => {})) === undefined,
        (await failure(() => spwn.step("date", () => 1))).code, (await failure(() => spwn.wait("nothing"))).code,
        (await failure(() => spwn.step("set", () => new Set()))).code, (await failure(() => spwn.step("big", () => "x".repeat(9 << 20)))).code,
        (await failure(() => spwn.step("throws", () => { throw new Error("no"); }))).message,
    ]""") == [{"at": "1970-01-01T00:00:00.000Z"}, True, "invalid", "invalid", "invalid", "too-large", "no"]
    assert [step["name"] for step in spwn.json("runs")[0]["steps"]] == ["date", "nothing"]


def test_resume_takes_the_current_code_and_gives_each_step_its_own_result(spwn):
    long = "const long = await spwn.step('long', () => 'é'.repeat(5000) + Math.random());"
    spwn.result(
        COUNT + long + "await count('a'); await count('b'); await count('c'); throw new Error(long.slice(5000));",
        code=1,
    )
    first = spwn.json("runs")[0]
    spwn.main(
        COUNT
        + long
        + "if (!(await spwn.fs.exists('fixed'))) throw await Promise.all(['c', 'new', 'a', 'b'].map(count)); return [long.slice(5000), await count('a'), await count('b'), await count('c')];"
    )
    assert json.loads(spwn.json("resume", "w", code=1)["error"]) == ["3c", "4new", "1a", "2b"]

    spwn.write("fixed", "")
    assert "no step 'z'" in spwn("resume", "w", "--from", "z", code=2).stderr
    run = spwn.json("resume", "w", "--from", "b")
    assert run["result"][1:] == ["1a", "5b", "6c"] and run["result"][0] in first["error"] and run["id"] == first["id"]
    assert "is finished" in spwn("resume", "w", code=2).stderr


def test_a_race_has_the_same_winner_at_every_wake(spwn):
    event_workflow(spwn, """
        const slow = spwn.step("slow", async () => (await spwn.sleep(100), "slow"));
        const winner = await Promise.race([slow, spwn.step("quick", () => "quick")]);
        await spwn.wait("end", { events: ["end"] });
        return winner;
    """)  # fmt: skip
    emit(spwn, "go")
    assert len(rests_as(spwn, "parked")["steps"]) == 2
    emit(spwn, "end")
    assert spwn.wait_for_end()["result"] == "quick"


@pytest.mark.own_server
def test_a_run_never_parks_in_a_step_and_an_event_then_nudges_it(spwn):
    event_workflow(spwn, "return spwn.step('open', () => (spwn.log('in'), spwn.wait('inner', { events: ['end'] })));")
    emit(spwn, "go")
    wait_until(lambda: [run["waitingFor"] for run in spwn.json("status")["runs"]] == ["end"])
    assert emit(spwn, "end") == ("accepted", "nudged", None) and spwn.wait_for_end()["result"]["name"] == "end"


@pytest.mark.own_server
def test_a_deadline_is_fixed_when_first_reached_and_keeps_the_server_up(spwn):
    spwn.configure(server_idle_seconds=0.3)
    event_workflow(spwn, """
        const at = await spwn.step("at", Date.now);
        const [late] = await Promise.all([spwn.wait("late", { events: ["end"], timeoutMs: (await spwn.fs.exists('later')) ? 1e9 : 2500 }), spwn.wait("woken", { events: ["item"] })]);
        await spwn.step("done", () => spwn.fs.write("done", JSON.stringify([late, Date.now() - at])));
    """)  # fmt: skip
    emit(spwn, "go")
    rests_as(spwn, "parked")
    spwn.write("later", "")
    spwn.kill_server()
    emit(spwn, "item", {"n": 1})
    late, waited = json.loads(wait_until(lambda: (spwn.dir / "done").exists() and (spwn.dir / "done").read_text()))
    assert late is None and waited >= 2500


def test_three_failures_in_a_row_make_a_run_stuck_until_a_person_resumes_it(spwn):
    event_workflow(spwn, "await count('once'); throw new Error('broken');")
    emit(spwn, "go")
    assert rests_as(spwn, "stuck")["restarts"] == 2
    assert emit(spwn, "end", code=1) == ("accepted", "none", "stuck")
    (item,) = spwn.json("inbox")
    assert (item["kind"], item["run"]) == ("stuck", "w/r") and "broken" in item["text"]

    event_workflow(spwn, "await count('once'); return (await spwn.wait('kept', { events: ['end'] })).name;")
    spwn("reply", item["id"], "resume")
    assert spwn.wait_for_end()["result"] == "end" and ran(spwn) == ["once"] and spwn.json("inbox") == []


def test_a_parked_run_can_be_stopped_and_resumed_and_disallow_stops_it(spwn):
    spwn.write(".spwn/hooks/workflow-stopped.sh", "echo $SPWN_WORKFLOW_STATUS >> ran")
    event_workflow(
        spwn, "await spwn.wait('a', { events: ['end'] }); await spwn.wait('b', { events: ['end'], timeoutMs: 1e9 });"
    )
    emit(spwn, "go")
    rests_as(spwn, "parked")
    assert spwn.json("stop", "w/r")["status"] == "stopped" and ran(spwn) == ["stopped"]
    assert emit(spwn, "end", code=1) == ("accepted", "none", "stopped")
    assert spwn.json("resume", "w/r")["waits"][0]["name"] == "b"
    assert spwn.json("disallow")["stopped"] == ["w/r"]
    spwn("emit", "w", "r", "end", code=2)


@pytest.mark.own_server
def test_keep_alive_replays_after_a_crash_and_starts_afresh_after_a_return(spwn):
    body = COUNT + "spwn.log('got', await count('a')); await spwn.wait('go', { events: ['go'] });"
    run = spwn.start(body, meta={"keepAlive": True}, until="got 1a")
    spwn.kill_server()
    spwn.wait_for_log("w", "got 1a", times=2)
    assert emit(spwn, "go", run=run["id"]) == ("accepted", "nudged", None)
    spwn.wait_for_log("w", "got 2a")


def test_one_workflow_can_emit_to_another_and_to_itself(spwn):
    event_workflow(spwn, """
        const first = await spwn.wait("first");
        await spwn.step("echo", () => spwn.emit("w", spwn.workflow.runId, "end", first.source));
        return (await spwn.wait("second")).data;
    """)  # fmt: skip
    answer = spwn.result("return [await spwn.emit('w', 'r', 'go'), spwn.workflow.runId]", name="sender")
    assert answer[0]["did"] == "started" and spwn.wait_for_end()["result"] == f"sender/{answer[1]}"


@pytest.mark.own_server
def test_parked_runs_hold_no_thread_and_do_not_keep_the_server_up(spwn):
    spwn.configure(server_idle_seconds=2)
    event_workflow(spwn, "await spwn.wait('a', { events: ['end'] })")
    spwn.result("for (let n = 0; n < 100; n++) await spwn.emit('w', `r${n}`, 'go')", name="sender")
    wait_until(lambda: {run["status"] for run in spwn.json("runs", "w")} == {"parked"})
    pid = spwn.json("status")["pid"]
    assert psutil.Process(pid).num_threads() < 20
    wait_until(lambda: not alive(pid))


@pytest.mark.own_server
def test_old_runs_are_pruned_with_their_code_and_parked_ones_never(spwn):
    event_workflow(spwn, "return (await spwn.wait('a', { events: ['end'] })).name")
    emit(spwn, "go")
    spwn.result("return 'old code'", name="old")
    spwn.result("await spwn.sessions.create()", name="has-a-session")
    spwn.configure(keep_runs_days=0)
    spwn("shutdown")
    assert [run["workflow"] for run in spwn.json("runs")] == ["has-a-session", "w"]
    spwn.configure()
    emit(spwn, "end")
    assert spwn.wait_for_end()["result"] == "end"


@pytest.mark.own_server
def test_a_schedule_never_overlaps_and_makes_up_a_miss_once(spwn):
    spwn.main("while (!(await spwn.fs.exists('go'))) await spwn.sleep(10);", meta={"schedule": "* * * * * *"})
    spwn("allow")
    assert spwn.json("autostart", "w")["run"] is None
    first = wait_until(lambda: spwn.json("runs"))[0]
    wait_until(lambda: time.time() * 1000 > first["startedAt"] + 3000)
    assert len(spwn.json("runs")) == 1
    spwn.write("go", "")
    runs = wait_until(lambda: len(found := spwn.json("runs")) >= 3 and found)[::-1]
    due = [int(time.mktime(time.strptime(run["id"], "%Y%m%dT%H%M%SZ"))) for run in runs]
    assert due[1] - due[0] == 1 and due[2] - due[1] >= 2

    spwn.main("", meta={"schedule": {"cron": "0 0 29 2 *", "timezone": "Asia/Tokyo"}})
    at = wait_until(lambda: (at := spwn.json("list")[0]["nextRunAt"]) > time.time() * 1000 + 5000 and at)
    assert time.strftime("%m-%d %H", time.gmtime(at / 1000)) == "02-28 15"
    spwn("autostart", "w", "--off")
    assert spwn.json("list")[0]["nextRunAt"] is None


@pytest.mark.own_server
@pytest.mark.parametrize("seed", seeds(3))
def test_under_random_kills_no_event_is_lost_or_taken_twice_and_no_recorded_step_is_repeated(spwn, seed, monkeypatch):
    """A step writes down that it ran. That it may do twice, but never once the run has seen its record."""
    event_workflow(spwn, """
        const got = [];
        for (let n = 0; ; n++) {
          const event = await spwn.wait(`wait ${n}`, { events: ["go", "end"] });
          if (event.name === "end") return got;
          const token = await spwn.step(`step ${n}`, () => crypto.randomUUID());
          await spwn.step(`seen ${n}`, () => spwn.sh(`echo ${n} ${token} >> seen`));
          got.push(event.id);
        }
    """)  # fmt: skip
    monkeypatch.setattr(os, "environ", spwn.env)
    client, chance = package.Client(spwn.dir, home=spwn.home), random.Random(seed)

    def send(sender):
        for n in range(15):
            acknowledged = 0
            while acknowledged < 2:
                try:
                    acknowledged += client.emit("w", "r", "go", event_id=f"{sender}-{n}").ok
                except package.ClientError as error:
                    assert error.code == "unreachable"
            time.sleep(0.05)

    senders = [threading.Thread(target=send, args=[name]) for name in "abc"]
    for sender in senders:
        sender.start()
    kills = 0
    while kills < 6 and any(sender.is_alive() for sender in senders):
        if pid := spwn.json("status", code=None).get("pid"):
            time.sleep(chance.uniform(0, 0.15))
            os.kill(pid, signal.SIGKILL)
            kills += 1
    for sender in senders:
        sender.join()
    client.emit("w", "r", "end")

    got = client.get("w", "r").wait(final=True, timeout=60).result
    assert kills and all(
        [each for each in got if each[0] == name] == [f"{name}-{n}" for n in range(15)] for name in "abc"
    )
    assert len(set((spwn.dir / "seen").read_text().splitlines())) == len(got) == 45


@pytest.mark.own_server
def test_a_step_that_catches_the_shutdown_is_not_recorded(spwn):
    event_workflow(
        spwn,
        "return spwn.step('s', () => spwn.sh('echo $$ > ../pid; [ -e go ] || sleep 1000').then(() => 'real', () => 'bogus'));",
    )
    emit(spwn, "go")
    spwn.pid_from("pid")
    spwn("shutdown")
    spwn.write("go", "")
    assert spwn.wait_for_end()["result"] == "real"


def test_a_step_that_always_throws_does_not_make_wakes_repeat_the_log(spwn):
    event_workflow(spwn, """
        await failure(() => spwn.step("optional", () => { throw new Error(); }));
        for (const n of [0, 1, 2]) spwn.log(n), await spwn.wait(`w${n}`, { events: ["end"] });
    """)  # fmt: skip
    emit(spwn, "go")
    for _ in range(3):
        rests_as(spwn, "parked")
        emit(spwn, "end")
    spwn.wait_for_end()
    assert [line for line in spwn.log() if line.isdigit()] == ["0", "1", "2"]


def test_resumed_code_logs_and_can_turn_a_wait_into_a_question(spwn):
    nested = "await spwn.step('outer', () => spwn.step('inner', () => 1));"
    event_workflow(spwn, nested + "await spwn.wait('approval', { events: ['end'] });")
    emit(spwn, "go")
    emit(spwn, "item", {"n": 1}, "--event-id", "spare")
    rests_as(spwn, "parked")
    spwn("stop", "w")
    event_workflow(spwn, nested + "spwn.log('new'); return spwn.ask('approval', 'Go?');")
    assert "new" in spwn("resume", "w").stderr.splitlines()
    spwn("reply", spwn.json("inbox")[0]["id"], "yes")
    assert spwn.wait_for_end()["result"] == "yes" and "without taking these events: item (spare)" in spwn.log()[-1]


def test_a_cleanup_can_emit(spwn):
    event_workflow(
        spwn,
        "spwn.onStop(() => spwn.emit('w', 'r', 'end', null, { eventId: 'bye' })); spwn.log('up'); await spwn.sleep(1e9);",
    )
    emit(spwn, "go")
    spwn.wait_for_log("w", "up")
    spwn("stop", "w")
    assert emit(spwn, "end", None, "--event-id", "bye", code=1)[0] == "duplicate"


def test_an_event_of_an_earlier_round_is_never_given_back(spwn):
    body = "spwn.log('took', (await spwn.wait('next')).id); if (spwn.state.get('round')) await spwn.untilStopped(); spwn.state.set('round', 2);"
    run = spwn.start(body, meta={"keepAlive": True})["id"]
    for name in ("e1", "e2"):
        emit(spwn, "any", None, "--event-id", name, run=run)
        spwn.wait_for_log("w", f"took {name}")
    spwn("stop", "w")
    assert emit(spwn, "any", None, "--event-id", "e1", run=run, code=1)[0] == "duplicate"
    spwn("resume", "w", "--from", "next", "--detach")
    spwn.wait_for_log("w", "took e2", times=2)
