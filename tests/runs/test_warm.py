"""A wake goes on in the sandbox that parked, unless a replay could come out otherwise."""

import asyncio
from dataclasses import dataclass

from spwn import Client
from spwn.core import limits
from spwn.runs import warm
from spwn.runs.warm import WarmSandboxes
from tests.runs.test_replay_property import query
from tests.support.project import alive, wait_until

OLD, NEW = "old-0123456789abcdef", "new-0123456789abcdef"
# A replay does not run the step, so `isWarm` tells which kind of wake it was.
CASES = """
let isWarm = false;
await spwn.step("mark", () => void (isWarm = true));
const variable = async () => (await spwn.sh("echo $FROM_SETTINGS")).stdout.trim();
const before = {
  commands: () => spwn.step("start", () => spwn.sh("sleep 600 > /dev/null 2>&1 & echo $! > ../pid")).then(() => null),
  recursion: () => null,
  cleanupOfMain: () => void spwn.onStop(() => spwn.fs.write("cleaned", "")),
  cleanupUndone: () => spwn.step("s", () => spwn.onStop(() => {})()),
  file: () => spwn.fs.read("file"),
  state: () => spwn.state.get("unset", null),
  listener: () => spwn.step("s", () => void spwn.on("run-ended", () => {})),
  cleanupOfAStep: () => spwn.step("s", () => void spwn.onStop(() => {})),
  innerStep: () => spwn.step("s", () => spwn.step("inner", () => 1)),
  largeHeap: () => void (globalThis.large = Array.from({ length: 3e5 }, (_, n) => ({ n }))),
  zone: () => new Date(0).getHours(),
  secret: () => spwn.step("s", () => spwn.secrets.KEY),
  formerSecret: () => spwn.step("s", () => "old-" + "0123456789abcdef"),
  resumed: () => null,
};
const after = {
  commands: () => spwn.step("after", variable),
  recursion: () => { const deeper = () => deeper() + 1; try { deeper(); } catch (error) { return error.name; } },
  cleanupOfMain: () => spwn.step("after", () => (spwn.log("woken", isWarm), spwn.sleep(1e9))),
  secret: (key) => [...key].reverse().join(""),
  formerSecret: (key) => [...key].reverse().join(""),
};
const id = spwn.workflow.runId, seen = (await before[id]()) ?? null;
await spwn.wait("w", { events: ["wake"] });
return [isWarm, after[id] ? await after[id](seen) : seen];
"""


def test_a_wake_is_warm_only_where_a_replay_would_come_to_the_same(spwn):
    def configure(variables):
        (spwn.home / "config.toml").write_text(f"[env]\n{variables}\n")

    def park(*cases):
        for case in cases:
            client.emit("w", case, "go")
            assert client.get("w", case).wait().status == "parked"

    def wake(case):
        client.emit("w", case, "wake")
        return client.get("w", case).wait(final=True).result

    configure("FROM_SETTINGS = 'before'\nTZ = 'UTC'")
    spwn.write("file", "before")
    spwn.main(CASES, meta={"events": {"go": {}, "wake": {}}, "starts": ["go"], "secrets": ["KEY"]})
    spwn("secret", "set", "KEY", input=OLD), spwn("allow")
    client = Client(spwn.dir, home=spwn.home)
    expected = {
        "commands": [True, "after"],
        "recursion": [True, "RangeError"],
        "cleanupUndone": [True, None],
        "file": [False, "after"],
        "state": [False, None],
        "listener": [False, None],
        "cleanupOfAStep": [False, None],
        "innerStep": [False, 1],
        "largeHeap": [False, None],
    }
    park(*expected, "cleanupOfMain", "zone", "secret", "resumed")
    wait_until(lambda: not alive(spwn.pid_from("pid")))
    configure("FROM_SETTINGS = 'after'\nTZ = 'UTC'")
    spwn.write("file", "after")
    assert {case: wake(case) for case in expected} == expected
    attempts = "SELECT cause, outcome FROM attempts WHERE run = (SELECT number FROM runs WHERE id = 'commands')"
    assert query(spwn, f"{attempts} ORDER BY attempt") == [("start", "parked"), ("wake", "done")]

    client.emit("w", "cleanupOfMain", "wake")
    spwn.wait_for_log("w/cleanupOfMain", "woken true")
    assert not (spwn.dir / "cleaned").exists()
    client.get("w", "cleanupOfMain").stop()
    assert (spwn.dir / "cleaned").exists()

    client.get("w", "resumed").stop()
    spwn("resume", "w/resumed")
    assert wake("resumed") == [False, None]

    configure("TZ = 'Asia/Tokyo'")
    assert wake("zone") == [False, 9]

    configure("FROM_SETTINGS = 'after'\nTZ = 'UTC'")
    spwn("secret", "set", "KEY", input=NEW)
    park("formerSecret")
    assert wake("secret") == wake("formerSecret") == [False, NEW[::-1]]


@dataclass
class FakeSuspended:
    size: int = 1
    is_discarded: bool = False

    def discard(self):
        self.is_discarded = True


def test_the_kept_sandboxes_are_bounded_in_count_memory_and_time(monkeypatch):
    async def check():
        kept, small = WarmSandboxes(), [FakeSuspended() for _ in range(16)]
        for run, each in enumerate(small):
            kept.keep(run, each, "preconditions")
        assert [each.is_discarded for each in small] == [True] * 4 + [False] * 12
        assert kept.take(4, "preconditions") is small[4] and kept.take(4, "preconditions") is None
        assert kept.take(5, "others") is None and small[5].is_discarded and not small[4].is_discarded

        kept.keep(20, too_large := FakeSuspended(13 * limits.MB), "preconditions")
        assert too_large.is_discarded and 6 in kept
        kept.keep(21, FakeSuspended(12 * limits.MB - 2), "preconditions")
        assert [run for run in range(22) if run in kept] == [14, 15, 21]

        monkeypatch.setattr(warm, "_KEPT_SECONDS", 0)
        kept.keep(22, brief := FakeSuspended(), "preconditions")
        while 22 in kept:
            await asyncio.sleep(0)
        assert brief.is_discarded

    asyncio.run(asyncio.wait_for(check(), 30))
