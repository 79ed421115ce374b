"""Runs that import packages."""

import json
import shutil

import pytest

from tests.support.loopback import Loopback, Reply
from tests.support.packages import in_node, install_as_npm, write_files
from tests.support.project import wait_until

pytestmark = pytest.mark.shared_server

POPULAR = """
    import { Octokit } from "@octokit/core";
    import { addDays, format } from "date-fns";
    import { de } from "date-fns/locale/de";
    import _ from "lodash";
    import { marked } from "marked";
    import semver, { satisfies } from "semver";
    import YAML from "yaml";
    import { z } from "zod";

    export default async function main() {
      const octokit = new Octokit({ baseUrl: "%s", auth: "a-token" });
      return [
        z.object({ a: z.email(), n: z.coerce.number().default(1) }).parse({ a: "a@b.example" }),
        z.url().safeParse("no").error.issues[0].message,
        YAML.stringify(YAML.parse("a: &x [1, é]\\\\nb: *x")),
        [satisfies("1.2.3", "^1.0"), semver.inc("1.2.3", "minor")],
        format(addDays(new Date(2024, 1, 28), 2), "PPPP", { locale: de }),
        [_.chunk([1, 2, 3], 2), _.template("<%%= a %%>!")({ a: 1 }), _.cloneDeep({ at: new Date(0) }), _.isPlainObject({})],
        marked("# A\\\\n\\\\n*b* [c](/d)"),
        (await octokit.request("POST /repos/{owner}/issues", { owner: "o", title: "é" })).data,
        await octokit.request("GET /absent").catch((error) => [error.name, error.status, error.message]),
      ];
    }
""".replace("\\\\", "\\")


def parked(spwn):
    return wait_until(lambda: (run := spwn.json("runs")[0])["status"] == "parked" and run)


def test_popular_packages_give_what_they_give_in_node(spwn):
    install_as_npm(spwn.dir)
    with Loopback(
        {"POST /repos/o/issues": lambda asked: Reply(201, [asked.json, asked.headers["authorization"]])}
    ) as github:
        spwn.workflow("w.mjs", POPULAR % github.url)
        theirs = in_node(
            spwn.dir, "import main from './.spwn/workflows/w.mjs'; console.log(JSON.stringify(await main()))"
        )
        assert spwn.json("run", "w", "--allow")["result"] == theirs
    assert theirs[-2] == [{"title": "é"}, "token a-token"]


@pytest.fixture
def package(spwn):
    """Installs a version of the package `p`."""

    def install(version):
        files = {"index.js": "exports.version = require('./version.json')", "version.json": json.dumps(version)}
        write_files(
            spwn.dir / "node_modules/p",
            {**files, "later.mjs": "export * from './index.js'", "unused.js": "NEVER_IMPORTED"},
        )

    return install


@pytest.mark.own_server
def test_a_parked_run_keeps_what_it_imports_and_no_more(spwn, package):
    package("one")
    spwn.main("await spwn.wait('go'); return (await import('p/later.mjs')).version;", meta={"events": {"go": {}}})
    spwn("run", "w", "--allow", "--detach", "--id", "a"), parked(spwn)
    package("two")
    spwn("run", "w", "--detach", "--id", "b"), parked(spwn)
    shutil.rmtree(spwn.dir / "node_modules"), spwn("shutdown")
    stored = b"".join(path.read_bytes() for path in spwn.home.iterdir() if path.is_file())
    assert b"./version.json" in stored and b"NEVER_IMPORTED" not in stored
    spwn("emit", "w", "a", "go"), spwn("emit", "w", "b", "go")
    spwn("logs", "w/a", "-f"), spwn("logs", "w/b", "-f")
    assert {run["id"]: run["result"] for run in spwn.json("runs")} == {"a": "one", "b": "two"}


def test_meta_follows_the_packages_of_a_project_that_is_not_allowed(spwn, package):
    spwn.workflow(
        "w.js", "import { version } from 'p'; export const meta = { description: version }; export default () => {}"
    )
    assert "npm install p" in spwn("list").stdout
    for version in ("first", "second"):
        package(version)
        assert version in spwn("list").stdout


@pytest.mark.own_server
def test_a_pinned_run_has_the_packages_of_the_checkout(spwn, package):
    package("installed"), spwn.write(".git/info/exclude", "node_modules\n")
    spwn.git("switch", "-qc", "topic")
    spwn.commit({".spwn/workflows/w.js": "import { version } from 'p'; export default () => version"})
    spwn.git("switch", "-q", "main"), spwn("allow"), spwn("autostart", "w", "--branch", "topic")
    wait_until(lambda: spwn.json("runs"))
    assert spwn.wait_for_end()["result"] == "installed"


def test_a_test_and_its_workflow_import_packages_and_fetch_from_a_stub(spwn, package):
    package("one")
    spwn.main("""const response = await fetch("https://example.com/a", { method: "POST", body: Uint8Array.of(255) });
        return [(await import("p")).version, await response.json()];""")
    spwn.write(
        ".spwn/tests/w.test.js",
        """
        import { version } from "p";
        import { expect, test } from "spwn:test";
        test("imports", async (t) => {
          t.fetch("POST https://example.com/a", { json: ["é"] });
          expect((await t.run("w")).result).toEqual([version, ["é"]]);
        });
    """,
    )
    assert spwn("test", "--allow").stdout.splitlines()[-1].startswith("1 passed")


def test_events_and_answers_are_checked_and_parsed_by_zod_schemas(spwn):
    install_as_npm(spwn.dir)
    spwn.workflow(
        "w.js",
        """
        import { z } from "zod";
        export const meta = { events: { go: z.object({ to: z.string().transform((to) => to.split(",")), n: z.number().default(3) }), odd: z.number().refine((n) => n % 2, "is even") }, starts: ["go"] };
        export default async function (spwn) {
          const { data } = await spwn.wait("start");
          const answer = await spwn.ask("size", "How many?", { schema: z.int().transform((n) => n * 2) });
          const even = await spwn.wait("odd").catch((e) => [e.code, e.message]);
          const late = await spwn.ask("late", "When?", { schema: z.string(), timeoutMs: 0 });
          const unwritable = await spwn.ask("date", "When?", { schema: z.date() }).catch((e) => e.code);
          const foreign = await spwn.ask("other", "What?", { schema: { "~standard": { vendor: "other", validate() {} } } }).catch((e) => e.message);
          return [data, answer, even, late, unwritable, foreign];
        }
    """,
    )
    spwn("allow")
    assert "string" in spwn("emit", "w", "a", "go", '{"to": 1}', code=2).stderr
    spwn("emit", "w", "a", "go", '{"to": "x,y"}')
    (question,) = wait_until(lambda: spwn.json("inbox"))
    spwn("reply", str(question["id"]), "many", code=2), spwn("reply", str(question["id"]), "4")
    spwn("emit", "w", "a", "odd", "2")
    *given, foreign = spwn.wait_for_end()["result"]
    assert given == [
        {"to": ["x", "y"], "n": 3},
        8,
        ["schema", "the value does not fit the schema: is even"],
        None,
        "invalid",
    ]
    assert foreign.startswith("spwn.ask: schema: this other schema cannot give its JSON Schema")
