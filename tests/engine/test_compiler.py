"""The compiler as spwn loads it, piece by piece, against the same compiler loaded whole."""

import json
import os
import threading
from concurrent.futures import Future

import pytest

from spwn.core import bundled
from spwn.engine import compiler, native
from spwn.engine.compiler import Compiled, Compiler
from spwn.engine.sources import Source, typescript_reached
from spwn.engine.typescript import TypeScript
from tests.support.project import ROOT, wait_until

# They are compiled in this order, so the later ones show that nothing is remembered of the earlier.
SAMPLES = [
    "const enum A { x = 1, y = x << 3, z = `a${y}`.length } enum B { a = A.y, b } console.log(A.y, B.b)",
    "enum B { c = a } const A = 1; console.log(A, B.c)",
    "declare global { const enum G { one = 1 } } export enum H { one = G.one }",
    "export enum H { one = G.one }",
    "namespace N.M { export let a = 1; export function f() { return a } } namespace N { export type T = 1 } import Q = N.M",
    "import { a, type b, c } from './a'; import * as d from 'd'; import e from 'e'; let x: c = a; export { e, type x }",
    "abstract class A<T> { constructor(private a: T, readonly b = 2) {} declare c: 1; d?: T; static #e = 1; abstract f(): 1 }",
    "const log = (v: any) => v; @log export class A { @log accessor a = 1; @log static b() {} }",
    "async function f() { await using a = g(); using b = h(); for await (const c of a!) (<any>c satisfies 1)?.<1>(b) }",
    "/** @deprecated {@link A} */ export default function é(this: void, 名: `a${1}`) { return '😀' as const }\r\n",
    "import a = require('a'); export = a",
    "let a = 1;\nlet b: = 2",
    "class { `",
    "",
]


def on_a_large_stack(work):
    done = Future()

    def run():
        try:
            done.set_result(work())
        except Exception as error:
            done.set_exception(error)

    native.start_thread(run)
    return done.result()


def by_the_whole_compiler(sources):
    context = native.new_context()
    context.eval(compiler.bundle().read_text("utf-8"))
    context.eval(f"with (ts) {{ {(bundled.RUNTIME / 'transpile.js').read_text('utf-8')} }}")
    return [Compiled(*json.loads(context.get("transpileJson")(json.dumps(source)))) for source in sources]


def test_typescript_means_what_it_does_to_the_whole_compiler():
    sources = [*SAMPLES, *(path.read_text("utf-8") for path in sorted(ROOT.glob("examples/workflows/*.ts"))[:3])]
    ours = on_a_large_stack(lambda: list(map(Compiler().compile, sources)))
    assert ours == on_a_large_stack(lambda: by_the_whole_compiler(sources))
    assert [each.problem for each in ours if each.problem] == [
        "2:8: Type expected.",
        "1:9: Unexpected token. A constructor, method, accessor, or property was expected.",
    ]


def test_what_a_file_imports_is_found_at_any_depth_and_through_cycles():
    texts = {
        "a.ts": "import './lib/b.js'; import data from './c.json'; import './missing'; import '../outside'",
        "lib/b.js": 'export * from "./d"',
        "lib/d.ts": "import a from '../a'",
        "c.json": "\"import './unused'\"",
        "unused.ts": "",
    }
    sources = {path: Source(text) for path, text in texts.items()}
    assert list(typescript_reached(sources, ["a.ts"])) == [texts["a.ts"], texts["lib/d.ts"]]


@pytest.fixture
def compilers(monkeypatch):
    """Has each compiler note its sources, and hold the one named `slow` until it is let go."""

    class Noting:
        seen, go = [], threading.Event()

        def compile(self, source):
            self.seen.append(source)
            assert source != "bad"
            if source == "slow":
                self.go.wait()
            return Compiled(source.upper(), "", None)

    monkeypatch.setattr("spwn.engine.typescript.Compiler", Noting)
    yield Noting
    Noting.go.set()


def test_what_is_needed_next_is_compiled_once_and_cached_whatever_fails(tmp_path, compilers):
    ahead = ["bad", *map(str, range(50))]
    assert TypeScript(tmp_path).compile("first", needed_next=ahead).code == "FIRST"
    wait_until(lambda: len(list(tmp_path.glob("*/*.json"))) == 51)
    assert TypeScript(tmp_path).compile("49").code == "49"
    assert sorted(compilers.seen) == sorted(["first", *ahead])


def test_a_caller_waits_neither_for_a_slow_file_nor_for_what_is_only_prepared(tmp_path, compilers):
    typescript = TypeScript(tmp_path)
    typescript.prepare(["slow", "ahead"])
    wait_until(lambda: compilers.seen)
    assert typescript.compile("wanted", keep=False).code == "WANTED"
    assert compilers.seen[:2] == ["slow", "wanted"]
    compilers.go.set()
    assert (typescript.compile("slow").code, typescript.compile("ahead").code) == ("SLOW", "AHEAD")
    assert len(list(tmp_path.glob("*/*.json"))) == 2


def test_a_compiler_is_loaded_early_only_when_a_file_may_need_one(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(native, "start_thread", lambda *thread: started.append(thread))

    def warms_up():
        started.clear()
        TypeScript(tmp_path / "cache").warm_up(tmp_path)
        return bool(started)

    assert warms_up()
    (cache := TypeScript(tmp_path / "cache")._cache).mkdir(parents=True)
    os.utime(cache, (1, 1))
    (tmp_path / "a.js").touch()
    assert not warms_up()
    (tmp_path / "b.ts").touch()
    assert warms_up()
    os.utime(tmp_path / "b.ts", (0, 0))
    assert not warms_up()
