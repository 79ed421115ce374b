"""`spwn test`."""

import pytest

from tests.support.packages import install_zod
from tests.support.project import ROOT

pytestmark = pytest.mark.shared_server


def results(spwn, code, **bodies):
    tests = [f'test("{name}", async (t) => {{ {body} }});' for name, body in bodies.items()]
    spwn.write(".spwn/tests/w.test.ts", "\n".join(['import { expect, test } from "spwn:test";', *tests]))
    return {each["name"]: each["error"] for each in spwn.json("test", "--allow", code=code)["tests"]}


def test_the_starters_and_examples_come_with_passing_tests(spwn):
    examples = [path.name.removesuffix(".test.ts") for path in (ROOT / "examples/tests").glob("*.test.ts")]
    install_zod(spwn)
    spwn("new", "hello"), spwn("new", "plain", "--js")
    for example in examples:
        spwn("new", f"my {example}", "--example", example)
    assert "not allowed yet" in spwn("test", code=2).stderr
    report = spwn.json("test", "--allow")
    assert report["ok"] and len({each["file"] for each in report["tests"]}) == len(examples) + 2
    assert spwn("test", "PLAIN").stdout.splitlines()[-1].startswith("1 passed")
    assert "no test matches" in spwn("test", "no such", code=2).stderr


def test_each_way_to_fail_says_why_and_where(spwn):
    spwn.main('await spwn.agents.run("Go").catch(() => {}); return 1;')
    spwn.main('await spwn.fetch("https://example.com/a").catch(() => {});', name="fetches")
    spwn.main('await spwn.wait("x");', name="waits", meta={"events": {"go": {}}})
    errors = results(
        spwn,
        1,
        wrong='t.agent("Hi"); expect((await t.run("w")).result).toEqual({ n: 1 });',
        unscripted='t.agent({ when: "Other" }); await t.run("w");',
        unused='t.agent("Hi", "More"); await t.run("w");',
        unstubbed='await t.run("fetches");',
        endless='await t.run("waits");',
        unawaited='t.agent("Hi"); t.run("w");',
        dropped="[1].forEach(async (n) => expect(new Error('a')).toEqual(new Error('b')));",
        fine='t.agent("Hi"); await t.run("w");',
    )
    assert "expected 1 to equal" in errors["wrong"] and ".spwn/tests/w.test.ts:2:" in errors["wrong"]
    assert 'no reply for the prompt "Go"' in errors["unscripted"] and '"More"' in errors["unused"]
    assert "GET https://example.com/a" in errors["unstubbed"] and "still waiting for any event" in errors["endless"]
    assert "await missing" in errors["unawaited"] and errors["fine"] is None
    assert "7 failed" in spwn("test", code=1).stdout


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("const = ;", "bad.test.ts:1:7"),
        ("export {};", "it has no tests"),
        ('import { test } from "spwn:test"; test("a", { timeoutMs: 200 }, () => { for (;;); });', "within 0.2 s"),
        (
            'import { test } from "spwn:test"; test("a", { timeoutMs: 200 }, () => new Promise(() => {}));',
            "within 0.2 s",
        ),
    ],
)
def test_a_broken_test_file_fails(spwn, source, said):
    spwn.write(".spwn/tests/bad.test.ts", source)
    assert said in spwn("test", "--allow", code=1).stdout


def test_time_is_virtual_and_exact(spwn):
    poll = 'for (;;) { spwn.state.set("at", [...spwn.state.get("at", []), new Date().toISOString()]); await spwn.sleep(864e5); }'
    spwn.main(poll, name="polls")
    spwn.main('throw new Error("no");', name="throws", meta={"keepAlive": True})
    spwn.main("", name="daily", meta={"schedule": {"cron": "0 9 * * *", "timezone": "UTC"}})
    spwn.main('return (await spwn.github.rest("GET", "/a")).n;', name="limited")
    spwn.main('return (await failure(() => spwn.exec("sleep", ["60"], { timeoutMs: 10 }))).code;', name="slow")
    results(
        spwn,
        0,
        polls="""await t.setTime("2030-01-01"); const run = await t.start("polls"); await t.advance({ weeks: 1 });
            const { at } = await t.state("polls"); expect([at.length, at[7].slice(0, 16)]).toEqual([8, "2030-01-08T00:00"]);
            await t.stop(run); expect(run.status).toBe("stopped");""",
        backoff='const run = await t.start("throws"); await t.advance({ minutes: 1 }); expect(run.restarts).toBe(3);',
        schedule='await t.setTime("2030-01-01"); await t.autostart("daily"); await t.advance({ days: 3 }); expect(t.runs).toHaveLength(3);',
        limit="""t.github("/a", {}, { status: 429, headers: { "retry-after": "600" } }); const run = await t.start("limited");
            t.github("/a", { n: 1 }); await t.advance({ minutes: 9 }); expect(run.status).toBe("running");
            expect((await t.finish(run)).result).toBe(1);""",
        slow='expect((await t.run("slow")).result).toBe("timeout");',
    )


