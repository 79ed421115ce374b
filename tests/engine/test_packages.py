"""Importing packages: what each kind of module gives, and what is refused."""

import asyncio
import json
import os

import pytest

from spwn.engine.evaluation import evaluate
from spwn.engine.modules import Modules
from spwn.engine.packages import graph
from spwn.engine.packages.installed import bare_imports
from tests.support.packages import folder_of, in_node, write_files
from tests.support.project import wait_until

ENTRY = ".spwn/workflows/w.mjs"


@pytest.fixture
def project(tmp_path):
    return tmp_path / "project"


def outcome_of(project, source, folder=None):
    write_files(project, {ENTRY: f"{source}\nexport default () => {{}};"})
    sources = (folder or folder_of(project)).scan()
    return asyncio.run(evaluate(Modules(sources, None), "readMeta", ENTRY))


def meta_of(project, source, folder=None):
    outcome = outcome_of(project, source, folder)
    assert outcome.error is None, outcome.error
    return json.loads(outcome.value)


def test_commonjs_and_es_modules_work_together_as_in_node(project):
    write_files(project / "node_modules", {
        "plain/index.js": "#!/usr/bin/env node\nexports.a = 1; module.exports['b-c'] = 2; this.hidden = 3; sloppy = 4; if (0) exports.never = 5;\nreturn; // exports.no",
        "literal/package.json": {"main": "lib/main"},
        "literal/lib/main.js": "const x = 1; module.exports = { x, 'y': x, ...require('./more'), z: require('../data') };",
        "literal/lib/more/index.js": "Object.defineProperty(exports, 'more', { enumerable: true, value: 2 });",
        "literal/data.json": b'\xef\xbb\xbf{"n": [1]}\r\n',
        "forward/index.js": "module.exports = require('literal');",
        "tsc/index.js": """var __exportStar = (from, to) => Object.assign(to, from);
            Object.defineProperty(exports, "__esModule", { value: true });
            exports.default = "inner"; __exportStar(require("plain"), exports);""",
        "babel/index.js": """var _plain = require("plain");
            Object.keys(_plain).forEach(function (key) {
              if (key === "default" || key === "__esModule") return;
              exports[key] = _plain[key];
            });""",
        "cycle/index.js": "exports.early = 1; exports.seen = require('./other').seen; exports.late = 2;",
        "cycle/other.js": "exports.seen = Object.keys(require('.'));",
        "optional/index.js": """module.exports = ["absent", "./throws", "./throws"].map((_, n) => {
              try { n ? require("./throws") : require("absent"); } catch (e) { return e.code ?? e.message; }
            });""",
        "optional/throws.js": "throw new Error(`time ${(globalThis.times = (globalThis.times ?? 0) + 1)}`);",
        "@scope/dual/package.json": {
            "name": "@scope/dual",
            "type": "module",
            "exports": {".": {"import": "./a.js", "require": "./a.cjs"}, "./parts/*": "./lib/*.js"},
            "imports": {"#own/*": "./lib/*.js", "#other": "plain"},
        },
        "@scope/dual/a.js": "export { b } from '#own/b'; export { b as same } from '@scope/dual/parts/b'; export { a } from '#other';",
        "@scope/dual/a.cjs": "exports.kind = 'required'; exports.later = () => import('./lib/b.js');",
        "@scope/dual/lib/b.js": "export const b = 'b'; export default 'default of b';",
        "user/index.js": "module.exports = [require('@scope/dual'), { ...require('@scope/dual/parts/b') }, require('plain')];",
        "user/node_modules/plain/index.js": "module.exports = 'the nearer one';",
        "untyped/index.js": "import data from './data.json' with { type: 'json' }; export default data;",
        "untyped/data.json": [1],
        "mixed/index.js": "import back from './back.cjs'; export const late = () => back().name; export const name = 'mixed'; export default 1;",
        "mixed/back.cjs": "module.exports = () => require('./index.js');",
    })  # fmt: skip
    names = (
        "plain",
        "literal",
        "forward",
        "tsc",
        "babel",
        "cycle",
        "optional",
        "@scope/dual",
        "user",
        "untyped",
        "mixed",
    )
    source = "".join(f'import * as m{n} from "{name}";\n' for n, name in enumerate(names))
    source += f"""const all = [{", ".join(f"m{n}" for n in range(len(names)))}];
        const described = all.map((each) => Object.entries(each).filter(([name]) => name !== "module.exports"));
        export const meta = [described, (await m8.default[0].later()).b, m1.default === m2.default, m10.late()];"""
    first, from_bytecode = meta_of(project, source), meta_of(project, source)
    assert first == from_bytecode == in_node(project, f"console.log(JSON.stringify((await import('./{ENTRY}')).meta))")


