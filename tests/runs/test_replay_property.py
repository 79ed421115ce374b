"""Random programs take the same path, and see the same values, wherever a crash or a wake falls, warm or cold."""

import contextlib
import json
import random
import sqlite3

import pytest

from tests.support.project import wait_until
from tests.support.seeds import seeds

# A program is a tree. Each node adds what it has seen to a trace, and each step's effect is to write that trace down.
# Until the server is killed, a run stands still once its trace is `crashAt` long, so one kill crashes each at its point.
# A read makes every later wake a replay. A cold run begins with one, and a warm run has none before its point.
INTERPRETER = """
const { program, crashAt, isCold } = (await spwn.wait("start")).data;
const trace = [], never = new Promise(() => {}), isFirstServer = () => !spwn.state.get("killed");
const isStill = () => trace.length >= crashAt && isFirstServer();
if (isCold) isFirstServer();
function see(path, fixed, varying) {
  if (isStill()) return;
  trace.push([path, fixed, varying ?? null]);
  if (isStill()) spwn.step("still", () => (spwn.log("standing still"), spwn.sleep(1e9)));
}
async function effect(ms) {
  await null;
  if (ms) await spwn.sleep(ms);
  if (isStill()) await never;
  await spwn.fs.write(`seen/${spwn.workflow.runId}/${crypto.randomUUID()}`, JSON.stringify(trace));
  return [Math.random(), Date.now()];
}
const leaves = {
  step: (path, ms) => spwn.step(path, () => effect(ms)),
  instant: (path) => spwn.step(path, Math.random),
  nested: (path, ms) => spwn.step(path, async () => [await spwn.step(`${path} inner`, () => effect(ms)), await effect(0)]),
  failure: (path, ms) => failure(() => spwn.step(path, async () => { throw new Error(await effect(ms)); })),
  badWait: (path) => failure(() => spwn.wait(path, { events: ["unknown"] })),
  wait: (path, ms) => spwn.wait(path, { events: [], timeoutMs: ms * 3 }),
  sleep: (path, ms) => spwn.sleep(ms),
  timer: (path, ms) => new Promise((resolve) => { const id = setTimeout(() => resolve([id, Date.now()]), ms); }),
  clock: () => [Date.now(), new Date(), performance.now(), Date()],
  chance: () => [Math.random(), crypto.randomUUID(), [...crypto.getRandomValues(new Uint8Array(4))]],
};
async function run([kind, given], path) {
  if (isStill()) await never;
  let seen;
  if (kind in leaves) seen = await leaves[kind](path, given);
  else if (kind === "row") for (const [n, each] of given.entries()) await run(each, `${path}.${n}`);
  else if (kind === "map") await spwn.map(given, (each, n) => run(each, `${path}.${n}`), { concurrency: 2 });
  else {
    const all = given.map((each, n) => run(each, `${path}.${n}`).then(() => n));
    see(path, "winner", await Promise.race(all));
    await Promise.all(all);
  }
  see(path, kind, seen);
}
await run(program, "p");
if (isStill()) await never;
return trace;
"""
LEAVES = ["step", "instant", "nested", "failure", "badWait", "wait", "sleep", "timer", "clock", "chance"]


def tree(chance, depth):
    if depth == 0 or chance.random() < 0.3:
        return [chance.choice(LEAVES), chance.choice([0, 1, 5, 20])]
    return [
        chance.choice(["row", "race", "race", "map"]),
        [tree(chance, depth - 1) for _ in range(chance.randint(2, 3))],
    ]


def length_of_trace(node):
    kind, given = node
    return 1 if kind in LEAVES else 1 + (kind == "race") + sum(map(length_of_trace, given))


def query(spwn, sql):
    with contextlib.closing(sqlite3.connect(spwn.home / "spwn.db", isolation_level=None)) as store:
        return store.execute(sql).fetchall()


@pytest.mark.parametrize("seed", seeds(3))
def test_a_crash_or_a_wake_at_any_point_changes_nothing_that_main_has_acted_on(spwn, seed):
    chance, runs, programs = random.Random(seed), {}, 3
    for number in range(programs):
        program = ["row", [tree(chance, 2), ["wait", 10], tree(chance, 2), ["step", 0], ["wait", 10]]]
        for point in range(1, length_of_trace(program) + 1):
            runs[f"{number}-{point}"] = {"program": program, "crashAt": point, "isCold": chance.random() < 0.5}
        for wakes in ("warm", "cold"):
            runs[f"{number}-{wakes}"] = {"program": program, "crashAt": 10**6, "isCold": wakes == "cold"}
    spwn.main(INTERPRETER, meta={"events": {"go": {}}, "starts": ["go"]})
    spwn.result(f"for (const [id, data] of Object.entries({json.dumps(runs)})) await spwn.emit('w', id, 'go', data)", name="sender")  # fmt: skip
    still = "SELECT count(DISTINCT run) FROM log WHERE msg = 'standing still'"
    wait_until(lambda: query(spwn, still) == [(len(runs) - 2 * programs,)])
    spwn.kill_server()
    query(spwn, "INSERT INTO state (project, workflow, key, value) SELECT id, 'w', 'killed', 'true' FROM projects")
    spwn("inbox")

    finished = "SELECT id, result FROM runs WHERE workflow = 'w' AND status = 'finished'"
    wait_until(lambda: len(query(spwn, finished)) == len(runs))
    traces = {run: json.loads(result) for run, result in query(spwn, finished)}
    for run, trace in traces.items():
        undisturbed = traces[f"{run.partition('-')[0]}-cold"]
        assert sorted(seen[:2] for seen in trace) == sorted(seen[:2] for seen in undisturbed)
        acted_on = [json.loads(file.read_text()) for file in (spwn.dir / "seen" / run).iterdir()]
        assert acted_on and [trace[: len(earlier)] for earlier in acted_on] == acted_on, runs[run]
