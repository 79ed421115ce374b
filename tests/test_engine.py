"""JavaScript and TypeScript, as a workflow's author meets them."""

import json
import shutil
import subprocess

import pytest


def test_typescript_runs_in_full(spwn):
    spwn.workflow("lib/types.ts", "export interface Shape { area: number }\nexport const enum Unit { Cm = 'cm' }")
    spwn.workflow(
        "w.ts",
        """
        import type { Spwn } from "./spwn";
        import { type Shape, Unit } from "./lib/types";
        enum Colour { Red, Green = 5, Blue }
        namespace Maths { export const twice = <T extends number>(n: T) => n * 2; }
        const shout = (method: any, _: ClassMethodDecoratorContext) => function (this: any) { return method.call(this) + "!"; };
        abstract class Base { constructor(protected readonly side: number) {} }
        class Square extends Base {
          accessor label = "square";
          @shout name() { return this.label; }
          shape() { return { area: this.side! ** 2 } satisfies Shape; }
        }
        export default (spwn: Spwn) =>
          [Colour.Blue, Colour[0], Maths.twice<number>(4), new Square(3).shape(), new Square(1).name(), Unit.Cm];
        """,
    )
    assert spwn.json("run", "w", "--allow")["result"] == [6, "Red", 8, {"area": 9}, "square!", "cm"]


def test_modules_are_native_with_top_level_await_and_dynamic_import(spwn):
    spwn.workflow("lib/index.ts", "export let count: number = 0; export const bump = () => ++count;")
    spwn.workflow("_late.mts", "await new Promise((done) => setTimeout(done, 1)); export default 'late' as string;")
    spwn.workflow("lib/data.json", '{"n": 7}')
    spwn.workflow(
        "w.mjs",
        """
        import { count, bump } from "./lib";
        import { bump as again } from "./lib/index.js";
        import data from "./lib/data.json" with { type: "json" };
        const late = await import("./_" + "late");
        export default () => (bump(), again(), [count, late.default, data.n]);
        """,
    )
    assert spwn.json("run", "w", "--allow")["result"] == [2, "late", 7]


def test_stacks_point_at_the_lines_of_the_typescript(spwn):
    spwn.workflow(
        "lib/check.ts",
        "type A = 1;\n\n/* a\n comment */\nexport function check(a: A): never {\n  throw new Error('boom');\n}",
    )
    spwn.workflow(
        "w.ts",
        """
        import { check } from "./lib/check";
        interface Gone {
          a: string;
        }
        enum Grown { A, B, C }
        export default async function main(spwn: any) {
          await spwn.fs.read("absent").catch((error: Error) => spwn.log(error.stack));
          check(1);
        }
        """,
    )
    run = spwn.json("run", "w", "--allow", code=1)
    assert run["status"] == "failed"
    assert run["error"].splitlines() == [
        "Error: boom",
        "    at check (.spwn/workflows/lib/check.ts:6:13)",
        "    at main (.spwn/workflows/w.ts:8:3)",
    ]
    assert ".spwn/workflows/w.ts:7:" in spwn.log()[0]


@pytest.mark.parametrize(("file", "place"), [("w.ts", "w.ts:3:13"), ("w.js", "w.js:3:13")])
def test_a_syntax_error_names_its_file_line_and_column(spwn, file, place):
    spwn.workflow(file, "// one\nexport default function main() {\n  const x = ;\n}")
    spwn.main("return 1", name="fine")
    assert place in spwn("run", "w", "--allow", code=2).stderr
    fine, broken = spwn.json("list")
    assert place in broken["error"] and fine["error"] is None
    assert place in spwn("list").stdout


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("export function main() {}", "no default export"),
        ("export default 3", "not a function"),
        ("export const meta = { keepalive: true }; export default () => {}", "did you mean 'keepAlive'"),
        ("export const meta = { inputs: { a: { requierd: true } } }; export default () => {}", "'required'"),
        ("export const meta = { keepAlive: 'no' }; export default () => {}", "keepAlive should be a valid boolean"),
        (
            "export const meta = { inputs: { n: { type: 'number', default: 'x' } } }; export default () => {}",
            "a number",
        ),
        ("\nimport _ from 'lodash'; export default () => _", "w.ts:1:15: cannot import 'lodash'"),
        ("import fs from 'node:fs'; export default () => fs", "use spwn.fs"),
        ("import x from '../../x.js'; export default () => x", "outside .spwn/workflows/"),
        ("import x from './absent'; export default () => x", "no such module"),
        ("import x from 'spwn:bridge.js'; export default () => x", "cannot import 'spwn:bridge.js'"),
        ("const fs = require('fs'); export default () => fs", "spwn.fs"),
        ("while (true) {} export default () => {}", "did not finish within 2 s"),
    ],
)
def test_a_workflow_that_cannot_load_is_refused_with_the_reason(spwn, source, words):
    spwn.write("x.js", "export default 1")
    spwn.workflow("w.ts", source)
    assert words in spwn("run", "w", "--allow", code=2).stderr
    assert spwn.json("runs") == []