def test_json_gives_its_value_and_markdown_and_text_their_text(project):
    write_files(project / ".spwn/workflows", {
        "a.json": '{"a": "é"}\r\n'.encode("utf-8-sig"),
        "prompts/b.md": "# `b` ${c}\r\n\\n\u2028\r\n".encode("utf-8-sig"),
        "C.TXT": "",
    })  # fmt: skip
    source = """import a from "./a.json"; import b from "./prompts/b.md" with { type: "text" }; import c from "./C.TXT";
        export const meta = [a, b, c];"""
    assert meta_of(project, source) == [{"a": "é"}, "# `b` ${c}\n\\n\u2028\n", ""]


@pytest.mark.parametrize(
    ("files", "code", "words"),
    [
        ({}, "not-found", "w.mjs:1:15: cannot import 'p': the package p is not installed; run `npm install p`"),
        ({"p/index.js": "\nrequire('fs')"}, "invalid", "node_modules/p/index.js:2:9: cannot import 'fs'"),
        ({"p/index.js": "import 'node:child_process'"}, "invalid", "use spwn.exec"),
        ({"p/index.js": "require('./a')"}, "MODULE_NOT_FOUND", "no module at node_modules/p/a"),
        ({"p/index.js": "const name = './a'; require(name)", "p/a.js": ""}, "invalid", "its name is computed"),
        ({"p/index.js": "\nprocess.cwd()"}, None, "(node_modules/p/index.js:2:"),
        ({"p/index.js": "\n\nlet let"}, None, "node_modules/p/index.js:3"),
        ({"p/index.js": "import { a } from 'q'", "q/index.js": "exports.b = 1"}, None, "import its default export"),
        ({"p/index.js": b"\xff"}, "invalid", "node_modules/p/index.js is not UTF-8"),
        ({"p/index.js": b" " * (5 << 20) + b";"}, "too-large", "node_modules/p/index.js is over the limit of 5 MB"),
        ({"p/index.js": "require('./a')", "p/a.node": b""}, "invalid", "p/a.node cannot be imported"),
        (
            {"p/index.js": "import './0.js'"} | {f"p/{n}.js": f"import './{n + 1}.js'" for n in range(300)},
            "too-large",
            "more than 150 imports",
        ),
        ({"p/package.json": "{"}, "invalid", "node_modules/p/package.json is not JSON"),
        ({"p/package.json": {"exports": {"./a": "./a.js"}}}, "not-found", "has no '.' for import"),
        ({"p/package.json": {"exports": "../../secret.json"}}, "invalid", "not a path in the package"),
        ({"p/package.json": {"main": "../../secret.json"}}, "denied", "leads outside node_modules/p/"),
        ({"p/index.js": "require('../../secret.json')"}, "denied", "outside node_modules/p/"),
        ({"p/index.js": "require('p/../../secret.json')"}, "denied", "outside node_modules/p/"),
        ({"p/index.js": "require('/etc/hostname')"}, "invalid", "neither the name of a package nor a path"),
        ({"p/index.js": "import 'spwn:bridge.js'"}, "invalid", "neither the name of a package nor a path"),
    ],
)
def test_what_cannot_be_imported_is_refused_with_the_reason(project, files, code, words):
    write_files(project, {"secret.json": '"hidden"', "../node_modules/p/index.js": "exports.a = 'above the project'"})
    write_files(project / "node_modules", files)
    outcome = outcome_of(project, "import a from 'p';")
    assert outcome.code == code and words in outcome.error