def test_a_read_that_github_never_finishes_computing_rejects(spwn):
    spwn.main('return (await failure(() => spwn.github.rest("GET", "/stats"))).status;')
    results(spwn, 0, it='t.github("/stats", {}, { status: 202 }); expect((await t.run("w")).result).toBe(202);')


def test_a_wait_for_checks_outlasts_an_outage_and_needs_only_three_stubs(spwn):
    spwn.main('return (await spwn.github.waitForChecks("o/r", "abc1234")).ok;')
    body = r"""
        t.github(/\/(status|check-suites)\?/, []);
        t.github(/\/check-runs\?/, [{ name: "test", status: "queued" }]);
        const run = await t.start("w");
        t.github(/\/check-runs\?/, {}, { status: 503 });
        await t.advance({ minutes: 5 });
        t.github(/\/check-runs\?/, [{ name: "test", status: "completed", conclusion: "success" }]);
        expect((await t.finish(run)).result).toBe(true);
    """
    results(spwn, 0, it=body)


def test_a_stubbed_response_is_read_as_a_real_one_is(spwn):
    spwn.main('const r = await spwn.fetch("https://example.com/"); return r.json().then((n) => [n, r.statusText]);')
    stub = 't.fetch("https://example.com/", { status: 404, json: 1 });'
    results(spwn, 0, it=stub + 'expect((await t.run("w")).result).toEqual([1, "Not Found"]);')


@pytest.mark.own_server
def test_nothing_real_is_reached_and_each_test_starts_clean(spwn, github):
    spwn.env |= {"SPWN_AGENT": "claude", "ANTHROPIC_API_KEY": "a-real-looking-key"}
    spwn.add_program("claude-agent-acp", f"touch '{spwn.scratch}/started'")
    spwn.write(".spwn/hooks/session-created.sh", 'spwn prompt "Seed?" yes no > answer')
    spwn.workflow("lib/double.ts", "export const double = (n: number) => 2 * n;")
    spwn.main("""
        const session = await spwn.sessions.create({ agent: "claude", onHookPrompt: () => "yes" });
        await session.prompt("Go");
        await session.merge(); await session.push();
        await spwn.github.rest("POST", "/repos/o/r/issues", {});
        spwn.state.set("runs", spwn.state.get("runs", 0) + 1);
        await spwn.fs.write("litter", "");
        return (await session.sh("cat answer")).stdout + (await spwn.sh("deploy; env")).stdout;
    """)
    body = """
        expect(await t.sh("git status --porcelain; git rev-list --all --count")).toBe("1\\n");
        t.agent({ writes: { "README.md": "changed" } }); t.github("POST /repos/o/r/issues", {});
        await t.program("deploy", "echo deployed"); await t.state("w", { runs: (await import("../workflows/lib/double")).double(2) });
        const { result } = await t.run("w");
        expect(result).toMatch(/^yes\\ndeployed/); expect(result).not.toMatch(/a-real-looking-key|GITHUB_TOKEN/);
        expect([await t.read("README.md"), await t.state("w")]).toEqual(["changed", { runs: 5 }]);
    """
    results(spwn, 0, first=body, second=body)
    assert (spwn.json("runs"), spwn.json("sessions"), spwn.json("state", "w"), github.requests) == ([], [], {}, [])
    assert spwn.git("status", "--porcelain") + spwn.git("rev-list", "--all", "--count") == "1"
    assert not (spwn.scratch / "started").exists()


def test_github_is_sent_no_more_than_eighty_writes_a_minute(spwn):
    spwn.main("for (let n = 0; n < 170; n++) await spwn.github.rest('POST', '/notes', {});")
    test = """
        import { expect, test } from "spwn:test";
        test("it", async (t) => {
          t.github("POST /notes", {});
          await t.start("w");
          for (const count of [80, 160, 170]) {
            expect(t.requests).toHaveLength(count);
            await t.advance({ seconds: 61 });
          }
        });
    """
    spwn.write(".spwn/tests/w.test.js", test)
    assert spwn.json("test", "--allow")["passed"] == 1
