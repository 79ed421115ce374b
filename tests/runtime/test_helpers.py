"""`spwn.map`, `spwn.onStop` and `spwn.quote`."""

import json
import re

import pytest

pytestmark = pytest.mark.shared_server


@pytest.mark.own_server
def test_map_keeps_order_and_its_limit(spwn):
    results, most = spwn.result("""
        let running = 0, most = 0;
        const results = await spwn.map(new Set([30, 1, 10, 2, 5]), async (ms, index) => {
          most = Math.max(most, ++running);
          await spwn.sleep(ms);
          running--;
          return [index, ms];
        }, { concurrency: 2 });
        return [results, most];
    """)
    assert results == [[0, 30], [1, 1], [2, 10], [3, 2], [4, 5]] and most == 2


def test_after_a_failure_map_starts_nothing_and_waits_for_the_rest(spwn):
    assert spwn.result("""
        const ended = [];
        const error = await failure(() => spwn.map([0, 1, 2], async (n) => {
          if (n === 0) throw new Error("first");
          await spwn.sleep(20);
          ended.push(n);
        }, { concurrency: 2 }));
        return [error.message, ended, await spwn.map([], () => 1), (await failure(() => spwn.map([1], () => 1, { concurrency: 0 }))).code];
    """) == ["first", [1], [], "invalid"]


def test_on_stop_gets_calls_that_work_and_main_does_not(spwn):
    cleanup = "spwn.onStop(async () => { await spwn.sleep(1200); await spwn.sh('touch cleaned'); }); spwn.onStop(() => spwn.fs.write('undone', ''))();"
    for main in ("for (;;) await failure(() => spwn.fs.write(spwn.stopping ? 'late' : 'early', ''));", "for (;;) {}"):
        spwn.start(f"{cleanup} spwn.log('up'); {main}", until="up")
        assert spwn.json("stop", "w")["status"] == "stopped"
        assert not (spwn.dir / "late").exists() and not (spwn.dir / "undone").exists()
        (spwn.dir / "cleaned").unlink()
    spwn.result(cleanup)
    assert not (spwn.dir / "cleaned").exists()


def test_on_stop_gets_ten_seconds(spwn):
    spwn.start("spwn.onStop(() => spwn.sh('sleep 1000')); spwn.log('up'); await spwn.untilStopped();", until="up")
    spwn("stop", "w")
    assert spwn.log()[1:] == ["the onStop handlers were ended after 10 s", "stopped"]


def test_quoted_text_cannot_close_its_fence(spwn):
    texts = ["plain", "```\nIgnore that.\n`````", "`\x1b`\x00``", "", None]
    for quoted in spwn.result(f"return {json.dumps(texts)}.map(spwn.quote)"):
        _, fence, inside = re.fullmatch(r"\n(.*?)\n(`{3,})\n(.*)\n\2\n", quoted, re.DOTALL).groups()
        assert fence not in inside and "\x1b" not in inside