def test_an_import_that_failed_fails_again_whatever_was_compiled_before(project):
    files = {"a.js": "import './b.js'; import './c.js';", "b.js": "import './a.js';", "c.js": "import './d.js';"}
    write_files(project / "node_modules/p", {**files, "d.js": "export {};"})
    source = """export const meta = [];
        for (const name of ["p/a.js", "p/a.js", "p/b.js", "p/c.js", "p/c.js"]) meta.push(await import(name).then(() => "ok", (e) => e.code));"""
    assert meta_of(project, source) == ["ok"] * 5
    write_files(project / "node_modules/p", {"d.js": "import 'node:fs';"})
    assert meta_of(project, source) == ["invalid"] * 5
    write_files(
        project / "node_modules/p", {name: f"{text} // so that it is parsed again" for name, text in files.items()}
    )
    assert meta_of(project, source) == ["invalid"] * 5


def test_a_link_is_followed_only_to_a_package_of_the_project(project):
    library = {"package.json": {}, "index.js": "module.exports = 'found'"}
    write_files(project / "packages/own", library), write_files(project.parent / "outside", library)
    write_files(project, {"package.json": {}, "index.js": "", "node_modules/file/package.json": {}})
    links = {"own": "../packages/own", "outside": "../../outside", "top": "..", "file/index.js": "../../index.js"}
    for name, target in links.items():
        (project / "node_modules" / name).symlink_to(target)
    folder = folder_of(project)
    source = """const tried = ["own", "outside", "top", "file"].map((name) => import(name).then((m) => m.default, (e) => e.code));
        export const meta = await Promise.all(tried);"""
    assert meta_of(project, source, folder) == ["found", "denied", "denied", "denied"]
    assert set(folder.scan()) == {"w.mjs", "/packages/own/index.js"}


def test_a_scan_sees_a_package_being_installed_upgraded_shadowed_and_removed(project):
    folder, source = folder_of(project), "export { default as meta } from 'p';"

    def settled():
        """Waits until a scan reads nothing again, so that the next change has to be noticed."""
        return wait_until(
            lambda: (files := folder.scan()) is folder.scan() and not folder._packages._disk.has_changed() and files
        )

    assert "not installed" in outcome_of(project, source, folder).error
    for path, version in (("node_modules", 1), ("node_modules", 2), (".spwn/node_modules", 3)):
        settled()
        write_files(project / path, {"p/index.js": "module.exports = require('./v')", "p/v.json": str(version)})
        assert meta_of(project, source, folder) == version
    settled()
    os.renames(project / ".spwn/node_modules/p", project / "gone")
    assert meta_of(project, source, folder) == 2


def test_a_cache_entry_that_was_cut_short_is_made_again(project):
    write_files(
        project / "node_modules", {"p/index.js": "exports.a = require('../q')", "q/index.js": "module.exports = 1"}
    )
    source = "export { a as meta } from 'p';"
    assert meta_of(project, source) == 1
    first, second = project.glob("cache/*/*")
    first.write_bytes(b""), second.write_bytes(second.read_bytes()[:-1])
    assert meta_of(project, source) == 1


def test_packages_have_a_limit_on_their_size_together(project, monkeypatch):
    monkeypatch.setattr(graph, "MOST_TEXT", 1000)
    write_files(
        project / "node_modules/p", {"index.js": "require('./a'); require('./b')", "a.js": " " * 600, "b.js": " " * 600}
    )
    outcome = outcome_of(project, "import 'p';")
    assert outcome.code == "too-large" and "with node_modules/p/b.js" in outcome.error


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("import a from 'a';import\"b\"\nexport * from\n'@c/d/e.js'; import f from './f'", ["@c/d/e.js", "a", "b"]),
        ("await import( /* why */ `a`); await import('b', { with: {} }); log('c')", ["a", "b"]),
        ("import type { A } from 'a';\n  // import b from 'b'\nimport { type C, d } from 'c'", ["c"]),
        ("import type from 'a'; const url = 'http://x'; import('b')", ["a", "b"]),
        ("for (const name of ['a', 'b/c']) await import(name)", ["a", "b/c"]),
    ],
)
def test_the_packages_that_a_workflow_may_import_are_read_from_its_text(text, found):
    assert bare_imports(text) == found
