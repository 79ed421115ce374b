"""The globals that a workflow has: timers, the console and the web's APIs."""

import json
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.shared_server

WEB_GLOBALS = """
    const attempt = (f) => { try { return f(); } catch (e) { return e.name; } };
    const url = new URL("../b c?x=1&x=2#é", "https://user:pw@Bücher.example:443/a/b/");
    const before = [url.href, url.origin, url.host, url.port, url.pathname, url.hash, url.searchParams.getAll("x")];
    url.searchParams.set("x", "a b&c~*"); url.searchParams.append("é", "");
    const query = url.search;
    url.search = "?z=%ZZ&y&+=%E2%82"; url.port = "no"; url.protocol = "http";
    const params = new URLSearchParams({ b: 2, a: 1 }); params.append("b", 0); params.sort(); params.delete("b", "2");
    const bytes = new TextEncoder().encode("\\ufeffé😀\\ud800");
    const decoder = new TextDecoder(), room = new Uint8Array(4);
    const original = { at: new Date(5), map: new Map([[1, new Set([2])]]), bytes, re: /a/g, error: new RangeError("r") };
    original.self = original;
    const copy = structuredClone(original);
    return [
      before, query, url.href, [...url.searchParams], `${params}`, params.size, JSON.stringify(url),
      attempt(() => new URL("nope")), URL.canParse("/a", "http://x"),
      [...bytes], [...bytes].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })).join("|"),
      new TextEncoder().encodeInto("é😀", room), attempt(() => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(255))),
      new TextDecoder("utf-16le").decode(Uint8Array.of(104, 0, 105, 0).buffer), attempt(() => new TextDecoder("nope")),
      copy !== original && copy.self === copy && copy.bytes.buffer !== bytes.buffer, +copy.at, [...copy.map.get(1)],
      `${copy.re} ${copy.error}`, [...copy.bytes], attempt(() => structuredClone({ f() {} })),
      /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/.test(crypto.randomUUID()),
      crypto.randomUUID() !== crypto.randomUUID(), crypto.getRandomValues(new Uint32Array(4)).some(Boolean),
    ];
"""


@pytest.mark.parametrize(("use", "advice"), [("process.env.X", "spwn.exec"), ("Buffer.from([])", "Uint8Array")])
def test_nodes_globals_say_what_to_use(spwn, use, advice):
    spwn.main(f"if (typeof process === 'undefined') return {use};")
    assert advice in spwn("run", "w", "--allow", code=1).stderr


def test_timers_fire_in_order_and_can_be_cleared(spwn):
    order = spwn.result("""
        const order = [];
        clearTimeout(setTimeout(() => order.push("cleared"), 0));
        setTimeout((word) => order.push(word), 0, "first");
        setTimeout(() => order.push("second"));
        queueMicrotask(() => order.push("microtask"));
        await new Promise((done) => {
          let ticks = 0;
          const id = setInterval(() => { order.push(++ticks); if (ticks === 2) { clearInterval(id); done(); } }, 5);
        });
        await spwn.sleep(30);
        return order;
    """)
    assert order == ["microtask", "first", "second", 1, 2]


def test_stray_failures_are_logged_and_do_not_end_the_run(spwn):
    result = spwn.result("""
        Promise.reject(new Error("unhandled"));
        const late = Promise.reject(new Error("handled"));
        await null;
        late.catch(() => {});
        await new Promise((done) => setTimeout(() => { done(); throw new Error("in a timer"); }));
        return "survived";
    """)
    log = spwn.json("logs", "w")
    assert result == "survived" and [line["level"] for line in log] == ["error", "error"]
    assert "unhandled" in log[0]["msg"] and "w.js:" in log[0]["msg"] and "in a timer" in log[1]["msg"]


def test_console_has_its_usual_helpers(spwn):
    spwn.result(
        "console.log('%s=%d%%', 'a', 1, 'more'); console.count(); console.count(); console.time('t'); console.timeEnd('t');"
    )
    *lines, timed = spwn.log()
    assert lines == ["a=1% more", "default: 1", "default: 2"] and timed.startswith("t: ") and timed.endswith(" ms")


def test_console_converts_a_value_to_suit_its_placeholder(spwn):
    spwn.result("console.log('%d %i %f %d %c%j %s', '4.5', 4.5, '1.5x', 'x', 'color: red', { a: [1] })")
    assert spwn.log() == ['4.5 4 1.5 NaN {"a":[1]} %s']


def test_the_log_shows_objects_as_json(spwn):
    spwn.result("""
        const loop = { n: 1n }; loop.self = loop;
        const shared = [1];
        console.debug("a", 1, undefined, null); console.warn(loop); spwn.error([shared, shared], new Set([1]));
        spwn.log("nul \\0 and half \\ud83d");
    """)
    log = [(line["level"], "".join(line["msg"].split())) for line in spwn.json("logs", "w")]
    assert log == [
        ("debug", "a1undefinednull"),
        ("warn", '{"n":"1n","self":"[circular]"}'),
        ("error", "[[1],[1]][1]"),
        ("info", "nul\0andhalf\ufffd"),
    ]


def test_the_web_globals_agree_with_nodes(spwn):
    program = f"console.log(JSON.stringify((() => {{ {WEB_GLOBALS} }})()))"
    in_node = json.loads(subprocess.check_output([shutil.which("node"), "--input-type=module", "-e", program]))
    assert spwn.result(WEB_GLOBALS) == in_node
