"""JavaScript and TypeScript, as a workflow's author meets them."""

import pytest

pytestmark = pytest.mark.shared_server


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


@pytest.mark.parametrize(("file", "first_line"), [("lib.js", "// a\n// comment"), ("lib.ts", "interface Gone {\n}")])
def test_an_invalid_regular_expression_is_reported_with_its_file_and_line(spwn, file, first_line):
    spwn.workflow(
        f"lib/{file}", f"{first_line}\nconst text = `/(a/\n`, fine = /a/;\nexport const bad = /(a/;\nlet last;"
    )
    spwn.workflow("w.js", f"export {{ bad as default }} from './lib/{file}';")
    assert f".spwn/workflows/lib/{file}:5: invalid regular expression" in spwn("run", "w", "--allow", code=2).stderr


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
            "export const meta = { inputs: { n: { type: 'numeric' } } }; export default () => {}",
            "'number'",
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


def test_garbage_does_not_count_against_the_heap_and_null_can_be_thrown(spwn):
    body = "const kept = new Uint8Array(28 << 20); for (let n = 0; n < 1e6; n++) { const a = {}; a.a = a; } throw kept.x ?? null;"
    spwn.main(body, meta={"memoryMb": 32})
    assert spwn.json("run", "w", "--allow", code=1)["error"] == "null"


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