@pytest.mark.parametrize(("use", "advice"), [("process.env.X", "spwn.exec"), ("fetch('/')", "spwn.fetch")])
def test_nodes_globals_say_what_to_use(spwn, use, advice):
    spwn.main(f"if (typeof process === 'undefined') return {use};")
    assert advice in spwn("run", "w", "--allow", code=1).stderr


def test_imports_follow_links_only_inside_the_folder(spwn):
    folder = spwn.workflow("lib/real.js", "export default {}").parent
    spwn.write("outside/secret.js", "export default 'secret'")
    (folder / "alias.js").symlink_to("real.js")
    (folder / "file.js").symlink_to(spwn.dir / "outside" / "secret.js")
    (folder / "folder").symlink_to(spwn.dir / "outside")
    (folder / "loop").symlink_to(folder)
    same, *refused = spwn.result("""
        const same = (await import("./lib/alias.js")) === (await import("./lib/real.js"));
        return [same, await failure(() => import("./lib/file.js")), await failure(() => import("./lib/folder/secret.js"))];
    """)
    assert same and [error["code"] for error in refused] == ["denied", "denied"]


def test_which_files_are_workflows(spwn):
    for file in ("a.js", "b.mjs", "c.ts", "d.mts", "É.TS", "_e.ts", ".f.ts", "g.d.ts", "lib/h.ts", "i.md", "a.ts"):
        spwn.workflow(file, "export default () => 1")
    listed = {workflow["name"]: workflow["error"] for workflow in spwn.json("list")}
    assert listed.pop("a").startswith("a.js and a.ts are both")
    assert listed == {"b": None, "c": None, "d": None, "É": None}


def test_a_bom_crlf_spaces_and_accents_make_no_difference(spwn):
    source = 'import { word } from "./lib/cafe\u0301 x";\n\nexport default (): string => `${word}\n!`;\n'
    spwn.workflow("mon été.ts", source.replace("\n", "\r\n").encode("utf-8-sig"))
    spwn.workflow("lib/café x.js", 'export const word = "né";\r\n'.encode("utf-8-sig"))
    assert spwn.json("run", "mon été", "--allow")["result"] == "né\n!"
    assert spwn.json("logs", "mon été") == []


def test_a_module_that_is_not_utf8_or_is_too_large_is_refused(spwn):
    spwn.workflow("wide.ts", "export default () => 1".encode("utf-16"))
    spwn.workflow("big.js", b"//" + b"x" * (5 << 20))
    assert "save it as UTF-8" in spwn("run", "wide", "--allow", code=2).stderr
    assert spwn.json("run", "big", code=2)["error"]["code"] == "too-large"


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


def test_garbage_does_not_count_against_the_heap_and_null_can_be_thrown(spwn):
    body = "const kept = new Uint8Array(28 << 20); for (let n = 0; n < 1e6; n++) { const a = {}; a.a = a; } throw kept.x ?? null;"
    spwn.main(body, meta={"memoryMb": 32})
    assert spwn.json("run", "w", "--allow", code=1)["error"] == "null"


def test_console_has_its_usual_helpers(spwn):
    spwn.result(
        "console.log('%s=%d%%', 'a', 1, 'more'); console.count(); console.count(); console.time('t'); console.timeEnd('t');"
    )
    *lines, timed = spwn.log()
    assert lines == ["a=1% more", "default: 1", "default: 2"] and timed.startswith("t: ") and timed.endswith(" ms")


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


def test_the_web_globals_agree_with_nodes(spwn):
    program = f"console.log(JSON.stringify((() => {{ {WEB_GLOBALS} }})()))"
    in_node = json.loads(subprocess.check_output([shutil.which("node"), "--input-type=module", "-e", program]))
    assert spwn.result(WEB_GLOBALS) == in_node


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("const again = () => again() + 1; again();", "Maximum call stack size exceeded"),
        ("const all = []; for (;;) all.push('x'.repeat(1 << 20) + all.length);", "its limit is 32 MB"),
        ("for (;;) globalThis.chain = { next: globalThis.chain };", "its limit is 32 MB"),
        ("for (;;) { globalThis.chain = { next: globalThis.chain }; await null; }", "its limit is 32 MB"),
        ("await 0; const all = []; for (;;) all.push([all.length]);", "its limit is 32 MB"),
        (
            "setInterval(() => { const all = []; for (;;) all.push({}); }); await spwn.untilStopped();",
            "its limit is 32 MB",
        ),
        ("await 0; const all = []; for (;;) all.push(`${all.length}`.repeat(9));", "its limit is 32 MB"),
        ("const big = new Uint8Array(40 << 20); return [big.length];", "its limit is 32 MB"),
        ("JSON.parse('['.repeat(1e6))", "stack"),
    ],
)
def test_runaway_code_fails_its_own_run_alone(spwn, body, words):
    spwn.start("await spwn.untilStopped()", name="bystander")
    spwn.main(body, meta={"memoryMb": 32})
    assert words in spwn.json("run", "w", code=1)["error"]
    assert spwn.json("runs", "bystander")[0]["status"] == "running"
